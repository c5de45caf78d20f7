import numpy as np
import pytest
from scipy import sparse

from scsc._differential.comparison import compare
from scsc._differential.composition import difference, group_proportions
from scsc._differential.credible import credible_difference, summarise_differences
from scsc._differential.design import Covariate
from scsc._differential.pseudobulk import Pseudobulk, compare_subjects, compare_types

SIDE = np.arange(16) % 2 == 1


def sums(rng, effects, noise=0.25, level=2.5, extra=0):
    n_genes = len(effects)
    log_means = rng.normal(level, 1.5, n_genes) + rng.normal(0, 0.5, (len(SIDE), 1))
    noise = rng.normal(0, noise * rng.lognormal(0, 0.3, n_genes), log_means.shape)
    return rng.poisson(np.exp(log_means + np.outer(SIDE, effects) + noise + extra)).astype("f4")


def called(comparison):
    return comparison.estimates.adjusted_p_value <= 0.05


def as_pseudobulk(counts):
    """From subjects x types x genes."""
    subject, cell_type = np.indices(counts.shape[:2]).reshape(2, -1)
    rows = sparse.csr_array(counts.reshape(-1, counts.shape[2]))
    return Pseudobulk(rows, subject, cell_type, counts.shape[:2])


def test_calls_intervals_and_sign_rates_are_calibrated():
    rng = np.random.default_rng(0)
    effects = (rng.random(12_000) < 0.1) * rng.normal(0, 1, 12_000)
    comparison = compare(sums(rng, effects), SIDE, [], 0.99)
    found, calls = comparison.estimates, called(comparison)
    assert calls.sum() > 450
    assert 0.02 < (effects[calls] == 0).mean() < 0.075
    covered = (found.lower <= effects) & (effects <= found.upper)
    assert 0.98 < covered.mean() < 0.997
    assert covered[effects != 0].mean() > 0.97
    doubtful = (found.lfsr > 0.05) & (found.lfsr < 0.5)
    wrong = effects[doubtful] * found.effect[doubtful] <= 0
    assert wrong.mean() == pytest.approx(found.lfsr[doubtful].mean(), abs=0.08)


def test_many_large_rises_do_not_make_other_genes_fall():
    effects = np.where(np.arange(1000) < 200, 3.0, 0)
    comparison = compare(sums(np.random.default_rng(0), effects, 0.05, 6), SIDE, [], 0.99)
    assert abs(np.median(comparison.estimates.effect[200:])) < 0.01
    assert called(comparison)[:200].all()
    assert called(comparison)[200:].sum() < 20


def test_on_off_gene_is_called_and_one_wild_subject_is_not():
    counts = sums(np.random.default_rng(0), np.zeros(1000))
    counts[:, 0], counts[:, 1:3] = 20 * SIDE, 0
    counts[1, 1] = 1e6
    comparison = compare(counts, SIDE, [], 0.99)
    assert np.flatnonzero(called(comparison)).tolist() == [0]
    assert comparison.estimates.lower[0] > 2
    assert np.isfinite(comparison.estimates).all()
    assert (comparison.estimates.effect[2], comparison.estimates.lfsr[2]) == (0, 1)


def test_pairing_removes_the_noise_of_donors():
    rng = np.random.default_rng(0)
    donor, effects = np.arange(16) // 2, np.where(np.arange(1000) < 100, 0.6, 0)
    counts = sums(rng, effects, 0.1, 4, rng.normal(0, 0.8, (8, 1000))[donor])
    paired = called(compare(counts, SIDE, [Covariate("donor", donor)], 0.99))
    assert called(compare(counts, SIDE, [], 0.99)).sum() < 10
    assert paired[:100].sum() > 70
    assert paired[100:].sum() < 10


def test_composition_is_not_mistaken_for_shared_expression():
    rng = np.random.default_rng(0)
    abundance = np.where(SIDE[:, None], [10, 1, 0], [1, 10, 5]) * rng.lognormal(0, 0.5, (16, 3))
    effects = np.where(np.arange(1000) < 50, 1.0, 0)
    rates = rng.lognormal(1.5, 1.5, (3, 1000)) * np.exp(np.outer(SIDE, effects))[:, None]
    bulk = as_pseudobulk(rng.poisson(abundance[..., None] * rates))
    shared, *by_type = compare_subjects(bulk, SIDE, ~SIDE, [], 0.99)
    assert called(shared)[:50].sum() >= 48
    assert called(shared)[50:].sum() < 8
    assert shared.estimates.effect[:50].mean() == pytest.approx(1, abs=0.05)
    assert by_type[2].note == "not tested: absent from the group"


@pytest.mark.parametrize("n_subjects", [6, 120])
def test_markers_are_found_within_subjects(n_subjects):
    rng = np.random.default_rng(0)
    rates = np.full((3, 500), 20.0)
    rates[0, :30] = 60
    bulk = as_pseudobulk(rng.poisson(rates * rng.lognormal(0, 1, (n_subjects, 1, 500))))
    first, second = compare_types(bulk, np.arange(n_subjects), 2, [], 0.99)
    assert called(first)[:30].all()
    assert called(first)[30:].sum() + called(second).sum() < 8


def test_intervals_of_proportions_count_subjects():
    rng = np.random.default_rng(0)
    truth, covered, apart = np.array([0.6, 0.3, 0.1]), [], []
    for _ in range(400):
        cells = rng.multinomial(rng.integers(50, 2000, 16), rng.dirichlet(30 * truth, 16))
        group, reference = (group_proportions(cells[side], 0.95) for side in (SIDE, ~SIDE))
        change = difference(group, reference)
        covered.append((group.lower < truth) & (truth < group.upper))
        apart.append((change.lower > 0) | (change.upper < 0))
    assert 0.93 < np.mean(covered) < 0.975
    assert 0.015 < np.mean(apart) < 0.065
    assert group.estimate.sum() == pytest.approx(1)


@pytest.mark.parametrize(("level", "error"), [(0.99, 1e-5), (0.95, 1e-5), (0.8, 0.2)])
def test_credible_intervals_are_those_of_the_draws(level, error):
    draws = np.random.default_rng(0).normal([0, 1, 5], 1, (2000, 6, 3))
    draws[:100, 0] = 0  # A gene that is sometimes no marker.
    summaries = summarise_differences(draws)
    for group, reference in [(2, 0), (1, 2), (0, 1)]:
        differences = draws[..., group] - draws[..., reference]
        mean, *ends, lfsr = credible_difference(summaries, group, reference, level)
        tails = [(1 - level) / 2, (1 + level) / 2]
        expected = np.quantile(differences, tails, axis=0, method="weibull")
        np.testing.assert_allclose(np.array(ends)[:, 1:], expected[:, 1:], atol=error)
        np.testing.assert_allclose(mean, differences.mean(axis=0), atol=1e-5)
        assert lfsr[0] >= 0.05
    assert credible_difference(summaries, 2, 0, 0.95)[1][0] <= 0
