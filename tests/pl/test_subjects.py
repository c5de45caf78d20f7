import numpy as np
import pytest
from scipy import sparse

import scsc
from tests.pl.drawn import layer, legend_of, scales_of, ticks, title_of
from tests.pl.fits import fit


@pytest.fixture(scope="module")
def one_group():
    """A cohort without subgroups, in which one subject is unlike all others."""
    adata = scsc.datasets.simulate_cohort(2400, 80, 24, 3, n_subgroups=1, density=0.5)
    counts, subject = adata.X.toarray(), adata.obs["subject"].cat.codes.to_numpy()
    counts[subject == 0, :25] *= 8
    adata.X = sparse.csr_array(counts)
    fit(adata, cell_type_key="cell_type", n_chains=2, n_subgroups=1)
    return adata


def drawn_axes(ax):
    return [label.lower().replace(" axis ", "_") for label in (ax.get_xlabel(), ax.get_ylabel())]


def test_subjects_lie_on_the_axis_that_parts_the_subgroups(adata):
    adata.obs["scsc_subgroup"] = adata.obs["scsc_subgroup"].cat.rename_categories(
        ["mild", "severe"]
    )
    ax = scsc.pl.subjects(adata, show=False)
    table, dots = scsc.get.subject_axes(adata), layer(ax, "subjects")
    assert title_of(ax) == "2 subgroups, parted by expression"
    np.testing.assert_allclose(dots.get_offsets()[:, 0], table["expression_1"])
    subgroups = scsc.get.subjects(adata).loc[table.index, "subgroup"]
    np.testing.assert_allclose(dots.get_facecolors(), [legend_of(ax)[name] for name in subgroups])
    for outline in ax.patches:
        members = dots.get_offsets()[(subgroups == outline.get_label()).to_numpy()]
        assert set(map(tuple, outline.get_xy())) == set(map(tuple, members))
    assert len(ax.patches) == 2


def test_labels_get_a_legend_and_numbers_a_scale(adata):
    arm, age = scsc.pl.subjects(adata, color=["arm", "age"], show=False)
    arms = scsc.get.subjects(adata).loc[scsc.get.subject_axes(adata).index, "arm"]
    colours = layer(arm, "subjects").get_facecolors()
    np.testing.assert_allclose(colours, [legend_of(arm)[name] for name in arms])
    assert scales_of(age)["age"] == (0, 5)


def test_one_subgroup_has_a_map_on_which_the_outlier_is_ringed_and_named(one_group):
    ax = scsc.pl.subjects(one_group, show=False)
    assert title_of(ax) == "24 subjects in one subgroup"
    table = scsc.get.subject_axes(one_group)[drawn_axes(ax)]
    np.testing.assert_allclose(layer(ax, "subjects").get_offsets(), table)
    odd = one_group.obs["subject"].cat.categories[0]
    np.testing.assert_allclose(layer(ax, "outliers").get_offsets(), table.loc[[odd]])
    assert {text.get_text() for text in ax.texts} & set(table.index) == {odd}


def test_any_two_axes_can_be_chosen(one_group):
    table = scsc.get.subject_axes(one_group).iloc[:, [-1, 0]]
    ax = scsc.pl.subjects(one_group, axes=list(table), show=False)
    assert drawn_axes(ax) == list(table)
    np.testing.assert_allclose(layer(ax, "subjects").get_offsets(), table)


def test_the_overview_of_one_subgroup_has_the_map_and_no_empty_panel(one_group):
    panels = scsc.pl.two_level_cluster(one_group, show=False)
    assert all(ax.has_data() for ax in panels)
    assert len(layer(panels[-1], "subjects").get_offsets()) == 24
    assert {panels[-1].get_xlabel(), panels[-1].get_ylabel()} <= {ax.get_title() for ax in panels}


def test_loadings_name_the_planted_genes(adata):
    ax = scsc.pl.subject_loadings(adata, n_features=4, gene_symbols="symbol", show=False)
    table = scsc.get.subject_loadings(adata).query("axis == 'expression_1'")
    largest = table["loading"][table["loading"].abs().nlargest(4).index]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], sorted(largest)[::-1])
    assert all(int(name.split()[0].removeprefix("SYM")) % 5 == 2 for name in ticks(ax.yaxis))
