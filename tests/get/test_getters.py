import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scsc
from scsc._adata import memory
from scsc.get import _similarity
from tests.forms import assert_same, cohort, fit, opened, quiet_zarr

SUBJECT_COLUMNS = ["subgroup", "confidence", "n_cells", "outlier_score", "outlier", "tiny"]
CALLS = [
    (scsc.get.cell_types, {}),
    (scsc.get.subjects, {}),
    (scsc.get.composition, {}),
    (scsc.get.composition, {"by": "subject"}),
    (scsc.get.composition, {"key": "cells"}),
    (scsc.get.similarity, {"level": "subject"}),
    (scsc.get.similarity, {"level": "cell"}),
    (scsc.get.similarity, {"level": "cell", "key": "cells"}),
    (scsc.get.similarity, {"level": "gene", "key": "genes"}),
    *[
        (getter, {"key": key})
        for getter in (scsc.get.trace, scsc.get.diagnostics)
        for key in ("scsc", "cells", "genes")
    ],
]


@pytest.fixture(scope="module")
def fitted():
    adata = cohort(n_cells=180)
    fit(adata, n_chains=3)
    short = {"n_warmup": 10, "n_draws": 10, "n_jobs": 1, "progress": False}
    genes = ["gene0", "gene2", "gene5"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scsc.ConvergenceWarning)
        scsc.tl.wdmp(adata, "subject", features="gene0", key_added="cells", **short)
        scsc.tl.wdmp(adata, "arm", features=genes, cluster="genes", key_added="genes", **short)
    return adata


@pytest.fixture
def adata(fitted):
    return fitted.copy()


def tables(data, **options):
    return {n: getter(data, **own, **options) for n, (getter, own) in enumerate(CALLS)}


@quiet_zarr
@pytest.mark.parametrize("store", ["h5ad", pytest.param("lazy_zarr", marks=pytest.mark.slow)])
def test_reloaded_objects_give_the_same_tables(adata, store, tmp_path):
    with opened(adata.copy(), store, tmp_path) as loaded:
        assert_same(tables(loaded), tables(adata))


def test_mudata_with_the_subjects_in_its_own_obs(adata):
    mudata = pytest.importorskip("mudata")
    expected = tables(adata)
    subject = adata.obs.pop("subject")
    mdata = mudata.MuData({"other": ad.AnnData(np.ones((3, 1))), "rna": adata})
    mdata.obs["subject"] = subject
    assert_same(tables(mdata, mod="rna"), expected)


def test_changing_a_table_leaves_the_result(adata, fitted):
    expected = {name: table.copy() for name, table in tables(fitted).items()}
    for table in tables(adata).values():
        for name in table.select_dtypes("float"):
            table.loc[:, name] = -1.0
    assert_same(tables(adata), expected)


def test_subjects(adata):
    adata.obs["age"] = adata.obs["subject"].map({"s0": 30, "s1": 41})
    adata.obs["subgroup"] = "mine"
    adata.obs["one_gap"] = adata.obs["arm"].where(adata.obs_names != "cell99")
    table = scsc.get.subjects(adata)
    assert list(table) == [*SUBJECT_COLUMNS, "arm", "age", "subgroup_obs"]
    assert list(table.index) == sorted(set(adata.obs["subject"]))
    assert list(table["n_cells"]) == [30] * 6
    per_cell = table.loc[adata.obs["subject"]]
    assert list(per_cell["subgroup"]) == list(adata.obs["scsc_subgroup"])
    assert_same(per_cell["age"].to_numpy(), adata.obs["age"].to_numpy())


def test_subjects_of_a_subset(adata):
    subset = adata[(adata.obs["subject"] > "s1") & (adata.obs["truth"] == 0)]
    table = scsc.get.subjects(subset)
    assert table["n_cells"].to_dict() == subset.obs["subject"].value_counts().to_dict()
    assert_same(table["subgroup"], scsc.get.subjects(adata)["subgroup"][table.index])
    full = scsc.get.similarity(adata, "subject")
    assert_same(
        scsc.get.similarity(subset, "subject"), full.loc[list(table.index), list(table.index)]
    )


def test_subjects_follow_their_names_and_order(adata, fitted):
    names = {f"s{n}": 10 - n for n in range(6)}
    adata.obs["subject"] = pd.Categorical(adata.obs["subject"].map(names), [7, 5, 6, 8, 9, 10, 99])
    order, old = ["7", "5", "6", "8", "9", "10"], ["s3", "s5", "s4", "s2", "s1", "s0"]
    assert_same(
        scsc.get.subjects(adata),
        scsc.get.subjects(fitted).loc[old].rename(dict(zip(old, order, strict=True))),
    )
    assert list(scsc.get.similarity(adata, "subject")) == order
    assert list(scsc.get.similarity(adata, "subject", [9, 5.0])) == ["9", "5"]


def test_merged_subjects_need_a_new_fit(adata):
    adata.obs["subject"] = adata.obs["subject"].astype(str).replace("s1", "s0")
    with pytest.raises(ValueError, match=r"'subject'\] no longer matches.*two_level_cluster"):
        scsc.get.subjects(adata)


def test_cell_types(adata):
    adata.obsm["scsc_draws"] = draws = np.tile(adata.obs["scsc_cell_state"].cat.codes, (4, 1)).T
    adata.uns["scsc"]["state_tree"]["draw_linkages"] = np.zeros((0, 1, 4))
    first, second = (np.flatnonzero(adata.obs["scsc_cell_type"] == name) for name in "01")
    draws[first[:30], 0] = draws[second[0], 0]
    table = scsc.get.cell_types(adata)
    assert table[["n_cells", "n_subjects"]].to_numpy().tolist() == [[90, 6], [90, 6]]
    np.testing.assert_allclose(table["stability"], [(3 + 60 / 90) / 4, (3 + 90 / 120) / 4])
    for markers, cell in zip(table["markers"], (first[0], second[0]), strict=True):
        planted = {int(gene.removeprefix("gene")) % 5 for gene in markers.split(", ")}
        assert planted == {adata.obs["truth"].iloc[cell]}
    assert list(scsc.get.cell_types(adata[second[:3]])["n_cells"].items()) == [("1", 3)]


def test_markers_are_exclusive_genes_before_plentiful_ones():
    data = cohort(n_cells=180)
    rates = np.repeat([[0.1, 20, 50], [1.2, 50, 50]], [5, 5, 20], axis=1)
    data.X = np.random.default_rng(0).poisson(rates[data.obs["truth"]])
    fit(data, cell_type_key="truth", size_factors=None, n_chains=1)
    markers = scsc.get.cell_types(data).loc["1", "markers"]
    assert set(markers.split(", ")) == {f"gene{number}" for number in range(5)}


@pytest.mark.parametrize("edit", [False, True])
def test_genes_that_were_renamed_go_by_their_new_names(adata, edit):
    types, loadings = scsc.get.cell_types(adata), scsc.get.subject_loadings(adata)
    adata.var["old"], adata.var_names = adata.var_names, adata.var_names.str.upper()
    if edit:
        scsc.tl.annotate(adata, {})
    assert_same(scsc.get.cell_types(adata)["markers"], types["markers"].str.upper())
    assert_same(scsc.get.cell_types(adata, gene_symbols="old"), types)
    assert_same(scsc.get.subject_loadings(adata)["gene"], loadings["gene"].str.upper())


@pytest.mark.parametrize(("by", "column"), [("subject", "subject"), ("subgroup", "scsc_subgroup")])
def test_composition(adata, by, column):
    table = scsc.get.composition(adata, by)
    shares = pd.crosstab(adata.obs[column], adata.obs["scsc_cell_type"], normalize="index")
    seen = [shares.loc[row.group, row.cell_type] for row in table.itertuples()]
    np.testing.assert_allclose(table["proportion"], seen, atol=0.03)
    assert table["proportion"].between(table["lower"], table["upper"]).all()

    group = adata.obs[column].iloc[0]
    part = scsc.get.composition(adata[adata.obs[column] == group], by)
    assert_same(part, table[table["group"] == group].reset_index(drop=True))
    with pytest.raises(ValueError, match="subset lacks"):
        scsc.get.composition(adata[1:], by)


def test_composition_of_wdmp(adata):
    table = scsc.get.composition(adata, key="cells")
    assert set(table["group"]) == set(adata.obs["subject"])
    with pytest.raises(ValueError, match="subset lacks"):
        scsc.get.composition(adata[1:], key="cells")


@pytest.mark.parametrize("key", ["scsc", "cells"])
def test_cell_similarity_follows_subsets(adata, key):
    full = scsc.get.similarity(adata, "cell", key=key)
    if key == "scsc":
        truth = adata.obs["truth"].to_numpy()
        np.testing.assert_allclose(full, truth[:, None] == truth, atol=0.3)
    names = ["cell50", "cell7", "cell3"]
    assert_same(scsc.get.similarity(adata, "cell", names, key=key), full.loc[names, names])
    assert_same(scsc.get.similarity(adata[names], "cell", key=key), full.loc[names, names])
    with pytest.raises(KeyError, match="cell50"):
        scsc.get.similarity(adata[:10], "cell", names, key=key)


def test_gene_similarity_comes_from_the_draws_and_follows_subsets(adata):
    full = scsc.get.similarity(adata, "gene", key="genes")
    pairs = [pair for pair in full.index if pair[1] == "gene2"]
    draws = adata.varm["genes_draws"][2]
    np.testing.assert_allclose(full.loc[pairs, pairs], (draws[:, None] == draws).mean(axis=2), 1e-6)
    assert_same(scsc.get.similarity(adata, "gene", "gene2", key="genes"), full.loc[pairs, pairs])
    assert_same(scsc.get.similarity(adata[:, 1:4], "gene", key="genes"), full.loc[pairs, pairs])


def test_many_cells_give_a_sample_or_a_refusal(adata, monkeypatch):
    monkeypatch.setattr(_similarity, "_SAMPLE_SIZE", 10)
    monkeypatch.setattr(memory, "memory_limit", lambda: 10_000)
    sample = scsc.get.similarity(adata, "cell").index
    assert list(adata.obs.loc[sample, "truth"].value_counts()) == [5, 5]
    with pytest.raises(MemoryError, match=r"180 cells needs .* GB.*fewer names"):
        scsc.get.similarity(adata, "cell", adata.obs_names)


def test_trace_and_diagnostics(adata):
    trace, params = scsc.get.trace(adata), adata.uns["scsc"]["params"]
    assert trace.groupby("chain").size().tolist() == [params["n_draws"]] * params["n_chains"]
    np.testing.assert_allclose(trace[["share[0]", "share[1]"]].mean(), 0.5, atol=0.05)
    table = scsc.get.diagnostics(adata).set_index("quantity")
    assert list(table.index[table["agreement"].isna()]) == list(trace.columns[2:])
    assert table.loc["cell_type", "agreement"] > 0.8


@pytest.mark.parametrize(
    ("getter", "options", "message"),
    [
        (scsc.get.subjects, {"key": "cells"}, "needs a result of scsc.tl.two_level_cluster"),
        (scsc.get.trace, {"key": "wdmp"}, "'scsc', 'cells', 'genes'"),
        (scsc.get.composition, {"by": "subjects"}, "Did you mean 'subject'"),
        (scsc.get.similarity, {"level": "gene"}, "'subject', 'cell'"),
        (scsc.get.similarity, {"level": "subject", "key": "genes"}, "'gene'"),
    ],
)
def test_wrong_requests_list_the_right_ones(adata, getter, options, message):
    with pytest.raises((KeyError, ValueError), match=message):
        getter(adata, **options)
