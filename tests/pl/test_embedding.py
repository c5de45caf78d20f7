import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba_array

import scsc
from tests.forms import cohort
from tests.pl.drawn import legend_of, rename_and_reverse
from tests.pl.fits import fit


def cells_drawn(ax, adata, points):
    """The rows of obs in the order of the dots, found by their places."""
    x, y = ax.collections[0].get_offsets().T
    rows = pd.Index(points[:, 0].astype(float)).get_indexer(x)
    np.testing.assert_array_equal(np.sort(rows), np.arange(adata.n_obs))
    np.testing.assert_array_equal(y, points[rows, 1])
    return adata.obs.iloc[rows]


def assert_coloured_by(ax, labels):
    expected = [legend_of(ax)[label] for label in labels]
    np.testing.assert_allclose(ax.collections[0].get_facecolors(), expected)


@pytest.mark.parametrize("name", ["X_umap", "umap"])
def test_each_cell_is_at_its_place_in_its_colour(adata, name):
    adata.obsm[name] = adata.obsm.pop("X_umap")
    rename_and_reverse(adata, "scsc_cell_type", ["T", "B"])
    types, subgroups, confidence = scsc.pl.embedding(adata, show=False)
    cells = cells_drawn(types, adata, adata.obsm[name])
    assert (list(legend_of(types)), types.get_xlabel()) == (["B", "T"], "UMAP 1")
    assert_coloured_by(types, cells["scsc_cell_type"])
    assert_coloured_by(subgroups, cells["scsc_subgroup"])
    np.testing.assert_allclose(confidence.collections[0].get_array(), cells["scsc_confidence"])
    assert confidence.collections[0].get_clim() == (0, 1)


def test_each_level_has_a_panel(adata):
    levels = ["lineage", "subtype", "cell_state"]
    panels = scsc.pl.embedding(adata, level=levels, color="arm", show=False)
    assert [ax.get_title() for ax in panels] == ["Lineage", "Subtype", "State", "arm"]
    for ax, level in zip(panels, levels, strict=False):
        assert_coloured_by(ax, cells_drawn(ax, adata, adata.obsm["X_umap"])[f"scsc_{level}"])


def test_without_a_umap_the_corrected_axes_come_before_the_pca(adata):
    adata.obsm["X_pca"] = adata.obsm.pop("X_umap")
    ax = scsc.pl.embedding(adata, level="cell_type", show=False)
    assert_coloured_by(ax, cells_drawn(ax, adata, adata.obsm["X_scsc"])["scsc_cell_type"])


@pytest.mark.slow
def test_a_fit_without_any_embedding_is_drawn_on_components_of_x():
    adata = cohort()
    fit(adata, model="original", max_states=2)
    ax = scsc.pl.embedding(adata, color="truth", show=False)
    x, truth = ax.collections[0].get_offsets()[:, 0], ax.collections[0].get_array()
    assert abs(np.corrcoef(x, truth)[0, 1]) > 0.9
    assert ax.get_xlabel() == "PC 1, uncorrected"
    adata.X = None
    with pytest.raises(ValueError, match=r"Run sc\.pp\.pca"):
        scsc.pl.embedding(adata)
    assert all(ax.has_data() for ax in scsc.pl.two_level_cluster(adata, show=False))


@pytest.mark.filterwarnings("ignore::scsc.ConvergenceWarning", "ignore:.*few distinct values")
def test_wdmp_is_drawn_on_what_it_clustered(adata):
    del adata.obsm["X_umap"]
    short = {"n_warmup": 2, "n_draws": 4, "n_chains": 1, "progress": False}
    scsc.tl.wdmp(adata, "subject", features=["value", "gene2"], **short)
    ax = scsc.pl.embedding(adata, color="arm", gene_symbols="symbol", key="wdmp", show=False)
    cells_drawn(ax, adata, np.column_stack([adata.obs["value"], adata.X[:, 2]]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("value", "SYM2")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:::scanpy", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    ("n_labels", "is_stored"), [(3, False), (12, False), (25, False), (35, False), (12, True)]
)
def test_colours_are_those_of_scanpy(adata, n_labels, is_stored):
    import scanpy as sc

    adata.obs["label"] = [f"n{cell % n_labels}" for cell in range(adata.n_obs)]
    if is_stored:
        adata.uns["label_colors"] = [f"#0000{blue:02}" for blue in range(n_labels)]
    legend = legend_of(scsc.pl.embedding(adata, color="label", show=False))
    sc.pl.umap(adata, color="label", show=False)
    ours = [legend[label] for label in adata.obs["label"].cat.categories]
    np.testing.assert_allclose(ours, to_rgba_array(adata.uns["label_colors"]), atol=0.003)


@pytest.mark.slow
def test_many_colours_under_scanpys_second_preset(adata):
    pytest.importorskip("hv_anndata", reason="The preset needs scanpy's extra scanpy2")
    import scanpy as sc

    adata.obs["label"] = [f"n{cell % 15}" for cell in range(adata.n_obs)]
    expected = legend_of(scsc.pl.embedding(adata, color="label", show=False))
    with sc.settings.override(preset=sc.Preset.ScanpyV2Preview):
        assert legend_of(scsc.pl.embedding(adata, color="label", show=False)) == expected
