import numpy as np
import pytest

import scsc
from scsc._adata.schema.result import read_two_level
from scsc._posterior.branches import branch_stability
from tests.forms import cohort
from tests.pl.drawn import scales_of, ticks
from tests.pl.fits import fit

LEVELS = ("lineage", "cell_type", "subtype")


@pytest.fixture(scope="module")
def fitted():
    adata = scsc.datasets.simulate_cohort(
        900, 200, 4, 5, rarest_ratio=0.5, density=0.5, marker_fraction=0.1
    )
    fit(adata, n_chains=2)
    assert adata.obs["scsc_cell_state"].nunique() > 3
    return adata


def test_forks_lie_at_the_resolution_that_splits_them(fitted):
    adata = fitted.copy()
    ax = scsc.pl.state_tree(adata, show=False)
    forks = np.sort([branch[0, 0] for branch in ax.collections[0].get_segments()])[::2]
    assert len(forks) + 1 == adata.obs["scsc_cell_state"].nunique()
    cuts = {line.get_label(): line.get_xdata()[0] for line in ax.lines}
    for level in LEVELS:
        assert adata.obs[f"scsc_{level}"].nunique() == 1 + np.count_nonzero(forks <= cuts[level])
    for resolution in (0.99 * forks[1], 1.01 * forks[1]):
        scsc.tl.merge_states(adata, resolution)
        assert adata.obs["scsc_cell_type"].nunique() == 1 + np.count_nonzero(forks < resolution)


def test_each_state_stands_beside_its_names_at_the_three_levels(fitted):
    adata = fitted.copy()
    scsc.tl.annotate(adata, {"0": "merged", "2": "merged", "1": "B"})
    ax = scsc.pl.state_tree(adata, show=False)
    states = adata.obs.groupby("scsc_cell_state", observed=True)
    drawn = [label.split(",")[0].removeprefix("state ") for label in ticks(ax.yaxis)]
    sizes = [int(label.split()[2]) for label in ticks(ax.yaxis)]
    assert sizes == list(states.size()[drawn])
    names = {text.get_position(): text.get_text() for text in ax.texts}
    for level in LEVELS:
        blocks = [block for block in ax.patches if block.get_label() == level]
        beside = [names[tuple(b.get_center())] for b in blocks for _ in range(b.get_height())]
        assert beside == list(states[f"scsc_{level}"].first()[drawn])


def test_branches_have_the_colour_of_their_stability(fitted):
    ax, result = scsc.pl.state_tree(fitted, show=False), read_two_level(fitted, None, "scsc")
    branches, states = ax.collections[0], fitted.obs["scsc_cell_state"].cat
    expected = branch_stability(result.tree, states.codes.to_numpy(), fitted.obsm["scsc_draws"])
    np.testing.assert_allclose(branches.get_array(), expected[:-1])
    twigs = branches.get_segments()[: len(states.categories)]
    ends = [ticks(ax.yaxis)[round(twig[-1, 1])].split(",")[0] for twig in twigs]
    assert ends == [f"state {name}" for name in states.categories]
    assert scales_of(ax)["Stability of the branch"] == (0, 1)


@pytest.mark.parametrize("options", [{"cell_type_key": "truth"}, {"max_states": 1}])
def test_fits_without_a_tree_show_the_sizes_of_their_types(options):
    adata = cohort()[:90].copy()
    fit(adata, n_chains=1, **options)
    ax = scsc.pl.state_tree(adata, show=False)
    sizes = dict(zip(ticks(ax.yaxis), (bar.get_width() for bar in ax.patches), strict=True))
    assert sizes == adata.obs["scsc_cell_type"].value_counts().to_dict()
