import numpy as np
import pytest

import scsc
from tests.pl.drawn import layer, legend_of, rename_and_reverse, ticks, title_of


def test_volcano_shows_the_p_values_and_calls_of_one_comparison(adata):
    adata.obs["scsc_cell_type"] = adata.obs["scsc_cell_type"].cat.rename_categories(["T", "B"])
    ax = scsc.pl.differential_expression(
        adata, "arm", cell_type="B", n_labels=3, gene_symbols="symbol", show=False
    )
    table = scsc.get.differential_expression(adata, "arm").query("cell_type == 'B'")
    up = table[table["significant"] & (table["log2_fold_change"] > 0)]
    assert {"gene2", "gene7", "gene12"} <= set(up["gene"])
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == len(table)
    expected = np.column_stack([up["log2_fold_change"], -np.log10(up["p_value"])])
    np.testing.assert_allclose(layer(ax, "up").get_offsets(), expected, 1e-5)
    texts = {text.get_text() for text in ax.texts}
    assert f"{len(up)} up" in texts
    symbols = set(adata.var["symbol"][up["gene"]])
    assert texts & symbols == set(adata.var["symbol"][up.nlargest(3, "lower")["gene"]])
    assert title_of(ax) == "arm: treated against control, in type B"
    assert "p-value" in ax.get_ylabel()


@pytest.mark.parametrize("argument", ["group", "cell_type"])
def test_a_types_markers_are_chosen_by_either_argument(adata, argument):
    ax = scsc.pl.differential_expression(adata, "cell_type", show=False, **{argument: 1})
    assert title_of(ax) == "Cell type: 1 against rest"


def expression(adata, gene):
    """By type and subject."""
    totals = adata.X.sum(axis=1)
    cells = adata.obs.assign(counts=adata.X[:, gene], size=totals / np.median(totals))
    sums = cells.groupby(["scsc_cell_type", "subject"], observed=True)[["counts", "size"]].sum()
    return sums["counts"] / sums["size"]


def test_a_gene_is_drawn_from_the_counts_after_they_are_gone(adata):
    rename_and_reverse(adata, "scsc_cell_type", ["T", "B"])
    expected = expression(adata, 2).sort_values().reset_index(name="y")
    adata.X = None
    ax = scsc.pl.differential_expression(adata, gene="SYM2", gene_symbols="symbol", show=False)
    assert (title_of(ax), ticks(ax.xaxis)) == ("SYM2", ["B", "T"])
    dots = layer(ax, "samples")
    order = np.argsort(dots.get_offsets()[:, 1])
    x, y = dots.get_offsets()[order].T
    np.testing.assert_allclose(y, expected["y"], 1e-5)
    np.testing.assert_array_equal(np.round(x), expected["scsc_cell_type"].cat.codes)
    subgroups = scsc.get.subjects(adata).loc[expected["subject"], "subgroup"]
    colours = [legend_of(ax)[subgroup][:3] for subgroup in subgroups]
    np.testing.assert_allclose(dots.get_facecolors()[order, :3], colours)


def test_a_genes_paired_samples_are_joined(adata):
    ax = scsc.pl.differential_expression(adata, "arm", gene="gene2", cell_type=1, show=False)
    values = expression(adata, 2)["1"].to_numpy()
    lines = sorted(tuple(line[:, 1]) for line in layer(ax, "pairs").get_segments())
    np.testing.assert_allclose(lines, sorted(map(tuple, values.reshape(3, 2))), 1e-5)
    medians = [bar[0, 1] for bar in layer(ax, "medians").get_segments()]
    np.testing.assert_allclose(medians, np.median(values.reshape(3, 2), axis=0), 1e-5)


def test_a_donors_repeats_meet_at_their_mean(adata):
    adata.obs["person"] = np.where(adata.obs["age"] < 3, "a", adata.obs["subject"])
    options = {"gene": "gene2", "cell_type": 0, "donor_key": "person"}
    ax = scsc.pl.differential_expression(adata, "arm", show=False, **options)
    (line,), values = layer(ax, "pairs").get_segments(), expression(adata, 2)["0"]
    np.testing.assert_allclose(line[:, 1], [values[["s0", "s2"]].mean(), values["s1"]], 1e-5)
