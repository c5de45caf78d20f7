import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

import scsc
from scsc._adata.store import read_result
from scsc.tl._two_level_warnings import convergence_problems

SHORT = {"n_warmup": 4, "n_draws": 40, "progress": False}


def cohort(**options):
    easy = {"n_cells": 1200, "n_genes": 300, "n_subjects": 12, "n_cell_types": 4, "density": 0.4}
    easy |= {"type_effect": 2.0, "marker_fraction": 0.08, "rarest_ratio": 0.2}
    return scsc.datasets.simulate_cohort(**easy | {"affected_fraction": 0.15} | options)


def fit(adata, **options):
    return scsc.tl.two_level_cluster(adata, "subject", copy=True, **SHORT | options)


def agreement(adata, level):
    return ari(adata.obs[level], adata.obs[f"scsc_{level}"])


@pytest.fixture(scope="module")
def fitted():
    return fit(cohort(within_type_variation=0.4), mask_var=np.arange(300) >= 5)


def test_finds_types_and_subgroups(fitted):
    assert agreement(fitted, "cell_type") > 0.95
    assert agreement(fitted, "subgroup") == 1
    assert fitted.uns["scsc"]["n_subgroups"][2] > 0.9


def test_labels_are_numbered_by_falling_size(fitted):
    for name in ("cell_type", "cell_state"):
        sizes = fitted.obs[f"scsc_{name}"].value_counts(sort=False)
        assert list(sizes.index) == [str(code) for code in range(len(sizes))]
        assert sizes.is_monotonic_decreasing and sizes.min() > 0
    assert (
        fitted.obs.groupby("scsc_cell_state", observed=True)["scsc_cell_type"].nunique().max() == 1
    )


def test_confidence_is_the_largest_probability(fitted):
    probabilities = fitted.obsm["scsc_probabilities"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(fitted.obs["scsc_confidence"], probabilities.max(axis=1))


def test_effects_follow_the_truth_and_the_traces(fitted):
    effects = fitted.varm["scsc_cell_type_effects"]
    assert np.isnan(effects[:5]).all() and np.isfinite(effects[5:]).all()
    found = pd.crosstab(fitted.obs["cell_type"], fitted.obs["scsc_cell_type"]).to_numpy().argmax(1)
    ours, true = (np.diff(values[5:]) for values in (effects[:, found], fitted.varm["true_mu"]))
    assert np.corrcoef(ours.ravel(), true.ravel())[0, 1] > 0.9
    np.testing.assert_array_equal(fitted.varm["scsc_subgroup_effects"][5:, 0], 0)

    trace, genes = scsc.get.trace(fitted), fitted.uns["scsc"]["state_trace"]["genes"]
    traced = [trace[f"mu[{gene},0]"].mean() for gene in genes]
    np.testing.assert_allclose(traced, effects[fitted.var_names.get_indexer(genes), 0], atol=0.1)


def test_merge_states_recuts_and_restores(fitted):
    adata = fitted.copy()
    adata.X = None
    n_types = []
    for resolution in (0.01, 1, 1000):
        scsc.tl.merge_states(adata, resolution)
        n_types.append(adata.obs["scsc_cell_type"].nunique())
        assert adata.obsm["scsc_probabilities"].shape[1] == n_types[-1]
        assert adata.varm["scsc_cell_type_effects"].shape[1] == n_types[-1]
        assert scsc.get.composition(adata)["cell_type"].nunique() == n_types[-1]
    assert n_types[0] == 1 < n_types[1] < n_types[2] == adata.obs["scsc_cell_state"].nunique()
    scsc.tl.merge_states(adata, 1)
    pd.testing.assert_frame_equal(adata.obs, fitted.obs)
    pd.testing.assert_frame_equal(scsc.get.trace(adata), scsc.get.trace(fitted))


def test_merge_states_refuses_a_subset(fitted):
    with pytest.raises(ValueError, match="before subsetting"):
        scsc.tl.merge_states(fitted[:100].copy(), 2)


def test_keeps_an_annotation_and_infers_its_gaps():
    adata = cohort()
    truth = adata.obs["cell_type"].astype(str)
    order = [*sorted(set(truth), reverse=True), "unused"]
    adata.obs["given"] = pd.Categorical(truth.mask(np.arange(adata.n_obs) % 3 == 0), order)
    adata.obs.loc[adata.obs_names[1], "given"] = wrong = next(
        t for t in order if t != truth.iloc[1]
    )
    adata = fit(adata, cell_type_key="given")
    types = adata.obs["scsc_cell_type"]
    assert list(types.cat.categories) == order[:-1]
    assert types.iloc[1] == wrong
    assert np.mean(types.astype(str) == truth) > 0.99
    with pytest.raises(ValueError, match="never merged"):
        scsc.tl.merge_states(adata, 2)


def test_batches_are_not_subgroups():
    adata = cohort(n_subgroups=1, n_batches=2, batch_effect=0.6)
    adata = fit(adata, batch_key="batch")
    assert adata.obs["scsc_subgroup"].nunique() == 1
    assert agreement(adata, "cell_type") > 0.95


def test_a_continuum_is_one_type():
    adata = fit(cohort(n_cell_types=1, within_type_variation=0.3))
    assert adata.obs["scsc_cell_state"].nunique() > 1
    assert adata.obs["scsc_cell_type"].nunique() == 1


@pytest.mark.parametrize("absent", [[0], [0, 1]])
def test_types_that_a_subgroup_lacks_stay_types(absent):
    adata = cohort(rarest_ratio=1, n_cell_types=6)
    types, subgroups = (adata.obs[name].cat.codes for name in ("cell_type", "subgroup"))
    lacking = np.any([(types == 2 * group) & (subgroups == group) for group in absent], axis=0)
    assert agreement(fit(adata[~lacking].copy()), "cell_type") > 0.95


def test_a_response_of_one_type_does_not_split_it():
    adata = fit(scsc.datasets.simulate_wu_luo("effect_in_one_type"), size_factors=None, n_chains=1)
    assert adata.obs["scsc_cell_state"].nunique() > 4
    assert agreement(adata, "cell_type") == 1


def test_adds_states_when_the_types_need_them():
    rng, n_types = np.random.default_rng(0), 40
    types = np.repeat(np.arange(n_types), 30)
    rates = 0.3 + 12 * (np.arange(10 * n_types) // 10 == types[:, None])
    adata = anndata.AnnData(sparse.csr_matrix(rng.poisson(rates)))
    adata.obs["cell_type"], adata.obs["subject"] = types, rng.integers(3, size=len(types))
    adata = fit(adata, n_chains=1, n_draws=10)
    assert adata.uns["scsc"]["params"]["max_states"] == 64
    assert agreement(adata, "cell_type") > 0.97


@pytest.mark.parametrize("init", ["one", "many", "cell_type"])
def test_original_model_recovers_the_papers_simulation(init):
    adata = scsc.datasets.simulate_wu_luo("main")[:, :600].copy()
    options = {"select_genes": init == "many", "init": init, "n_chains": 1}
    adata = fit(adata, model="original", size_factors=None, **options)
    assert agreement(adata, "cell_type") == agreement(adata, "subgroup") == 1
    assert adata.obs["scsc_cell_type"].equals(adata.obs["scsc_cell_state"])
    if options["select_genes"]:
        assert (
            np.mean((adata.var["scsc_marker_probability"] > 0.5) == adata.var["true_marker"]) > 0.99
        )


def test_warns_at_an_upper_bound():
    with pytest.warns(scsc.ConvergenceWarning, match="max_states=2. Raise it"):
        fit(cohort(), max_states=2, n_chains=1)


@pytest.mark.parametrize(
    ("quantity", "column", "value", "message"),
    [("cell_type", "agreement", 0.4, "cell types"), ("mu[", "rhat", 1.5, "cell-type effects")],
)
def test_says_when_chains_disagree(fitted, quantity, column, value, message):
    result = read_result(fitted.copy(), "scsc")
    assert not convergence_problems(result)
    table = result.uns["diagnostics"]
    table.loc[table["quantity"].str.startswith(quantity), column] = value
    (problem,) = convergence_problems(result)
    assert message in problem


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "original", "batch_key": "batch"}, "has no batches"),
        ({"model": "original", "resolution": 2}, "no effect"),
        ({"batch_key": "true_size_factor"}, "continuous covariate"),
    ],
)
def test_refuses_options_that_do_not_go_together(options, message):
    with pytest.raises(ValueError, match=message):
        fit(cohort(), **options)


def test_priors_refuse_nonsense():
    with pytest.raises(ValueError, match="variance_scale must be a positive number"):
        scsc.TwoLevelPriors(variance_scale=0)


def test_kang_monocytes_stay_together(real_data):
    adata = anndata.read_h5ad(real_data("kang_16.h5ad"))
    scsc.tl.two_level_cluster(adata, "subject", progress=False)
    obs = adata.obs
    assert agreement(adata, "cell_type") > 0.62
    assert ari(obs["condition"], obs["scsc_subgroup"]) == 1
    assert obs["scsc_cell_type"][obs["cell_type"] == "CD14 Mono"].value_counts(True).max() > 0.85


def test_authors_example(real_data):
    adata = anndata.read_h5ad(real_data("wu_luo_example.h5ad"))
    adata = fit(adata, model="original", size_factors=None, n_draws=100)
    assert agreement(adata, "cell_type") == agreement(adata, "subgroup") == 1
    found = [
        pd.crosstab(adata.obs[level], adata.obs[f"scsc_{level}"]).to_numpy().argmax(axis=1)
        for level in ("cell_type", "subgroup")
    ]
    reference = adata.varm["scsc_subgroup_effects"][:, found[1][:1]]
    mu = adata.varm["scsc_cell_type_effects"][:, found[0]] + reference
    assert np.abs(mu - adata.varm["true_mu"]).mean() < 0.027


@pytest.mark.parametrize("model", ["cohort", "original"])
def test_bounds_of_one(model):
    adata = fit(cohort(), model=model, max_states=1, max_subgroups=1, n_chains=1)
    assert adata.obs["scsc_cell_state"].nunique() == adata.obs["scsc_subgroup"].nunique() == 1


def test_cells_and_subjects_outside_the_search_are_labelled():
    adata = cohort(n_cells=40_000, n_genes=100, marker_fraction=0.2)
    subjects = adata.obs["subject"].to_numpy(object)
    subjects[-8:] = [f"lone {index}" for index in range(8)]
    adata.obs["subject"] = subjects
    adata = fit(adata, n_chains=1, n_draws=5)
    assert agreement(adata, "cell_type") > 0.95
    assert len(scsc.get.subjects(adata)) == 20
