"""Labels follow the user: no getter disagrees with obs in silence."""

from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import is_valid_linkage

import scsc
from scsc._adata.schema.result import read_two_level
from tests.forms import assert_same, fit, opened, quiet_zarr, snapshot

TYPE, SUBGROUP = "scsc_cell_type", "scsc_subgroup"
LEVELS = ["scsc_lineage", TYPE, "scsc_subtype", "scsc_cell_state"]


def simulated():
    """Four clear types and two clear subgroups, with batches that vary within subjects."""
    rng = np.random.default_rng(0)
    subject, truth = rng.integers(8, size=400), rng.choice(4, 400, p=[0.4, 0.3, 0.2, 0.1])
    gene = np.arange(48) % 6
    log_rate = 3.0 * (gene == truth[:, None]) + 2.0 * np.outer(subject % 2, gene == 4) - 0.5
    obs = {"subject": [f"s{code}" for code in subject], "arm": np.array(["a", "b"])[subject // 4]}
    obs |= {"run": rng.integers(2, size=400), "truth": truth}
    counts = sparse.csr_matrix(rng.poisson(np.exp(log_rate)))
    return ad.AnnData(counts, pd.DataFrame(obs, [f"cell{n}" for n in range(400)]))


@pytest.fixture(scope="module")
def fits():
    found = {
        "cohort": fit(simulated(), batch_key="run", n_chains=3, copy=True),
        "original": fit(simulated(), model="original", cell_type_key="truth", copy=True),
    }
    for adata in found.values():
        scsc.tl.differential_expression(adata, "arm")
    assert found["cohort"].obs[[TYPE, SUBGROUP]].nunique().tolist() == [4, 2]
    return found


@pytest.fixture
def adata(fits):
    return fits["cohort"].copy()


def in_use(column):
    return list(column.astype("category").cat.remove_unused_categories().cat.categories)


def assert_getters_agree(adata):
    obs = adata.obs
    types, subgroups = in_use(obs[TYPE]), in_use(obs[SUBGROUP])
    table = scsc.get.cell_types(adata)
    assert list(table.index) == types
    assert list(table["n_cells"]) == list(obs[TYPE].value_counts()[types])
    assert table["stability"].between(0, 1).all()
    subjects = scsc.get.subjects(adata)
    assert list(subjects["subgroup"][obs["subject"]]) == list(obs[SUBGROUP])
    assert list(subjects["subgroup"].cat.categories) == subgroups

    table = scsc.get.composition(adata, "subject")
    assert list(table["cell_type"].unique()) == types
    shares = pd.crosstab(obs["subject"], obs[TYPE], normalize="index")
    seen = [shares.loc[row.group, row.cell_type] for row in table.itertuples()]
    np.testing.assert_allclose(table["proportion"], seen, atol=0.06)
    assert list(scsc.get.composition(adata)["group"].unique()) == subgroups
    assert set(scsc.get.differential_expression(adata, "arm")["cell_type"]) == {"all", *types}
    assert list(scsc.get.differential_composition(adata, "arm")["cell_type"]) == types
    for groupby, names in {"cell_type": [*types, "rest"], "subgroup": subgroups}.items():
        table = scsc.get.differential_expression(adata, groupby)
        assert {*table["group"], *table["reference"], "rest"} == {*names, "rest"}
    traced = [name for name in scsc.get.trace(adata) if name.startswith("mu[")]
    assert {name.split(",", 1)[1][:-1] for name in traced} <= set(types)

    if "scsc_lineage" in obs:
        named = set(scsc.get.subject_loadings(adata)["cell_type"])
        assert all(any(name in text for name in [*types, "all"]) for text in named), named

    sums = scsc.get.pseudobulk(adata)
    for name in types:
        counted = np.ravel(sums.X[(sums.obs["cell_type"] == name).to_numpy()].sum(axis=0))
        assert_same(counted, np.ravel(adata.X[(obs[TYPE] == name).to_numpy()].sum(axis=0)))


def assert_stored_slots_agree(adata):
    obs, types = adata.obs, list(adata.obs[TYPE].cat.categories)
    assert list(adata.uns["scsc"]["cell_types"]) == types
    assert list(adata.uns["scsc_markers"]["names"].dtype.names) == types
    assert adata.varm["scsc_cell_type_effects"].shape[1] == len(types)
    probabilities = adata.obsm["scsc_probabilities"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    own = probabilities[np.arange(len(obs)), obs[TYPE].cat.codes]
    assert_same(own, obs["scsc_confidence"].to_numpy())
    assert own.mean() > 0.8
    levels = [name for name in LEVELS if name in obs]
    for coarse, fine in pairwise(levels):
        assert obs.groupby(fine, observed=True)[coarse].nunique().max() == 1
    assert is_valid_linkage(adata.uns["scsc"]["state_tree"]["linkage"])


def random_edit(adata, rng, step):
    """Edit by hand or by annotate. Returns the types and subgroups that the user then expects."""
    obs, kind = adata.obs, rng.integers(7)
    name = rng.choice([TYPE, TYPE, SUBGROUP])
    categories = list(obs[name].cat.categories)
    if kind == 0:
        obs[name] = obs[name].cat.rename_categories(rng.permutation([f"n{step}", *categories[1:]]))
    elif kind == 1:
        obs[name] = obs[name].cat.reorder_categories(rng.permutation(categories))
    elif kind == 2:
        rows = obs["subject"] == "s1" if name == SUBGROUP else rng.random(len(obs)) < 0.05
        obs.loc[rows, name] = rng.choice(categories)
    expected = obs[[TYPE, SUBGROUP]].astype(str)
    if kind in (3, 4):
        level = rng.choice([name for name in [*LEVELS, SUBGROUP] if name in obs])
        target = SUBGROUP if level == SUBGROUP else TYPE
        names = [f"m{step}", *obs[target].cat.categories]
        mapping = {old: rng.choice(names) for old in rng.choice(obs[level].cat.categories, 2)}
        expected[target] = obs[level].astype(str).map(mapping).fillna(expected[target])
        scsc.tl.annotate(adata, mapping, level=level.removeprefix("scsc_"))
    elif kind > 4:
        labels = rng.choice([f"c{step}", obs[TYPE].iloc[0]], len(obs))
        obs["mine"] = pd.Series(labels, obs.index).where(obs["truth"] == rng.integers(4))
        expected[TYPE] = obs["mine"].fillna(expected[TYPE])
        scsc.tl.annotate(adata, "mine")
    if kind > 2:
        assert_stored_slots_agree(adata)
    return kind, expected


@pytest.mark.parametrize(
    ("model", "seed"),
    [
        ("cohort", 0),
        *(pytest.param(*run, marks=pytest.mark.slow) for run in [("cohort", 1), ("original", 2)]),
    ],
)
def test_random_edits(fits, model, seed, tmp_path):
    adata, rng = fits[model].copy(), np.random.default_rng(seed)
    for step in range(7 if seed == 0 else 16):
        kind, expected = random_edit(adata, rng, step)
        if step % 6 == 5:
            adata.write_h5ad(tmp_path / "edited.h5ad")
            adata = ad.read_h5ad(tmp_path / "edited.h5ad")
        try:
            assert_getters_agree(adata)
        except ValueError as error:
            assert kind == 2 and "annotate" in str(error)
            scsc.tl.annotate(adata, {})
            assert_getters_agree(adata)
        assert_same(adata.obs[[TYPE, SUBGROUP]].astype(str), expected)


@pytest.mark.parametrize("model", ["cohort", "original"])
def test_new_names_and_order_change_no_number(fits, model):
    adata = fits[model].copy()
    names = {"0": "T/NK", "1": "0", "2": "é", "3": "B"}
    adata.obs[TYPE] = adata.obs[TYPE].cat.rename_categories(names)
    adata.obs[TYPE] = adata.obs[TYPE].cat.reorder_categories(["B", "0", "T/NK", "é"])
    before = scsc.get.cell_types(fits[model]).rename(names).loc[["B", "0", "T/NK", "é"]]
    assert_same(scsc.get.cell_types(adata), before)
    gene = read_two_level(adata, None, "scsc").posterior.traces.genes[0]
    old_trace = scsc.get.trace(fits[model])[f"mu[{gene},1]"]
    np.testing.assert_allclose(scsc.get.trace(adata)[f"mu[{gene},0]"], old_trace)
    scsc.tl.annotate(adata, {})
    assert_same(scsc.get.cell_types(adata), before)
    for slot, name in ((adata.obsm, "probabilities"), (adata.varm, "cell_type_effects")):
        old = {**fits[model].obsm, **fits[model].varm}[f"scsc_{name}"]
        np.testing.assert_allclose(slot[f"scsc_{name}"], old[:, [3, 1, 0, 2]], atol=1e-5)


def test_a_mapping_needs_no_counts_and_keeps_colours(adata):
    adata.X, adata.uns[f"{TYPE}_colors"] = None, ["red", "green", "blue", "black"]
    scsc.tl.annotate(adata, {0: "T", 2: "T", 3: "B"})
    assert list(adata.obs[TYPE].cat.categories) == ["T", "1", "B"]
    assert adata.uns[f"{TYPE}_colors"] == ["red", "green", "black"]
    adata.obs["mine"] = adata.obs[TYPE].map({"T": "x", "1": "x"})
    scsc.tl.annotate(adata, "mine")
    assert list(adata.obs[TYPE].cat.categories) == ["x", "B"]


def test_a_split_shows_its_own_markers_and_effects(adata):
    high = np.ravel(adata.X[:, 5].toarray()) > 0
    adata.obs["mine"] = pd.Series("high", adata.obs_names[high & (adata.obs[TYPE] == "0")])
    adata.layers["umis"], adata.X = adata.X, adata.X.log1p()
    with pytest.raises(ValueError, match="layer='umis'"):
        scsc.tl.annotate(adata, "mine")
    scsc.tl.annotate(adata, "mine", layer="umis")
    high, rest = adata.varm["scsc_cell_type_effects"][5, :2]
    assert high - rest > 1
    sums = read_two_level(adata, None, "scsc").type_sums
    totals = np.ravel(adata.layers["umis"].sum(axis=1))
    expected = np.bincount(adata.obs[TYPE].cat.codes, totals / np.median(totals))
    np.testing.assert_allclose(np.bincount(sums.label, sums.size), expected)
    assert not any(name.endswith(",high]") for name in scsc.get.trace(adata))
    scsc.tl.merge_states(adata, 1)
    assert adata.obs[TYPE].nunique() == 4


def test_subsets_can_be_named_and_split(adata):
    order = np.random.default_rng(0).permutation(np.flatnonzero(adata.obs[TYPE] != "1"))
    subset = adata[order[:200]].copy()
    subset.obs["mine"] = pd.Series("few", subset.obs_names[:30])
    scsc.tl.annotate(subset, {"0": "T", "1": "gone"})
    scsc.tl.annotate(subset, "mine")
    assert list(scsc.get.cell_types(subset).index) == ["few", "T", "2", "3"]
    result, whole = (read_two_level(each, None, "scsc") for each in (subset, adata))
    assert list(result.cell_types.names) == ["few", "T", "gone", "2", "3"]
    assert result.cells_by_type[:, 0].sum() == 30
    assert_same(result.sums.counts.sum(axis=0), whole.sums.counts.sum(axis=0))


@quiet_zarr
@pytest.mark.parametrize("store", ["backed", pytest.param("lazy_zarr", marks=pytest.mark.slow)])
def test_files_can_be_split(adata, store, tmp_path):
    adata.obs["mine"] = np.where(np.arange(400) < 50, "x", "y")
    with opened(adata.copy(), store, tmp_path) as loaded:
        for each in (loaded, adata):
            scsc.tl.annotate(each, "mine")
        assert_same(scsc.get.cell_types(loaded), scsc.get.cell_types(adata))


@pytest.mark.parametrize("column", [*LEVELS, SUBGROUP])
def test_other_edits_are_refused_with_a_cure_that_works(adata, column):
    adata.obs.loc[adata.obs["subject"] == "s1", column] = np.nan
    with pytest.raises(ValueError, match=f"{column}.*scsc.tl.annotate"):
        read_two_level(adata, None, "scsc").labels(column.removeprefix("scsc_"))
    scsc.tl.annotate(adata, {})
    assert adata.obs[column].notna().all()


def fewer_genes(adata):
    return adata[:, 1:].copy()


def other_counts(adata):
    adata.X = adata.X * 2
    return adata


@pytest.mark.parametrize(
    ("labels", "options", "change", "message"),
    [
        ({"9": "T"}, {}, None, "'9' is not in obs.*Available"),
        ({"0": "NA"}, {}, None, "missing label"),
        ({"0": ["T", "B"]}, {}, None, "one name"),
        (["T", "B"], {}, None, "must map"),
        ("runs", {}, None, "Did you mean 'run'"),
        ("scsc_confidence", {"level": "lineage"}, None, "no effect"),
        ("barcode", {}, None, "too many"),
        ({}, {"level": "type"}, None, "level must be"),
        ("run", {"level": "subgroup"}, None, "whole subjects"),
        ("run", {}, fewer_genes, "lacks 1"),
        ("run", {}, other_counts, "differ"),
    ],
)
def test_bad_requests_change_nothing(adata, labels, options, change, message):
    adata.obs["barcode"] = adata.obs_names
    adata = change(adata) if change else adata
    before = snapshot(adata)
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        scsc.tl.annotate(adata, labels, **options)
    assert_same(snapshot(adata), before)


def test_an_ingested_result_with_empty_types_can_be_edited(adata):
    new = simulated()[adata.obs[TYPE] != "1"].copy()
    scsc.tl.ingest(new, adata, "subject", batch_key="run", progress=False)
    categories = list(new.obs[TYPE].cat.categories)
    new.obs[TYPE] = new.obs[TYPE].cat.rename_categories({"1": "empty", "0": "T"})
    new.obs["mine"] = pd.Series("few", new.obs_names[:30])
    scsc.tl.annotate(new, "mine")
    assert list(new.obs[TYPE].cat.categories) == ["few", "T", "empty", *categories[2:]]
    assert list(scsc.get.cell_types(new).index) == in_use(new.obs[TYPE])
    assert_stored_slots_agree(new)


@pytest.mark.parametrize("numbered", [False, True])
def test_a_series_names_the_cells_or_the_types_of_its_index(adata, numbered):
    if numbered:
        adata.obs_names = [str(row) for row in range(adata.n_obs)]
    some = adata.obs_names[adata.obs[TYPE] == "1"][::-1]
    scsc.tl.annotate(adata, pd.Series("B", [*some, "another object's cell"]))
    scsc.tl.annotate(adata, pd.Series({"0": "T"}))
    assert set(adata.obs_names[adata.obs[TYPE] == "B"]) == set(some)
    assert set(adata.obs[TYPE]) == {"T", "B", "2", "3"}
    assert adata.obs[TYPE].value_counts().idxmax() == "T"
