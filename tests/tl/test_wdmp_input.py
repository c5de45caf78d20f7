import _thread
import threading

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import scsc
from scsc._mcmc.chains import Chain, Runner
from tests import forms
from tests.forms import assert_same, cohort, snapshot

# The chains are short, and the values are counts.
pytestmark = pytest.mark.filterwarnings("ignore::scsc.ConvergenceWarning", "ignore:.*few distinct")
GENES = ["gene5", "gene0", "gene1"]
SHORT = {"n_warmup": 16, "n_draws": 3, "progress": False, "n_jobs": 1}


def fit(data, group_key="subject", **options):
    chosen = {} if {"use_rep", "features"} & set(options) else {"features": GENES}
    return scsc.tl.wdmp(data, group_key, **SHORT | chosen | options)


def numbers(adata, key="wdmp"):
    return [adata.uns[key]["trace"]["values"].tolist(), adata.obsm[f"{key}_draws"].tolist()]


@pytest.fixture(scope="module")
def expected():
    return numbers(fit(cohort(), copy=True))


@pytest.mark.slow
@forms.quiet_zarr
@pytest.mark.parametrize("form", forms.FORMS)
def test_the_form_of_the_matrix_does_not_matter(form, expected, tmp_path):
    with forms.in_form(cohort(), form, tmp_path) as adata:
        fit(adata)
        assert numbers(adata) == expected


@pytest.mark.parametrize("form", ["dense", "untidy csr", "untidy csc"])
def test_the_matrix_is_not_modified(form):
    adata = forms.with_counts(cohort(), forms.MATRICES[form](cohort().X))
    before = adata.X.copy()
    fit(adata)
    assert_same(adata.X, before)


@pytest.mark.parametrize(
    "recode",
    [
        lambda ids: 9 - ids.str[1].astype(int),
        lambda ids: pd.Categorical(ids, ["unused", *sorted(set(ids), reverse=True)]),
        lambda ids: "é $a/b " + ids,
    ],
)
def test_the_spelling_of_ids_does_not_matter(recode, expected, tmp_path):
    adata = cohort()
    adata.obs["subject"] = recode(adata.obs["subject"])
    fit(adata)
    with forms.opened(adata, "h5ad", tmp_path) as loaded:
        assert numbers(loaded) == expected


@forms.quiet_duplicates
def test_duplicate_names_do_not_matter(expected):
    adata = cohort()[:, [5, 0, 1, 2, 3]].copy()
    adata.obs_names, adata.var_names = ["cell"] * adata.n_obs, ["a", "a", "b", "c", "c"]
    assert numbers(fit(adata, features=["a", "b"], copy=True)) == expected


def test_genes_layers_and_obs_columns_are_read_alike(expected):
    adata = cohort()
    adata.layers["kept"], adata.X = adata.X, 0 * adata.X
    adata.obs["column"] = pd.array(adata.layers["kept"][:, 0], "Int64")
    assert (
        numbers(fit(adata, features=["gene5", "column", "gene1"], layer="kept", copy=True))
        == expected
    )


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_matrix, pd.DataFrame])
def test_embeddings_are_read_alike(wrap):
    adata = cohort()
    values = wrap(adata.X)
    adata.obsm["X_pca"] = values.set_axis(adata.obs_names) if wrap is pd.DataFrame else values
    fit(adata, use_rep=None, n_pcs=4)
    assert numbers(adata) == numbers(fit(cohort()[:, :4], use_rep="X", copy=True))


def test_the_pca_of_scanpys_second_preset_is_found():
    adata = cohort()
    adata.obsm["pca"] = adata.X[:, :2]
    assert fit(adata, use_rep=None, copy=True).uns["wdmp"]["params"]["use_rep"] == "pca"


def test_psi_is_aligned_whatever_the_type_of_its_labels():
    adata = cohort()
    adata.obs["subject"] = adata.obs["subject"].str[1].astype(int)
    labels = np.arange(6.0)
    fit(adata, psi=pd.DataFrame(0.5 * np.eye(6)[::-1] + 0.5, labels[::-1], labels))
    assert scsc.get.psi(adata).loc["0", "1"] == 0.5


def test_constant_genes_are_left_out(expected):
    adata = cohort()
    adata.X[:, 9] = 0
    fit(adata, features=[*GENES, "gene9"])
    assert numbers(adata) == expected
    assert list(adata.uns["wdmp"]["features"]) == GENES


def test_mudata_finds_global_columns_and_writes_to_the_modality(expected):
    mudata = pytest.importorskip("mudata")
    rna, protein = cohort(), cohort(n_genes=3)
    protein.var_names = ["p0", "p1", "p2"]
    obs, rna.obs, protein.obs = rna.obs, rna.obs[[]], rna.obs[[]]
    data = mudata.MuData({"protein": protein, "rna": rna})
    data.obs[["subject", "arm"]] = obs[["subject", "arm"]]
    fit(data, mod="rna")
    assert numbers(data["rna"]) == expected
    assert "wdmp" not in data.uns
    assert "wdmp" not in data["protein"].uns
    copied = fit(data, mod="protein", features="p0", psi_key="arm", covariates="arm", copy=True)
    assert scsc.get.density(copied, [0.0], mod="protein").shape == (1, 6)
    assert "wdmp" not in data["protein"].uns


@pytest.mark.parametrize("cluster", ["obs", "genes"])
@pytest.mark.parametrize("n_cells", [1, 2, 40])
@pytest.mark.parametrize("grouping", ["one group", "groups of one"])
def test_the_smallest_groups_work(grouping, n_cells, cluster):
    adata = cohort()[:n_cells].copy()
    adata.obs["subject"] = np.arange(n_cells) * (grouping == "groups of one")
    fit(adata, cluster=cluster)
    assert np.isfinite(adata.uns["wdmp"]["trace"]["values"]).all()
    np.testing.assert_allclose(adata.uns["wdmp"]["weights"].sum(axis=2), 1, 1e-5)


@pytest.mark.slow
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    values=arrays(
        float, st.tuples(st.integers(1, 60), st.integers(1, 3)), elements=st.floats(-1e6, 1e6)
    ),
    n_groups=st.integers(1, 7),
    psi=st.sampled_from([0, 1e-9, 0.9999, 1, "learn"]),
    alpha=st.sampled_from([0.02, 1, 300]),
    cluster=st.sampled_from(["obs", "genes"]),
)
def test_any_finite_numbers_give_finite_results(values, n_groups, psi, alpha, cluster):
    adata = ad.AnnData(values)
    adata.obs["subject"] = np.arange(len(values)) % n_groups
    fit(adata, features=adata.var_names, psi=psi, alpha=alpha, cluster=cluster, init="kmeans")
    stored = adata.uns["wdmp"]
    assert np.isfinite(stored["trace"]["values"]).all()
    assert np.isfinite(stored["cluster_means"]).all()
    np.testing.assert_allclose(stored["weights"].sum(axis=2), 1, 1e-5)


NAMES = [f"s{code}" for code in range(6)]
GENERAL = 0.5 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
BAD = [
    ({"psi": np.eye(5)}, r"wrong size.*\(5, 5\).*6 groups"),
    (
        {"psi": pd.DataFrame(np.eye(6), [*NAMES[:5], "s9"], NAMES)},
        r"unknown \['s9'\].*missing \['s5'\]",
    ),
    ({"psi": pd.DataFrame(np.eye(6), NAMES)}, "columns of psi must bear the names"),
    ({"psi": np.triu(GENERAL)}, "not symmetric"),
    ({"psi": 1.5 * np.eye(6) - 0.5}, "not positive semidefinite"),
    ({"psi": 1 - np.eye(6)}, "positive diagonal"),
    ({"psi": np.full((6, 6), np.nan)}, "psi holds NaN"),
    ({"psi": [["a"]]}, "matrix of numbers"),
    ({"psi": GENERAL, "alpha": 0.7}, r"alpha=0.7 is not allowed.*2 \* alpha"),
    ({"psi": GENERAL, "psi_key": "arm"}, "not both"),
    *(({"psi": psi}, "number from 0 to 1") for psi in (-0.1, 1.1, np.nan, "auto", True, None)),
    ({"psi_key": "truth"}, "psi_key='truth' varies within"),
    ({"psi_key": "gaps"}, "missing"),
    ({"alpha": 0.001}, "alpha must be at least 0.02"),
    ({"alpha": -1}, "alpha must be positive"),
    ({"group_key": "subjet"}, "Did you mean 'subject'"),
    ({"group_key": "gaps"}, r"missing \(NaN\) for 1 of"),
    ({"features": ["gaps"]}, r"obs\['gaps'\] holds NaN"),
    ({"features": ["gene29"]}, "X holds NaN or infinite"),
    ({"features": ["gene29"], "cluster": "genes"}, "X holds NaN or infinite"),
    ({"features": ["subject"]}, "not numeric"),
    ({"features": ["gene_0"]}, "neither in var_names nor in obs.*gene0"),
    ({"features": ["arm"], "cluster": "genes"}, "not in var_names"),
    ({"features": ["gene28"]}, "both genes and columns"),
    ({"features": []}, "features must name"),
    ({"features": [0, 1]}, "list of names"),
    ({"features": None, "cluster": "genes"}, "features must name"),
    ({"features": None}, "X_pca.* is absent"),
    ({"features": GENES, "use_rep": "X"}, "not both"),
    ({"features": ["arm"], "layer": "counts"}, "no bearing"),
    ({"use_rep": "X_umap"}, "not in obsm"),
    ({"use_rep": "wide"}, "too many.*n_pcs"),
    ({"use_rep": "wide", "layer": "counts"}, "no bearing"),
    ({"use_rep": "X", "n_pcs": 31}, "only 30 columns"),
    ({"use_rep": "X", "n_pcs": 0}, "n_pcs must be at least 1"),
    ({"layer": "counts"}, "not in layers"),
    ({"covariates": ["subject", "arm"]}, r"'arm' is collinear with \['subject'\]"),
    ({"covariates": ["gene28"]}, "'gene28' is constant"),
    ({"covariates": ["gaps"]}, "'gaps' holds NaN"),
    ({"covariates": ["name"]}, "96 levels"),
    ({"cluster": "cells"}, "cluster must be one of"),
    ({"init": "nowhere"}, "not in obs"),
    ({"init": np.zeros(96)}, "init must be"),
    ({"init": "arm", "cluster": "genes"}, "init must be"),
    ({"priors": {"mean": 0}}, "WdmpPriors"),
    ({"priors": scsc.WdmpPriors(psi_shape1=2), "psi": 0.5}, "psi_shape1 would be ignored"),
    ({"priors": scsc.WdmpPriors(coefficient_variance=1)}, "would be ignored. Pass covariates"),
    ({"group_key": "text"}, "missing .written as 'nan'"),
    ({"features": ["r_age"]}, r"obs\['r_age'\] holds NaN"),
    ({"covariates": ["r_age"]}, "'r_age' holds NaN"),
    ({"key_added": "author"}, r"would replace obs\['author_cluster'\]"),
    ({"min_separation": 0}, "min_separation must be positive"),
    ({"n_draws": 0}, "n_draws"),
    ({"n_warmup": -1}, "n_warmup"),
    ({"n_chains": 0}, "n_chains"),
    ({"rng": "seed"}, "rng"),
    ({"key_added": "a/b"}, "cannot be saved"),
    ({"mod": "rna"}, "needs a MuData"),
]


@pytest.mark.parametrize(("options", "message"), BAD)
def test_bad_input_is_refused_before_sampling(options, message, monkeypatch):
    adata = forms.with_counts(cohort(), cohort().X.astype(float))
    adata.X[3, 29], adata.obsm["wide"] = np.inf, np.zeros((96, 201))
    adata.obs = adata.obs.assign(gaps=[np.nan, *range(95)], gene28=1.0, name=adata.obs_names)
    adata.obs = adata.obs.assign(
        text=["nan", "a"] * 48, r_age=[-(2**31), *range(95)], author_cluster=1
    )
    before = snapshot(adata)
    monkeypatch.delattr(Runner, "run")
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        fit(adata, **options)
    assert_same(snapshot(adata), before)


@pytest.mark.parametrize(
    "fields",
    [{"mean": np.inf}, {"mean_weight": 0}, {"psi_shape1": None}, {"extra_components": 1e3}],
)
def test_nonsense_priors_are_refused(fields):
    with pytest.raises((ValueError, TypeError), match=f"WdmpPriors.{next(iter(fields))} must be"):
        scsc.WdmpPriors(**fields)


def test_ctrl_c_leaves_an_earlier_result_as_it_was(monkeypatch):
    adata = fit(cohort(), copy=True)
    before, once, tick = snapshot(adata), threading.Lock(), Chain.tick

    def interrupt(chain):
        if once.acquire(blocking=False):
            _thread.interrupt_main()
        tick(chain)

    monkeypatch.setattr(Chain, "tick", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(adata, n_warmup=10**6)
    assert_same(snapshot(adata), before)


def test_a_second_run_replaces_its_key_and_leaves_others(expected):
    adata = cohort()
    fit(adata)
    fit(adata, key_added="other")
    adata.uns["wdmp_cluster_colors"] = ["red"]
    fit(adata, cluster="genes")
    assert not [name for name in (*adata.obs, *adata.obsm, *adata.uns) if name.startswith("wdmp_")]
    assert numbers(adata, "other") == expected
