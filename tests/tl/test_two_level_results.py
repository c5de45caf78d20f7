import logging
from itertools import pairwise

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

import scsc
from scsc._adata.schema.result import read_two_level
from scsc._adata.schema.slots import LEVELS

slow = pytest.mark.slow
SHORT_ORIGINAL = {"model": "original", "size_factors": None, "n_warmup": 4, "n_draws": 40}
may_not_mix = pytest.mark.filterwarnings("ignore:The chains have not converged")


def cohort(**options):
    easy = {"n_cells": 1200, "n_genes": 300, "n_subjects": 12, "n_cell_types": 4, "density": 0.4}
    easy |= {"type_effect": 2.0, "marker_fraction": 0.08, "rarest_ratio": 0.2}
    return scsc.datasets.simulate_cohort(**easy | {"affected_fraction": 0.15} | options)


def fit(adata, **options):
    return scsc.tl.two_level_cluster(adata, "subject", copy=True, progress=False, **options)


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
    for name in LEVELS:
        sizes = fitted.obs[f"scsc_{name}"].value_counts(sort=False)
        assert list(sizes.index) == [str(code) for code in range(len(sizes))]
        assert sizes.is_monotonic_decreasing and sizes.min() > 0
    for coarse, fine in pairwise(f"scsc_{name}" for name in LEVELS):
        assert fitted.obs.groupby(fine, observed=True)[coarse].nunique().max() == 1


def test_confidence_is_the_probability_of_the_type(fitted):
    probabilities, types = fitted.obsm["scsc_probabilities"], fitted.obs["scsc_cell_type"].cat.codes
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(fitted.obs["scsc_confidence"], probabilities[range(1200), types])
    assert np.mean(probabilities.argmax(axis=1) == types) > 0.98


def test_effects_follow_the_truth_and_the_traces(fitted):
    effects = fitted.varm["scsc_cell_type_effects"]
    assert np.isnan(effects[:5]).all() and np.isfinite(effects[5:]).all()
    found = pd.crosstab(fitted.obs["cell_type"], fitted.obs["scsc_cell_type"]).to_numpy().argmax(1)
    ours, true = (np.diff(values[5:]) for values in (effects[:, found], fitted.varm["true_mu"]))
    assert np.corrcoef(ours.ravel(), true.ravel())[0, 1] > 0.9
    assert not np.nansum(np.abs(fitted.varm["scsc_subgroup_effects"][:, 0]))

    trace, genes = (
        scsc.get.trace(fitted),
        list(read_two_level(fitted, None, "scsc").posterior.traces.genes),
    )
    traced = [trace[f"mu[{gene},0]"].mean() for gene in genes]
    assert np.corrcoef(traced, effects[fitted.var_names.get_indexer(genes), 0])[0, 1] > 0.9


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
    assert "scsc_lineage" not in adata.obs
    assert np.mean(types.astype(str) == truth) > 0.99
    with pytest.raises(ValueError, match="never merged"):
        scsc.tl.merge_states(adata, 2)


@slow
@pytest.mark.filterwarnings("ignore:One subgroup was found")
def test_batches_and_a_given_number_of_subgroups_reach_the_model(caplog):
    adata = cohort(n_cells=600, n_subgroups=1, n_batches=2, batch_effect=0.6)
    assert fit(adata, batch_key="batch").obs["scsc_subgroup"].nunique() == 1
    with caplog.at_level(logging.INFO, "scsc"):
        assert fit(adata, n_subgroups=3).obs["scsc_subgroup"].nunique() == 3
    assert " took " in caplog.text


@slow
@may_not_mix
def test_original_model_recovers_the_papers_simulation():
    adata = scsc.datasets.simulate_wu_luo("main")[:, :600].copy()
    options = {"select_genes": True, "n_chains": 1}
    adata = fit(adata, **SHORT_ORIGINAL | options)
    assert agreement(adata, "cell_type") == agreement(adata, "subgroup") == 1
    assert adata.obs["scsc_cell_type"].equals(adata.obs["scsc_cell_state"])
    assert np.mean((adata.var["scsc_marker_probability"] > 0.5) == adata.var["true_marker"]) > 0.99


def test_warns_at_an_upper_bound():
    with pytest.warns(scsc.ConvergenceWarning, match="max_states=2. Raise it"):
        fit(cohort(n_cells=300), max_states=2)


def test_a_fit_that_is_cut_short_warns():
    adata = cohort(n_cells=600, type_effect=1.0, within_type_variation=0.5)
    with pytest.warns(scsc.ConvergenceWarning, match="too short.*at least 16"):
        fit(adata, n_draws=3)
    fit(adata, n_chains=1)  # By default, a lone chain runs long enough to be judged.


@slow
def test_the_original_model_warns_when_its_chains_have_not_mixed():
    adata = cohort(n_cells=600, n_genes=100)
    with pytest.warns(scsc.ConvergenceWarning) as caught:
        fit(adata, model="original", n_warmup=0, n_draws=20)
    said = " ".join(str(warning.message) for warning in caught)
    assert "of the traced quantities" in said and "of the noise parameters" in said


@slow
@may_not_mix
def test_authors_example(real_data):
    adata = anndata.read_h5ad(real_data("wu_luo_example.h5ad"))
    adata = fit(adata, **SHORT_ORIGINAL | {"n_draws": 100})
    assert agreement(adata, "cell_type") == agreement(adata, "subgroup") == 1
    found = [
        pd.crosstab(adata.obs[level], adata.obs[f"scsc_{level}"]).to_numpy().argmax(axis=1)
        for level in ("cell_type", "subgroup")
    ]
    reference = adata.varm["scsc_subgroup_effects"][:, found[1][:1]]
    mu = adata.varm["scsc_cell_type_effects"][:, found[0]] + reference
    assert np.abs(mu - adata.varm["true_mu"]).mean() < 0.027


@may_not_mix
@pytest.mark.parametrize("model", ["cohort", pytest.param("original", marks=slow)])
def test_bounds_of_one(model):
    adata = fit(cohort(n_cells=200), model=model, max_states=1, max_subgroups=1, n_draws=20)
    assert adata.obs["scsc_cell_state"].nunique() == adata.obs["scsc_subgroup"].nunique() == 1


@slow
@pytest.mark.filterwarnings("ignore:.*lone 0")
def test_cells_and_subjects_outside_the_search_are_labelled():
    adata = cohort(n_cells=40_000, n_genes=100, marker_fraction=0.2)
    subjects = adata.obs["subject"].to_numpy(object)
    subjects[-8:] = [f"lone {index}" for index in range(8)]
    adata.obs["subject"] = subjects
    adata = fit(adata)
    assert agreement(adata, "cell_type") > 0.95
    assert len(scsc.get.subjects(adata)) == 20
