from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt

import scsc
from tests.forms import quiet_duplicates
from tests.pl.drawn import legend_of, scales_of, strips_of, ticks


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
    assert scales_of(ax)["age"] == (0, 5)


@pytest.mark.parametrize("is_stored", [False, True])
def test_no_two_columns_share_a_colour(adata, is_stored):
    adata.obs["weight"] = 60 + adata.obs["age"]
    if is_stored:
        adata.uns["arm_colors"] = adata.uns["donor_colors"] = ["C0", "C1", "C2"]
    columns = ["arm", "donor", "subject", "age", "weight"]
    ax = scsc.pl.similarity(adata, "subject", color=columns, show=False)
    strips = {name: np.unique(colours, axis=0) for name, colours in strips_of(ax).items()}
    assert [len(colours) for colours in strips.values()] == [2, 2, 3, 6, 6, 6]
    for one, other in combinations(strips.values(), 2):
        assert np.abs(one[:, None] - other).max(axis=2).min() > 0.03
    assert scales_of(ax)["weight"] == (60, 65)


def test_colours_of_the_users_own_choice_are_kept(adata):
    adata.uns["arm_colors"] = ["black", "yellow"]
    legend = legend_of(scsc.pl.similarity(adata, "subject", color="arm", show=False))
    assert (legend["control"], legend["treated"]) == ((0, 0, 0, 1), (1, 1, 0, 1))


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


@pytest.mark.parametrize("names", [None, ["SYM5", "gene2"]])
def test_gene_pairs_carry_their_gene_cluster_and_block(adata, names):
    ax = scsc.pl.similarity(adata, "gene", names, gene_symbols="symbol", key="genes", show=False)
    groups, genes = zip(*(label.split(", ") for label in ticks(ax.yaxis)), strict=True)
    symbols, fitted = adata.var["symbol"], adata.uns["genes"]["groups"]
    table = pd.DataFrame(adata.varm["genes_cluster"], symbols, fitted)
    clusters = [table.loc[pair] for pair in zip(genes, groups, strict=True)]
    assert clusters == sorted(clusters)
    arms = scsc.get.subjects(adata).loc[list(groups), "arm"]
    for title, labels in {"Cluster": clusters, "Gene": genes, "arm": arms}.items():
        np.testing.assert_allclose(strips_of(ax)[title], [legend_of(ax)[str(x)] for x in labels])
