import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba

import scsc
from tests.pl.drawn import layer, legend_of, rename_and_reverse, scales_of, strips_of, ticks
from tests.pl.fits import fit


@pytest.fixture(scope="module")
def uneven(all_fits):
    """A fit in which every subject has other shares."""
    obs = all_fits.obs
    place = obs.groupby(["subject", "truth"], observed=True).cumcount()
    adata = all_fits[(obs["truth"] == 0) | (place < 2 + 2 * obs["age"])].copy()
    fit(adata, cell_type_key="truth", n_chains=1)
    return adata


def shares(adata):
    return pd.crosstab(adata.obs["subject"], adata.obs["scsc_cell_type"], normalize="index")


@pytest.mark.parametrize("options", [{}, {"by": "subject"}, {"by": "arm"}, {"key": "wdmp"}])
def test_means_and_intervals_are_the_getters_in_the_users_order(adata, options):
    rename_and_reverse(adata, "scsc_cell_type", ["T", "B"])
    rename_and_reverse(adata, "scsc_subgroup", ["mild", "severe"])
    ax = scsc.pl.composition(adata, show=False, **options)
    table, means = scsc.get.composition(adata, **options), layer(ax, "means")
    ends = np.array(layer(ax, "intervals").get_segments())[..., 1]
    np.testing.assert_allclose(ends, table[["lower", "upper"]])
    x, y = means.get_offsets().T
    np.testing.assert_allclose(y, table["proportion"])
    assert [ticks(ax.xaxis)[round(place)] for place in x] == list(table["cell_type"])
    assert "key" in options or ticks(ax.xaxis) == ["B", "T"]
    np.testing.assert_allclose(means.get_facecolors(), [legend_of(ax)[g] for g in table["group"]])


def test_each_sample_is_a_dot_and_a_donors_samples_are_joined(uneven):
    ax = scsc.pl.composition(uneven, "arm", donor_key="donor", show=False)
    expected, dots = shares(uneven), layer(ax, "samples")
    subjects = scsc.get.subjects(uneven)
    drawn = {
        (round(x), round(y, 9), tuple(colour[:3]))
        for (x, y), colour in zip(dots.get_offsets(), dots.get_facecolors(), strict=True)
    }
    assert drawn == {
        (int(cell_type), round(share, 9), legend_of(ax)[subjects.loc[subject, "arm"]][:3])
        for (subject, cell_type), share in expected.stack().items()
    }
    lines = sorted(tuple(line[:, 1]) for line in layer(ax, "pairs").get_segments())
    pairs = [tuple(expected.loc[[f"s{s}", f"s{s + 1}"], t]) for s in (0, 2, 4) for t in "01"]
    np.testing.assert_allclose(lines, sorted(pairs))


@pytest.mark.parametrize(
    ("design", "n_lines"), [({}, 0), ({"donor_key": "donor"}, 6), ({"covariates": "donor"}, 6)]
)
def test_the_pairs_of_the_stored_test_are_joined(adata, design, n_lines):
    scsc.tl.differential_expression(adata, "arm", n_jobs=1, **design)
    ax = scsc.pl.composition(adata, "arm", show=False)
    pairs = [marks for marks in ax.collections if marks.get_label() == "pairs"]
    assert sum(len(marks.get_segments()) for marks in pairs) == n_lines


def test_a_quantity_orders_the_samples_and_has_a_scale(uneven):
    ax = scsc.pl.composition(uneven, "age", show=False)
    x, y = layer(ax, "samples").get_offsets().T
    np.testing.assert_allclose(y[np.argsort(x)], shares(uneven).T.to_numpy().ravel())
    assert scales_of(ax)["age"] == (0, 5)


def test_an_interaction_has_a_group_for_each_combination(adata):
    adata.obs["site"] = np.where(adata.obs["age"] < 2, "a", "b")
    ax = scsc.pl.composition(adata, "arm:site", show=False)
    assert list(legend_of(ax))[1:] == ["control:a", "control:b", "treated:a", "treated:b"]
    assert len(layer(ax, "means").get_offsets()) == 8


def test_stars_mark_the_types_that_the_test_calls():
    adata = scsc.datasets.simulate_cohort(3000, 40, 12, 5, rarest_ratio=1, n_subgroups=1)
    adata.obs["arm"] = np.where(adata.obs["subject"].cat.codes % 2, "treated", "control")
    is_lost = (adata.obs["arm"] == "treated") & (adata.obs["cell_type"].cat.codes == 3)
    adata = adata[~is_lost].copy()
    fit(adata, cell_type_key="cell_type", n_chains=1)
    scsc.tl.differential_expression(adata, "arm", n_jobs=1)
    ax = scsc.pl.composition(adata, "arm", show=False)
    called = scsc.get.differential_composition(adata, "arm").query("significant")["cell_type"]
    assert adata.obs["cell_type"].cat.categories[3] in set(called)
    stars = [text.get_position()[0] for text in ax.texts if text.get_text() == "*"]
    assert [ticks(ax.xaxis)[round(place)] for place in stars] == list(called)


def test_stacked_bars_are_sorted_by_their_colour_bars(uneven):
    ax = scsc.pl.composition(uneven, "subject", color=["arm", "age"], show=False)
    names, legend = ticks(ax.xaxis), legend_of(ax)
    subjects = scsc.get.subjects(uneven)
    assert names == list(subjects.sort_values(["subgroup", "arm", "age"]).index)
    for bars, (_, column) in zip(ax.patches, shares(uneven).items(), strict=True):
        top, _, bottom = bars.get_data()
        np.testing.assert_allclose(top - bottom, column[names])
    arms = strips_of(ax)["arm"]
    np.testing.assert_allclose(arms, [legend[arm] for arm in subjects.loc[names, "arm"]])
    assert not {bars.get_facecolor() for bars in ax.patches} & set(map(tuple, arms))


def test_stored_colours_follow_renamed_subgroups(adata):
    adata.uns["scsc_subgroup_colors"] = ["gold", "navy"]
    adata.obs["scsc_subgroup"] = adata.obs["scsc_subgroup"].cat.rename_categories(
        ["first", "second"]
    )
    assert legend_of(scsc.pl.composition(adata, show=False))["second"] == to_rgba("navy")
