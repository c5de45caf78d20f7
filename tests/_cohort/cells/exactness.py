"""Checks that the cohort model's sampler draws from its own target."""

from itertools import product

import numpy as np
from scipy import special, stats

from scsc import TwoLevelPriors
from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.sampler import Sampler
from scsc._cohort.cells.sparse import Rows, sum_rows

UNIT, SIZE = np.array([0, 0, 1, 1]), np.array([0.5, 1, 0.75, 0.35], np.float32)
PRIOR_EXPOSURE = np.array([1, 2], np.float32)
SUBJECT_VARIANCE, BATCH_VARIANCE = 0.3, 0.5


def cells_with(values, unit_batch):
    """Whole numbers stand in for the damped counts, so that the model can generate them."""
    start, gene = np.arange(0, 9, 2, np.uint64), np.tile(np.arange(2, dtype=np.uint32), 4)
    rows = Rows(start, gene, values.astype(np.float32).ravel(), 2)
    return Cells(rows, rows, SIZE, np.ones(4), UNIT, unit_batch)


def start(cells, n_states, select, rng, **priors):
    priors = TwoLevelPriors(
        subject_variance=SUBJECT_VARIANCE, batch_variance=BATCH_VARIANCE, **priors
    )
    sampler = Sampler(cells, np.zeros(4, int), n_states, priors, select, rng)
    sampler.prior_exposure = PRIOR_EXPOSURE
    return sampler


def sweep(sampler, number):
    """The shared weights cost most here, and have checks of their own."""
    if number % 4 == 0:
        sampler.update_parameters()
    else:
        sampler.update_rates()
        sampler.update_factors()
        sampler.update_proportions()
    sampler.update_states()


def enumeration_error(select, n_sweeps):
    """The largest error in the probability of a partition of four cells into two states."""
    values, rng = np.array([[5, 0], [1, 3], [7, 1], [0, 2]]), np.random.default_rng(0)
    cells = cells_with(values, np.zeros((2, 0), int))
    share = {"marker_share": 0.4} if select else {}
    sampler = start(cells, 2, select, rng, composition_concentration=2.0, **share)
    seen = np.zeros(8)
    for number in range(n_sweeps):
        sweep(sampler, number)
        seen[(sampler.states[1:] != sampler.states[0]) @ [4, 2, 1]] += 1
    exact = np.array(
        [_posterior(np.array([0, *rest]), values, select) for rest in product((0, 1), repeat=3)]
    )
    return np.abs(seen / n_sweeps - exact / exact.sum()).max()


def _posterior(states, values, select):
    """Rates are integrated exactly, and factors and weights over grids of their quantiles."""
    grid = (np.arange(150) + 0.5) / 150
    factor = stats.gamma.ppf(grid, 1 / SUBJECT_VARIANCE, scale=SUBJECT_VARIANCE)
    exposure = SIZE * np.array(list(product(factor, repeat=2)))[:, UNIT]

    def evidence(gene, labels):
        terms = np.prod(exposure ** values[:, gene], axis=1)
        for members in (labels == 0, labels == 1):
            shape, prior = 1 + values[members, gene].sum(), PRIOR_EXPOSURE[gene]
            terms *= prior * special.gamma(shape) / (prior + exposure @ members) ** shape
        return terms.mean()

    share = 0.4 if select else 1
    likelihood = np.prod(
        [
            share * evidence(gene, states) + (1 - share) * evidence(gene, 0 * states)
            for gene in (0, 1)
        ]
    )
    stick = stats.beta.ppf(grid, 1, stats.expon.ppf(grid)[:, None]).ravel()
    prior = 0
    for first in (stick, 1 - stick):
        terms = 1
        for unit in (0, 1):
            n_second = states[unit == UNIT].sum()
            terms = (
                terms
                * special.poch(2 * first, 2 - n_second)
                * special.poch(2 - 2 * first, n_second)
            )
        prior += terms.mean()
    return likelihood * prior


def geweke_scores(select, n_sweeps):
    """By statistic: the z-score between the prior and a chain that also redraws its data."""
    rng, unit_batch = np.random.default_rng(1), np.array([[0, 0], [1, 0]])
    sampler = start(
        cells_with(np.ones((4, 2)), unit_batch), 3, select, rng, composition_concentration_rate=0.5
    )
    draws = []
    for number in range(n_sweeps):
        means = SIZE[:, None] * sampler.rates[sampler.states] * sampler.factors[UNIT]
        sampler.cells = cells_with(rng.poisson(means), unit_batch)
        sampler.sums = sum_rows(sampler.cells.damped, sampler.states, 3)
        sweep(sampler, number)
        states, weights = sampler.states, sampler.weights
        draws.append(
            {
                "rate": np.log(sampler.rates[states[0], 0] * PRIOR_EXPOSURE[0]),
                "rate, squared": np.log(sampler.rates[states[2], 1] * PRIOR_EXPOSURE[1]) ** 2,
                "unit factor": np.log(sampler.unit_factors).mean(),
                "batch factor": np.log(sampler.batch_factors[0]).mean(),
                "other batch factor": np.log(sampler.batch_factors[1]).mean(),
                "alpha": weights.alpha,
                "gamma": weights.concentration,
                "together in a unit": states[0] == states[1],
                "together across units": states[0] == states[2],
                **({"markers": sampler.is_marker.mean()} if select else {}),
            }
        )
    expected, scores = _prior_means(rng), {}
    for name in draws[0]:
        batches = np.reshape([draw[name] for draw in draws], (25, -1)).mean(axis=1)
        scores[name] = (batches.mean() - expected[name]) / stats.sem(batches)
    return scores


def _prior_means(rng, n=400_000):
    first, second = rng.beta(1, rng.exponential(size=n), (2, n))
    shared = np.array([first, (1 - first) * second, (1 - first) * (1 - second)])
    across, gamma = np.square(shared).sum(axis=0), rng.exponential(2, n)

    def log_mean(variance):
        return special.digamma(1 / variance) + np.log(variance)

    return {
        "rate": -np.euler_gamma,
        "rate, squared": np.euler_gamma**2 + np.pi**2 / 6,
        "unit factor": log_mean(SUBJECT_VARIANCE),
        "batch factor": log_mean(BATCH_VARIANCE),
        "other batch factor": log_mean(BATCH_VARIANCE),
        "alpha": 1,
        "gamma": 2,
        "together in a unit": np.mean((1 + gamma * across) / (1 + gamma)),
        "together across units": across.mean(),
        "markers": 0.5,
    }
