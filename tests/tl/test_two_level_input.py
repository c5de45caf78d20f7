"""Whatever AnnData a user brings, through the public call."""

import _thread
import itertools
from functools import partial

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import scsc
from scsc._adata import memory
from scsc._mcmc.chains import Chain, Runner
from tests import forms
from tests.forms import (
    FORMS,
    MATRICES,
    assert_same,
    cohort,
    in_form,
    quiet_duplicates,
    quiet_zarr,
    snapshot,
    stored,
    with_counts,
)

fit = partial(forms.fit, n_chains=2)
pytestmark = pytest.mark.filterwarnings("ignore:.*subgroup:UserWarning")  # Cautions of tiny fits.
QUICK_FORMS = ("untidy csc", "backed view", "dask csr")


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


both_models = pytest.mark.parametrize("model", ["cohort", slow("original")])


@pytest.fixture(scope="module")
def reference():
    return fit(cohort(), copy=True)


def numbers(adata):
    """The parts of a result that hold no name of a cell, gene or subject."""
    result = stored(adata)
    columns = {name: np.asarray(column) for name, column in (result["obs"] | result["var"]).items()}
    return [columns, result["obsm"], result["varm"], scsc.get.trace(adata).to_numpy()]


def assert_same_numbers(first, second):
    assert_same(dict(enumerate(numbers(first))), dict(enumerate(numbers(second))))


def assert_finite(adata):
    result = stored(adata)
    modelled = ~np.isnan(result["varm"]["state_effects"][:, 0])
    assert modelled.any()
    assert result["obs"]["confidence"].between(0, 1).all()
    np.testing.assert_allclose(result["obsm"]["probabilities"].sum(axis=1), 1, atol=1e-4)
    assert np.isfinite(result["varm"]["cell_type_effects"][modelled]).all()
    for column in result["var"].values():
        assert np.isfinite(column[modelled]).all()
    assert np.isfinite(scsc.get.trace(adata)).all(axis=None)
    assert np.isfinite(scsc.get.composition(adata).select_dtypes("number")).all(axis=None)
    assert scsc.get.subjects(adata)["confidence"].between(0, 1).all()


def test_the_reference_fit_finds_the_types(reference):
    assert len(reference.obs[["truth", "scsc_cell_type"]].drop_duplicates()) == 2
    assert reference.obs["scsc_cell_type"].nunique() == 2


@quiet_zarr
@pytest.mark.parametrize("form", [form if form in QUICK_FORMS else slow(form) for form in FORMS])
def test_every_form_of_the_counts_gives_the_same_result(form, reference, tmp_path):
    with in_form(cohort(), form, tmp_path) as adata:
        fit(adata)
        assert_same(stored(adata), stored(reference))


@pytest.mark.parametrize(
    "respell",
    [
        lambda ids: 9 - ids.str[1].astype(int),
        lambda ids: ids.astype("string"),
        lambda ids: pd.Categorical(ids, ["unused", *sorted(set(ids), reverse=True)]),
        lambda ids: "Zoë / visit " + ids,
    ],
    ids=["integers", "nullable strings", "unused categories", "slash, space, accent"],
)
def test_the_spelling_of_ids_does_not_matter(respell, reference, tmp_path):
    adata = cohort()
    adata.obs["subject"] = respell(adata.obs["subject"])
    fit(adata)
    assert_same_numbers(adata, reference)
    with ad.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "fit.h5ad")
    table = scsc.get.subjects(ad.read_h5ad(tmp_path / "fit.h5ad"))
    assert list(table.index) == [str(name) for name in adata.obs["subject"].sort_values().unique()]


@quiet_duplicates
def test_names_may_repeat(reference, tmp_path):
    adata = cohort()
    adata.obs_names, adata.var_names = ["a", "b"] * 48, ["x/1", "y", "z"] * 10
    fit(adata)
    assert_same_numbers(adata, reference)
    adata.write_h5ad(tmp_path / "fit.h5ad")
    assert scsc.get.similarity(ad.read_h5ad(tmp_path / "fit.h5ad"), "cell", ["a"]).shape == (48, 48)


def zero_genes(adata):
    adata.X[:, :4] = 0


def empty_cells(adata):
    adata.X[:5] = 0


def cells_without_chosen_genes(adata):
    adata.var["highly_variable"] = np.arange(adata.n_vars) < 15
    adata.X[:5, :15] = 0


def empty_subject(adata):
    adata.X[(adata.obs["subject"] == "s0").to_numpy()] = 0


def one_subject(adata):
    adata.obs["subject"] = "only"


def subject_with_one_cell(adata):
    adata.obs.loc["cell3", "subject"] = "lonely"


def huge_counts(adata):
    adata.X[:, :10] = adata.X[:, :10] * 10**6 // adata.X[:, :10].max()
    adata.X[0, 20] = 10**6


def one_gene(adata):
    adata.var["highly_variable"] = np.arange(adata.n_vars) == 0


def identical_cells(adata):
    adata.X[:] = 3


@both_models
@pytest.mark.parametrize(
    "change",
    [
        zero_genes,
        empty_cells,
        cells_without_chosen_genes,
        empty_subject,
        one_subject,
        subject_with_one_cell,
        huge_counts,
        one_gene,
        identical_cells,
    ],
)
def test_odd_but_valid_input_stays_finite(change, model):
    adata = cohort()
    change(adata)
    fit(adata, model=model)
    assert_finite(adata)


@pytest.mark.slow
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    arrays(
        np.int64,
        st.tuples(st.integers(4, 20), st.integers(1, 8)),
        elements=st.sampled_from([0, 0, 0, 1, 2, 7, 300, 10**6]),
    ),
    st.integers(1, 3),
    st.sampled_from(list(MATRICES)),
    st.sampled_from(["cohort", "original"]),
)
def test_any_small_matrix_is_finite_and_the_same_in_any_form(counts, n_subjects, form, model):
    counts[0, 0] += 1
    dense = ad.AnnData(counts)
    dense.obs["subject"] = np.arange(len(counts)) % n_subjects
    other = with_counts(dense, MATRICES[form](counts))
    for adata in (dense, other):
        fit(adata, model=model)
    assert_finite(dense)
    assert_same(stored(other), stored(dense))


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(Runner, "run", lambda *_: pytest.fail("Sampling has started."))


def assert_refused(adata, message, **options):
    before = snapshot(adata)
    with pytest.raises((ValueError, KeyError, TypeError, MemoryError), match=message):
        fit(adata, **options)
    assert_same(snapshot(adata), before)


@pytest.mark.usefixtures("no_sampling")
@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (np.log1p, "log-normalised"),
        (lambda counts: (counts - counts.mean(axis=0)) / counts.std(axis=0), "scaled"),
        (np.negative, "negative"),
        (lambda counts: np.where(counts == 3, np.nan, counts), "NaN"),
        (lambda counts: np.where(counts == 3, np.inf, counts), "infinite"),
        (lambda counts: counts * 0.97, "ambient.*rint"),
    ],
)
def test_values_that_are_not_counts(transform, message):
    adata = cohort()
    adata.layers["umis"], adata.X = adata.X, transform(adata.X)
    assert_refused(adata, f"{message}.*layer='umis'")


@pytest.mark.usefixtures("no_sampling")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[
            ({name: "subjekt"}, "'subjekt' is not in obs.*'truth', 'arm'")
            for name in ("subject_key", "batch_key", "cell_type_key", "size_factors", "init")
        ],
        *[({name: "gaps"}, "'gaps'.*NaN") for name in ("subject_key", "batch_key")],
        ({"batch_key": ["arm", "gaps"]}, "'gaps'.*NaN"),
        ({"subject_key": "barcode"}, "every cell"),
        ({"size_factors": "truth"}, "positive"),
        ({"size_factors": np.ones(96)}, "size_factors"),
        ({"layer": "counts"}, "'counts' is not in layers"),
        ({"mod": "rna"}, "MuData"),
        ({"mask_var": "hvg"}, "'hvg' is not in var"),
        ({"mask_var": ["gene1", "gene2"]}, "isin"),
        ({"mask_var": np.zeros(30, bool)}, "no gene"),
        ({"max_states": 10**12}, "max_states"),
        ({"max_subgroups": 0}, "max_subgroups"),
        ({"batch_key": "depth"}, "continuous covariate"),
        ({"model": "original", "batch_key": "arm"}, "has no batches"),
        ({"model": "original", "n_subgroups": 2}, "n_subgroups"),
        ({"model": "original", "resolution": 2}, "resolution has no effect"),
        ({"cell_type_key": "truth", "resolution": 2}, "resolution has no effect"),
        ({"cell_type_key": "truth", "max_states": 9}, "max_states has no effect"),
        ({"cell_type_key": "truth", "init": "arm"}, "init has no effect"),
        ({"mask_var": np.arange(30) < 9, "n_top_genes": 5}, "n_top_genes has no effect"),
        *[
            (options | {"priors": scsc.TwoLevelPriors(**priors)}, message)
            for priors, options, message in [
                ({"dropout_level_variance": None}, {}, "dropout_level_variance.*'original'"),
                ({"subgroup_gap": 1.234}, {"model": "original"}, "subgroup_gap.*'cohort'"),
                ({"batch_variance": 2}, {}, "batch_variance.*batch_key"),
                ({"marker_share": 0.1}, {}, "marker_share.*select_genes"),
                ({"composition_concentration": 1, "composition_concentration_rate": 1}, {}, "rate"),
            ]
        ],
        *[
            ({name: value}, name)
            for name, values in {
                "n_top_genes": [0, 2.5],
                "model": ["best"],
                "select_genes": ["yes"],
                "resolution": [0, -1, np.nan, "high"],
                "max_states": [0],
                "n_subgroups": [0, 7, 1.5],
                "use_raw": ["yes"],
                "priors": [{}],
                "init": [3],
                "n_chains": [0, True],
                "n_warmup": [-1],
                "n_draws": [0],
                "rng": [-1, "seed"],
                "n_jobs": [0],
                "executor": ["dask"],
                "key_added": ["a/b", ""],
            }.items()
            for value in values
        ],
    ],
    ids=str,
)
def test_nonsense_arguments(options, message):
    adata = cohort()
    adata.obs["gaps"] = adata.obs["subject"].where(adata.obs_names != "cell9")
    adata.obs["barcode"], adata.obs["depth"] = adata.obs_names, np.linspace(1, 2, 96)
    assert_refused(adata, message, **options)


def test_priors_refuse_nonsense():
    with pytest.raises(ValueError, match="variance_scale must be a positive number"):
        scsc.TwoLevelPriors(variance_scale=0)


@pytest.mark.usefixtures("no_sampling")
@pytest.mark.slow
def test_the_memory_guard_counts_the_masked_genes(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**8)
    adata = cohort(n_genes=3000)
    assert_refused(
        adata,
        "3,000 genes",
        model="original",
        max_states=9,
        n_chains=2,
        mask_var=np.ones(3000, bool),
    )
    with pytest.raises(pytest.fail.Exception, match="Sampling has started"):
        fit(adata, model="original", max_states=30, mask_var=np.arange(3000) < 20)


def test_counts_in_raw(reference):
    adata = cohort()
    adata.raw = adata.copy()
    adata = adata[:, 25:4:-1].copy()
    adata.X = np.log1p(adata.X)
    fit(adata, use_raw=True)
    assert_same(stored(adata)["obs"], stored(reference)["obs"])
    name = "scsc_cell_type_effects"
    np.testing.assert_allclose(adata.varm[name], reference.varm[name][25:4:-1])
    adata.obs["half"] = np.arange(96) < 48
    scsc.tl.annotate(adata, "half")
    assert list(scsc.get.cell_types(adata)["n_cells"]) == [48, 48]


@pytest.mark.usefixtures("no_sampling")
def test_objects_with_nothing_to_cluster():
    assert_refused(cohort()[:0], "at least 2 cells")
    assert_refused(cohort()[:, :0], "1 gene")
    assert_refused(with_counts(cohort(), np.zeros((96, 30))), "zero for all")


@pytest.mark.parametrize("when", [0, 0.5, 1])
def test_ctrl_c_while_sampling_keeps_the_earlier_result(when, reference, monkeypatch):
    ticks, sweeps = [], itertools.count()
    monkeypatch.setattr(Chain, "tick", lambda chain: ticks.append(chain))
    fit(cohort(), rng=1)
    sweep = int(when * (len(ticks) - 1))

    def tick(chain):
        if next(sweeps) == sweep:
            _thread.interrupt_main()
            chain.stop.wait(30)
        chain._check()

    monkeypatch.setattr(Chain, "tick", tick)
    adata = reference.copy()
    with pytest.raises(KeyboardInterrupt):
        fit(adata, rng=1)
    assert_same(snapshot(adata), snapshot(reference))


def test_counts_are_not_modified_and_a_copy_leaves_the_rest():
    adata = with_counts(cohort(), MATRICES["untidy csr"](cohort().X))
    before = snapshot(adata)
    assert "scsc" in fit(adata, copy=True).uns
    assert_same(snapshot(adata), before)
    assert fit(adata) is None
    assert_same(adata.X, before["X"])


@pytest.mark.parametrize("form", ["backed csr_matrix", "backed view"])
def test_a_copy_of_a_backed_object(form, reference, tmp_path):
    with in_form(cohort(), form, tmp_path) as adata:
        assert_same(stored(fit(adata, copy=True)), stored(reference))
        assert "scsc" not in adata.uns


@pytest.mark.slow
def test_a_second_run_replaces_the_first_and_keys_coexist(reference):
    adata = cohort()
    fit(adata, model="original", select_genes=True, rng=1)
    scsc.tl.differential_expression(adata, "arm")
    adata.uns["scsc_cell_type_colors"] = ["red", "blue"]
    fit(adata)
    adata.obs, adata.var = adata.obs[reference.obs.columns], adata.var[sorted(adata.var)]
    assert_same(
        snapshot(adata), snapshot(reference) | {"var": reference.var[sorted(reference.var)]}
    )
    fit(adata, model="original", key_added="other")
    assert_same(stored(adata), stored(reference))


@pytest.mark.slow
def test_mudata_of_rna_and_protein(real_data, tmp_path):
    mudata = pytest.importorskip("mudata")
    rna = ad.read_h5ad(real_data("liu_covid.h5ad"))[::60, :100].copy()
    protein = ad.AnnData(np.asarray(rna.obsm.pop("protein_counts")), rna.obs[[]])[::-2].copy()
    protein.var_names = "antibody" + protein.var_names
    mdata = mudata.MuData({"rna": with_counts(rna, rna.X), "protein": protein})
    for name in ("subject", "batch"):
        mdata.obs[name] = mdata["rna"].obs.pop(name)
    global_columns = list(mdata.obs)
    for mod, alone in {"rna": rna, "protein": protein.copy()}.items():
        alone.obs[["subject", "batch"]] = rna.obs[["subject", "batch"]]
        fit(alone, batch_key="batch")
        fit(mdata, batch_key="batch", mod=mod)
        assert_same(stored(mdata[mod]), stored(alone))
    assert list(mdata.obs) == global_columns
    with ad.settings.override(allow_write_nullable_strings=True):
        mdata.write_h5mu(tmp_path / "fit.h5mu")
    table = scsc.get.subjects(mudata.read_h5mu(tmp_path / "fit.h5mu"), mod="rna")
    assert_same(table[["subgroup", "condition"]], scsc.get.subjects(rna)[["subgroup", "condition"]])
