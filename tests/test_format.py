"""A file written by any release opens whole, with the numbers that it gave."""

import gzip
import json
from pathlib import Path

import anndata
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt

import scsc
from scsc._adata.schema.result import read_two_level
from tests.forms import assert_same, snapshot

matplotlib.use("agg")

DATA = Path(__file__).parent / "data"
RECORDS, RECORDS_2 = (
    json.loads(gzip.decompress((DATA / f"format_{version}_tables.json.gz").read_bytes()))
    for version in (1, 2)
)
LABELS = ("gene", "group", "reference", "cell_type", "quantity")
TWO_LEVEL = ("composition", "trace", "effects", "embedding", "state_tree", "two_level_cluster")
PLOTS = {
    "scsc": [*zip(TWO_LEVEL), ("similarity", "subject"), ("differential_expression", "arm")],
    "original": [("two_level_cluster",), ("state_tree",), ("similarity", "cell")],
    "wdmp": [("wdmp",), ("density",)],
    "genes": [("wdmp",), ("similarity", "gene")],
}


@pytest.fixture(scope="module")
def saved():
    return anndata.read_h5ad(DATA / "format_1.h5ad")


@pytest.fixture
def adata(saved):
    return saved.copy()


def assert_as_recorded(adata, record):
    """Rows may come in another order, and there may be new columns."""
    old = pd.DataFrame(record["columns"], record["index"])
    new = getattr(scsc.get, record["getter"])(adata, *record["arguments"], key=record["key"])
    new = new.set_axis(list(map(str, new.index))).set_axis(list(map(str, new.columns)), axis=1)
    if labels := [name for name in LABELS if name in old]:
        old, new = (t.astype(dict.fromkeys(labels, str)).set_index(labels) for t in (old, new))
    assert sorted(new.index) == sorted(old.index)
    new = new.loc[old.index, old.columns]
    numbers = old.select_dtypes("number").columns
    np.testing.assert_allclose(new[numbers].astype(float), old[numbers], rtol=1e-5, atol=1e-6)
    assert_same(*(table.drop(columns=numbers).to_numpy(str) for table in (new, old)))


@pytest.mark.parametrize(
    "record", RECORDS, ids=lambda record: f"{record['key']} {record['getter']}"
)
def test_every_getter_gives_the_numbers_that_it_gave(saved, record):
    assert saved.uns[record["key"]]["format_version"] == 1
    assert_as_recorded(saved, record)


def test_a_file_of_format_2_gives_its_numbers_and_labels_new_cells():
    adata = anndata.read_h5ad(DATA / "format_2.h5ad")
    for record in RECORDS_2:
        assert adata.uns[record["key"]]["format_version"] == 2
        assert_as_recorded(adata, record)
    new = anndata.AnnData(adata.X, adata.obs[["subject"]].copy(), adata.var[[]])
    scsc.tl.ingest(new, adata, "subject", progress=False)
    assert list(new.obs["scsc_cell_type"]) == list(adata.obs["scsc_cell_type"])


def test_reading_changes_nothing(adata, saved):
    scsc.get.subjects(adata, key="original")
    scsc.get.differential_expression(adata, "arm")
    assert_same(snapshot(adata), snapshot(saved))


@pytest.mark.slow
@pytest.mark.parametrize("key", PLOTS)
def test_plots(saved, key):
    for name, *arguments in PLOTS[key]:
        getattr(scsc.pl, name)(saved, *arguments, key=key, show=False)
        assert any(axes.has_data() for axes in plt.gcf().axes)
        plt.close("all")


@pytest.mark.parametrize("key", ["scsc", pytest.param("original", marks=pytest.mark.slow)])
def test_a_new_test_saves_format_2_and_keeps_the_old_numbers(adata, key, tmp_path):
    adata.obs["odd"] = np.where(adata.obs["subject"].cat.codes < 3, "a", "b")
    scsc.tl.differential_expression(adata, "odd", key=key)
    adata.write_h5ad(tmp_path / "new.h5ad")
    adata = anndata.read_h5ad(tmp_path / "new.h5ad")
    assert adata.uns[key]["format_version"] == 2
    assert len(scsc.get.differential_expression(adata, "odd", key=key))
    for record in RECORDS:
        if record["key"] == key:
            assert_as_recorded(adata, record)


def test_the_types_can_be_recut(adata):
    assert adata.obs["scsc_cell_type"].nunique() == 2
    scsc.tl.merge_states(adata, 0.01)
    assert adata.obs["scsc_cell_type"].nunique() == 1
    assert len(scsc.get.differential_expression(adata, "arm"))


@pytest.mark.parametrize("key", ["scsc", "original"])
def test_the_types_can_be_named_and_split(adata, key):
    adata.obs[f"{key}_cell_type"] = adata.obs[f"{key}_cell_type"].cat.rename_categories(["T", "B"])
    assert list(scsc.get.cell_types(adata, key=key).index) == ["T", "B"]
    adata.obs["mine"] = pd.Series("first", adata.obs_names[:20])
    scsc.tl.annotate(adata, "mine", key=key)
    sizes = scsc.get.cell_types(adata, key=key)["n_cells"]
    assert list(sizes.index) == ["first", "T", "B"]
    assert sizes.to_dict() == adata.obs[f"{key}_cell_type"].value_counts().to_dict()
    assert set(scsc.get.composition(adata, key=key)["cell_type"]) == set(sizes.index)


def test_what_needs_the_model_says_to_fit_again(saved):
    with pytest.raises(ValueError, match=r"0\.1\.0.*Fit again"):
        _ = read_two_level(saved, None, "scsc").posterior.cell_model


def test_cells_of_another_fit_are_noticed(adata):
    both = anndata.concat([adata, adata[:30]], merge="same", uns_merge="first", index_unique="-")
    with pytest.raises(ValueError, match="not from the fit"):
        scsc.get.subjects(both)
