import numpy as np
import pytest
from scipy import special, stats

from scsc._wdmp.factors import draw_factors
from scsc._wdmp.series import draw_borrowed, draw_weight, log_kappa


def test_kappa_has_its_reference_value():
    assert log_kappa(3.0, 0.5, 4.0, 1.0) == pytest.approx(1.96451678, abs=1e-8)


@pytest.mark.parametrize("alpha", [0.02, 1.0, 7.5, 1e5])
@pytest.mark.parametrize("n", [0.0, 1.0, 64.0, 65.0, 20_000.0])
def test_kappa_equals_the_sum_over_the_poisson_count(n, alpha):
    j = np.arange(40_000)
    for rate, shared in [(0.5, 0.0), (30.0, 1e-8), (2.0, 40.0), (0.01, 9000.0), (0.01, 12_000.0)]:
        terms = stats.poisson.logpmf(j, shared) - (alpha + j + n) * np.log1p(rate)
        terms += special.gammaln(alpha + j + n) - special.gammaln(alpha + j)
        expected = special.logsumexp(terms)
        assert log_kappa(n, rate, shared, alpha) == pytest.approx(expected, rel=1e-9, abs=1e-7)


def test_borrowed_counts_follow_their_terms():
    rng, k = np.random.default_rng(0), np.arange(9)
    terms = special.comb(8, k) * 2.5**k / special.gamma(0.7 + k)
    draws = [int(draw_borrowed(8.0, 2.5, 0.7, rng)) for _ in range(5000)]
    np.testing.assert_allclose(
        np.bincount(draws, minlength=9) / 5000, terms / terms.sum(), atol=0.02
    )


@pytest.mark.parametrize("n", [0.0, 3.0, 200.0])
def test_weights_have_their_posterior_mean(n):
    rng = np.random.default_rng(0)
    draws = [draw_weight(n, 1.5, 6.0, 0.4, rng) for _ in range(3000)]
    expected = np.exp(log_kappa(n + 1, 1.5, 6.0, 0.4) - log_kappa(n, 1.5, 6.0, 0.4))
    assert abs(np.mean(draws) - expected) < 4 * stats.sem(draws)


@pytest.mark.parametrize("mean", [[0.8], [0.8, -0.5], [0.8, -0.5, 0.2], [0.0, 0.0]])
def test_factors_match_importance_sampling(mean):
    rng, mean = np.random.default_rng(0), np.array(mean)
    draws = np.empty((5000, len(mean)))
    for row in draws:
        draw_factors(2.0, 1.3, mean, 0.6, row, rng)
    prior = rng.normal(mean, np.sqrt(0.6), (200_000, len(mean)))
    weight = np.square(prior).sum(axis=1) / 2
    for power in (1, 2):
        expected = np.average(prior**power, axis=0, weights=weight**2 * np.exp(-1.3 * weight))
        assert (abs((draws**power).mean(axis=0) - expected) < 4 * stats.sem(draws**power)).all()
