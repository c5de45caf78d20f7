"""Ordinary data that a prior scaled to the total variance gets wrong."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import scsc
from tests.wdmp_checks import AWKWARD, in_ten_groups


def fit(values, **options):
    short = {"n_warmup": 64, "n_draws": 20, "n_chains": 1, "progress": False}
    return scsc.tl.wdmp(in_ten_groups(values), "subject", use_rep="X", copy=True, **short | options)


@pytest.mark.parametrize("case", AWKWARD)
def test_peaks_are_found(case):
    peak, values = AWKWARD[case]()
    found = fit(values).obs["wdmp_cluster"]
    assert adjusted_rand_score(peak[peak >= 0], found[peak >= 0]) > 0.9


def test_heavy_tails_count_towards_their_peaks_weight():
    rng = np.random.default_rng(0)
    is_heavy = np.arange(1000) % 10 < 3
    adata = fit(np.where(is_heavy, 30 + rng.standard_t(2, 1000), rng.normal(size=1000)))
    stored = adata.uns["wdmp"]
    heavy = stored["weights"][:, :, stored["cluster_means"][:, 0] > 15].sum(axis=2).mean(axis=0)
    np.testing.assert_allclose(heavy, np.arange(10) < 3, atol=0.05)


@pytest.mark.parametrize("kind", ["counts", "ratings"])
def test_rounded_values_of_one_peak_are_one_cluster(kind):
    rng = np.random.default_rng(0)
    values = rng.poisson(3, 1000) if kind == "counts" else rng.integers(1, 6, 1000)
    adata = fit(values)
    assert adata.obs["wdmp_cluster"].nunique() == 1
    below = scsc.get.density(adata, [1.5, 3.5], cumulative=True).mean(axis=1)
    np.testing.assert_allclose(below, [np.mean(values <= 1), np.mean(values <= 3)], atol=0.04)


def test_clusters_that_mark_ties_raise_a_warning():
    with pytest.warns(UserWarning, match="few distinct values.*ties"):
        fit(np.arange(200) // 100)


@pytest.mark.slow
def test_what_the_searched_sample_lacks_is_found():
    rng = np.random.default_rng(0)
    peak = np.r_[np.full(8, 2), 3, rng.integers(0, 2, 60_000)]
    values = rng.normal(np.array([[0, 0], [8, 0], [4, 30], [-1e4, 0]])[peak])
    found = fit(values, n_warmup=48, n_draws=5).obs["wdmp_cluster"]
    assert adjusted_rand_score(peak, found) > 0.99
    assert found.value_counts().tolist()[2:] == [8, 1]


def test_the_histogram_leaves_out_wild_values():
    edges = fit(AWKWARD["Two peaks, and one value of -9999"]()[1]).uns["wdmp"]["histogram"]["edges"]
    assert -5 < edges[0] < edges[-1] < 11
