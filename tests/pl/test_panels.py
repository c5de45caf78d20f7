"""Each plot draws the numbers of its getter."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_rgba, to_rgba_array

import scsc
from tests.forms import quiet_duplicates
from tests.pl.drawn import legend_of, strips_of, ticks


def test_subjects_are_ordered_by_subgroup_under_their_colour_bars(adata):
    ax = scsc.pl.similarity(adata, "subject", color=["arm", "age"], show=False)
    names, subjects = ticks(ax.yaxis), scsc.get.subjects(adata)
    assert list(subjects.loc[names, "subgroup"]) == list("000111")
    expected = scsc.get.similarity(adata, "subject").loc[names, names]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    strips, legend = strips_of(ax), legend_of(ax)
    np.testing.assert_allclose(strips["arm"], [legend[a] for a in subjects.loc[names, "arm"]])
    ages = subjects.loc[names, "age"].to_numpy()
    np.testing.assert_allclose(strips["age"], plt.get_cmap("viridis")(ages / 5))


def test_a_label_that_varies_cannot_colour_a_subject(adata):
    with pytest.raises(ValueError, match="varies within"):
        scsc.pl.similarity(adata, "subject", color="scsc_cell_type")


@quiet_duplicates
@pytest.mark.parametrize(("key", "column"), [("scsc", "scsc_cell_type"), ("wdmp", "wdmp_cluster")])
def test_cells_form_blocks_even_if_their_names_repeat(adata, key, column):
    adata.obs_names = ["same"] * adata.n_obs
    ax = scsc.pl.similarity(adata, "cell", key=key, show=False)
    labels = np.sort(adata.obs[column].to_numpy(str))
    assert np.abs(ax.images[0].get_array() - (labels[:, None] == labels)).mean() < 0.02
    (strip,), legend = strips_of(ax).values(), legend_of(ax)
    np.testing.assert_allclose(strip, [legend[label] for label in labels])
    assert ax.get_ylabel() == ("180 cells" if key == "scsc" else "180 observations")


@pytest.mark.parametrize("names", [None, ["gene5", "gene2"]])
def test_gene_pairs_carry_their_gene_cluster_and_block(adata, names):
    ax = scsc.pl.similarity(adata, "gene", names, key="genes", show=False)
    groups, genes = zip(*(label.split(", ") for label in ticks(ax.yaxis)), strict=True)
    table = pd.DataFrame(adata.varm["genes_cluster"], adata.var_names, adata.uns["genes"]["groups"])
    clusters = [table.loc[pair] for pair in zip(genes, groups, strict=True)]
    assert clusters == sorted(clusters)
    arms = scsc.get.subjects(adata).loc[list(groups), "arm"]
    for title, labels in {"Cluster": clusters, "Gene": genes, "arm": arms}.items():
        np.testing.assert_allclose(strips_of(ax)[title], [legend_of(ax)[str(x)] for x in labels])


@pytest.mark.parametrize("key", ["scsc", "wdmp"])
def test_a_trace_has_a_line_per_chain_and_its_rhat(adata, key):
    ax = scsc.pl.trace(adata, "log_likelihood", key=key, show=False)
    draws = scsc.get.trace(adata, key=key)["log_likelihood"].to_numpy().reshape(2, -1)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], draws)
    rhat = scsc.get.diagnostics(adata, key=key).set_index("quantity")["rhat"]["log_likelihood"]
    assert f"R-hat {rhat:.2f}" in ax.get_title()


def test_default_traces_include_the_worst_effect(adata):
    rhat = scsc.get.diagnostics(adata).set_index("quantity")["rhat"].filter(like="mu[")
    titles = [ax.get_title().split("\n")[0] for ax in scsc.pl.trace(adata, show=False)]
    assert f"{rhat.idxmax()}, worst of {len(rhat)}" in titles


@pytest.mark.parametrize("options", [{}, {"by": "subject"}, {"key": "wdmp"}])
def test_composition_has_means_and_intervals(adata, options):
    ax, table = (
        scsc.pl.composition(adata, show=False, **options),
        scsc.get.composition(adata, **options),
    )
    intervals, means = ax.collections
    np.testing.assert_allclose(
        np.array(intervals.get_segments())[..., 1], table[["lower", "upper"]]
    )
    x, y = means.get_offsets().T
    np.testing.assert_allclose(y, table["proportion"])
    assert [ticks(ax.xaxis)[round(place)] for place in x] == list(table["cell_type"])
    np.testing.assert_allclose(means.get_facecolors(), [legend_of(ax)[g] for g in table["group"]])


def test_stacked_bars_are_ordered_by_subgroup(adata):
    ax = scsc.pl.composition(adata, "subject", kind="bars", show=False)
    names, table = ticks(ax.xaxis), scsc.get.composition(adata, "subject").set_index("group")
    assert list(scsc.get.subjects(adata).loc[names, "subgroup"]) == list("000111")
    for bars, (_, rows) in zip(ax.patches, table.groupby("cell_type"), strict=True):
        top, _, bottom = bars.get_data()
        np.testing.assert_allclose(top - bottom, rows.loc[names, "proportion"])


def test_effects_show_the_planted_markers(adata):
    ax = scsc.pl.effects(adata, n_genes=6, show=False)
    genes = np.array([int(name.removeprefix("gene")) for name in ticks(ax.xaxis)])
    truth = adata.obs.groupby("scsc_cell_type", observed=True)["truth"].median()
    np.testing.assert_array_equal(genes % 5, np.repeat(truth, 6))
    difference = np.diff(adata.varm["scsc_cell_type_effects"][genes]).ravel() / np.log(2)
    np.testing.assert_allclose(ax.images[0].get_array(), [-difference / 2, difference / 2])


def test_subgroup_effects_of_named_genes(adata):
    ax = scsc.pl.effects(adata, "subgroup", genes=["gene7", "gene1"], show=False)
    assert ticks(ax.xaxis) == ["gene7", "gene1"]
    expected = adata.varm["scsc_subgroup_effects"][[7, 1]].T / np.log(2)
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_embedding_puts_each_cell_at_its_place(adata):
    types, subgroups, confidence = scsc.pl.embedding(adata, show=False)
    place = pd.Index(adata.obsm["X_umap"][:, 0])
    cells = adata.obs.iloc[place.get_indexer(types.collections[0].get_offsets()[:, 0])]
    assert set(cells.index) == set(adata.obs_names)
    for ax, column in ((types, "scsc_cell_type"), (subgroups, "scsc_subgroup")):
        expected = [legend_of(ax)[label] for label in cells[column]]
        np.testing.assert_allclose(ax.collections[0].get_facecolors(), expected)
    np.testing.assert_allclose(confidence.collections[0].get_array(), cells["scsc_confidence"])


def test_without_an_embedding_the_types_are_apart_in_a_schematic(adata):
    del adata.obsm["X_umap"]
    ax = scsc.pl.embedding(adata, color="scsc_cell_type", show=False)
    is_first = (ax.collections[0].get_facecolors() == legend_of(ax)["0"]).all(axis=1)
    np.testing.assert_array_equal(ax.collections[0].get_offsets()[:, 1] > 0, is_first)
    assert "Schematic" in ax.get_xlabel()


@pytest.mark.filterwarnings("ignore:::scanpy", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("n_labels", [3, 12, 25, 35])
@pytest.mark.parametrize("is_stored", [False, True])
def test_colours_are_those_of_scanpy(adata, n_labels, is_stored):
    import scanpy as sc

    adata.obs["label"] = [f"n{cell % n_labels}" for cell in range(adata.n_obs)]
    if is_stored:
        adata.uns["label_colors"] = [f"#0000{blue:02}" for blue in range(n_labels)]
    legend = legend_of(scsc.pl.embedding(adata, color="label", show=False))
    sc.pl.umap(adata, color="label", show=False)
    ours = [legend[label] for label in adata.obs["label"].cat.categories]
    np.testing.assert_allclose(ours, to_rgba_array(adata.uns["label_colors"]), atol=0.003)


def test_stored_colours_reach_plots_of_stored_tables(adata):
    adata.uns["scsc_subgroup_colors"] = ["gold", "navy"]
    adata.rename_categories("scsc_subgroup", ["first", "second"])
    for ax in (
        scsc.pl.composition(adata, show=False),
        scsc.pl.differential_expression(adata, gene="gene2", show=False),
    ):
        assert legend_of(ax)["1"] == to_rgba("navy")


def test_forks_lie_at_the_resolution_that_splits_them(adata):
    ax = scsc.pl.state_tree(adata, show=False)
    assert len(ticks(ax.yaxis)) == adata.obs["scsc_cell_state"].nunique()
    assert ax.lines[0].get_xdata()[0] == 1
    root = np.array(ax.collections[0].get_segments())[..., 0].min()
    for resolution, n_types in ((0.99 * root, 1), (1.01 * root, 2)):
        scsc.tl.merge_states(adata, resolution)
        assert adata.obs["scsc_cell_type"].nunique() == n_types


def test_volcano_shows_the_calls_of_one_comparison(adata):
    scsc.tl.differential_expression(adata, "arm")
    ax = scsc.pl.differential_expression(adata, "arm", cell_type=1, n_labels=3, show=False)
    table = scsc.get.differential_expression(adata, "arm").query("cell_type == '1'")
    up = table[table["significant"] & (table["log2_fold_change"] > 0)]
    assert {"gene2", "gene7", "gene12"} <= set(up["gene"])
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == len(table)
    expected = np.column_stack([up["log2_fold_change"], -np.log10(up["lfsr"])])
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), expected, 1e-5)
    texts = [text.get_text() for text in ax.texts]
    assert texts[-4] == f"{len(up)} up"
    assert set(texts[-3:]) == set(up.nlargest(3, "lower")["gene"])
    assert ax.get_title() == "arm: treated against control, in type 1"


def test_a_gene_is_drawn_from_the_counts_after_they_are_gone(adata):
    totals = adata.X.sum(axis=1)
    cells = adata.obs.assign(counts=adata.X[:, 2], size=totals / np.median(totals))
    keys = ["scsc_cell_type", "subject", "scsc_subgroup"]
    sums = cells.groupby(keys, observed=True)[["counts", "size"]].sum()
    expected = (sums["counts"] / sums["size"]).sort_values().reset_index(name="y")
    adata.X = None
    ax = scsc.pl.differential_expression(adata, gene="gene2", show=False)
    dots = ax.collections[0]
    order = np.argsort(dots.get_offsets()[:, 1])
    x, y = dots.get_offsets()[order].T
    np.testing.assert_allclose(y, expected["y"], 1e-5)
    np.testing.assert_array_equal(np.round(x), expected["scsc_cell_type"].astype(int))
    colours = [legend_of(ax)[subgroup][:3] for subgroup in expected["scsc_subgroup"]]
    np.testing.assert_allclose(dots.get_facecolors()[order, :3], colours)


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("similarity", {"level": "gene"}, "level must be one of"),
        ("similarity", {"level": "cell", "color": "armm"}, "Did you mean 'arm'"),
        ("similarity", {"level": "cell", "names": []}, "no cells to draw"),
        ("trace", {"quantities": "loglikelihood"}, "Did you mean 'log_likelihood'"),
        ("trace", {"quantities": []}, "quantities is empty"),
        ("composition", {"kind": "pie"}, "kind must be"),
        ("effects", {"groupby": "arm"}, "groupby must be"),
        ("effects", {"genes": "absent"}, "modelled genes"),
        ("embedding", {"basis": "tsne"}, "not in obsm"),
        ("embedding", {"key": "genes"}, "clusters of genes"),
        ("differential_expression", {"groupby": "arm"}, "Run scsc.tl.differential_expression"),
        ("differential_expression", {"gene": "gen2"}, "gene2"),
        ("differential_expression", {"group": "7"}, "compared groups"),
        ("differential_expression", {"gene": "gene2", "cell_type": "B"}, "cell types"),
        ("state_tree", {"key": "wdmp"}, "needs a result of scsc.tl.two_level_cluster"),
    ],
)
def test_a_bad_argument_is_named_before_a_figure_opens(adata, plot, options, message):
    with pytest.raises((KeyError, ValueError), match=message):
        getattr(scsc.pl, plot)(adata, **options)
    assert plt.get_fignums() == []
