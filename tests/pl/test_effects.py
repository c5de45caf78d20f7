import numpy as np
import pytest

import scsc
from tests.forms import cohort
from tests.pl.drawn import rename_and_reverse, ticks, title_of
from tests.pl.fits import fit


def fold_changes(adata, groupby, rows, genes, by="cell_type", column="log2_fold_change"):
    table = scsc.get.differential_expression(adata, groupby)
    table = table if by == "cell_type" else table[table["cell_type"] == "all"]
    return table.pivot(index=by, columns="gene", values=column).loc[rows, genes]


def test_types_show_their_planted_markers_in_the_users_order(adata):
    rename_and_reverse(adata, "scsc_cell_type", ["T", "B"])
    ax = scsc.pl.effects(adata, n_genes=6, gene_symbols="symbol", show=False)
    assert ticks(ax.yaxis) == ["B", "T"]
    genes = np.array([int(name.removeprefix("SYM")) for name in ticks(ax.xaxis)])
    truth = adata.obs.groupby("scsc_cell_type", observed=True)["truth"].median()
    np.testing.assert_array_equal(genes % 5, np.repeat(truth, 6))
    difference = np.diff(adata.varm["scsc_cell_type_effects"][genes]).ravel() / np.log(2)
    np.testing.assert_allclose(ax.images[0].get_array(), [difference / 2, -difference / 2], 1e-5)


def test_a_gene_that_was_not_modelled_can_be_named():
    adata = cohort()
    fit(adata, mask_var=np.arange(30) >= 5, n_chains=1)
    values = scsc.pl.effects(adata, genes=["gene0", "gene5"], show=False).images[0].get_array()
    np.testing.assert_allclose(np.abs(values), 1.5 / np.log(2), atol=0.3)
    assert values[0, 0] * values[0, 1] > 0


def test_genes_that_only_raw_has_are_drawn_as_those_of_var():
    whole, genes = cohort(), ["gene2", "gene20", "gene1"]
    part = whole[:, 10:].copy()
    part.raw = whole
    fit(whole, mask_var=np.arange(30) >= 10, n_subgroups=2, n_chains=1)
    fit(part, mask_var=np.ones(20, bool), use_raw=True, n_subgroups=2, n_chains=1)
    drawn = (scsc.pl.effects(data, genes=genes, show=False).images[0] for data in (whole, part))
    np.testing.assert_allclose(*(image.get_array() for image in drawn), atol=1e-5)


@pytest.mark.parametrize("groupby", ["subgroup", "arm"])
def test_two_groups_have_a_row_per_type_and_none_for_the_reference(adata, groupby):
    ax = scsc.pl.effects(adata, groupby, show=False)
    rows, genes = ticks(ax.yaxis), ticks(ax.xaxis)
    assert rows == ["all", "0", "1"]
    assert {f"gene{number}" for number in range(2, 30, 5)} <= set(genes)
    expected = fold_changes(adata, groupby, rows, genes)
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
    called = fold_changes(adata, groupby, rows, genes, column="significant").to_numpy(bool)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), np.argwhere(called)[:, ::-1])


def test_more_groups_have_a_row_each(adata):
    scsc.tl.differential_expression(adata, "donor", n_jobs=1)
    ax = scsc.pl.effects(adata, "donor", genes=["SYM7", "gene1"], gene_symbols="symbol", show=False)
    assert (ticks(ax.yaxis), ticks(ax.xaxis)) == (["d1", "d2"], ["SYM7", "SYM1"])
    assert title_of(ax) == "donor: each against d0"
    expected = fold_changes(adata, "donor", ["d1", "d2"], ["gene7", "gene1"], by="group")
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_a_slope_fills_the_plots_whatever_its_unit(adata):
    reaches = []
    for unit in (1, 1e6):
        adata.obs["dose"] = unit * adata.obs["age"]
        scsc.tl.differential_expression(adata, "I(dose)", n_jobs=1)
        heatmap = scsc.pl.effects(adata, "I(dose)", show=False).images[0]
        volcano = scsc.pl.differential_expression(adata, "I(dose)", show=False)
        reaches.append(unit * np.array([heatmap.norm.vmax, volcano.get_xlim()[1]]))
    np.testing.assert_allclose(*reaches, rtol=1e-3)


def test_a_slope_in_one_type(adata):
    scsc.tl.differential_expression(adata, "age", n_jobs=1)
    ax = scsc.pl.effects(adata, "age", cell_type=1, n_genes=2, show=False)
    assert title_of(ax) == "age, per unit"
    expected = fold_changes(adata, "age", ["1"], ticks(ax.xaxis))
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
