import numpy as np
import pandas as pd
import pytest

from scsc.datasets import simulate_cohort


@pytest.mark.parametrize("density", [0.03, 0.1, 0.5])
def test_density(density):
    counts = simulate_cohort(2000, 500, density=density).X
    assert (counts.format, counts.dtype) == ("csr", np.int32)
    assert counts.data.min() == 1
    assert counts.nnz / np.prod(counts.shape) == pytest.approx(density, rel=0.07)


def test_more_cells_come_from_the_same_cohort():
    small, large = (simulate_cohort(n, 200, n_batches=2, rng=3) for n in (300, 3000))
    for name in small.varm:
        assert np.array_equal(small.varm[name], large.varm[name])
    subjects = [a.obs.groupby("subject", observed=True).first() for a in (small, large)]
    pd.testing.assert_frame_equal(*(frame[["subgroup", "batch"]] for frame in subjects))
    assert (pd.crosstab(subjects[0]["subgroup"], subjects[0]["batch"]) == 5).all(axis=None)


def test_without_nuisance_counts_are_poisson_around_the_stored_effects():
    quiet = ["cell_noise", "within_type_variation", "subject_noise", "subject_type_noise"]
    adata = simulate_cohort(3000, 300, density=0.6, **dict.fromkeys(quiet, 0))
    cell_type, subgroup = (adata.obs[name].cat.codes for name in ("cell_type", "subgroup"))
    log_means = adata.varm["true_mu"][..., None] + adata.varm["true_beta_by_type"]
    means = (np.exp(log_means[:, cell_type, subgroup]) * adata.obs["true_size_factor"].values).T
    residuals = (adata.X.toarray() - means) / np.sqrt(means)
    assert residuals.mean() == pytest.approx(0, abs=0.005)
    assert residuals.var() == pytest.approx(1, abs=0.02)


def test_subject_noise_is_correlated_across_genes():
    def share_of_three_factors(correlation):
        adata = simulate_cohort(
            3000, 300, 30, 1, 1, density=0.9, subject_noise=0.4, noise_correlation=correlation
        )
        sums = np.log(adata.to_df().groupby(adata.obs["subject"], observed=True).sum().values)
        sums -= sums.mean(axis=0)
        variances = np.linalg.svd(sums - sums.mean(axis=1, keepdims=True), compute_uv=False) ** 2
        return variances[:3].sum() / variances.sum()

    assert share_of_three_factors(0) < 0.25 < 0.6 < share_of_three_factors(0.8)


def test_one_type_and_one_subgroup():
    adata = simulate_cohort(20, 50, n_cell_types=1, n_subgroups=1)
    assert adata.obs["subject"].nunique() == 20
    assert not adata.var["true_marker"].any()
    assert not adata.varm["true_beta"].any()


@pytest.mark.parametrize("bad", [{"density": 1}, {"n_cells": 5}, {"noise_correlation": 2}])
def test_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        simulate_cohort(**bad)
