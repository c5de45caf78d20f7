"""Each gene's subgroup effects, shared by the cell types, under a spike-and-slab prior."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from scsc._posterior.partitions import contingency, evenly_spaced
from scsc._sums import sum_by
from scsc._two_level.subjects.sums import SubjectSums, fit_rates

_DRAWS_IN_MEAN = 20
_PRIOR_DOF = 4  # Weight of the typical gene in each gene's dispersion.
_SLAB_VARIANCES = 4.0 ** np.arange(-3, 2)
_SLAB_SHARES = 2.0 ** np.arange(-10, 0)


class _Levels(NamedTuple):
    """Posterior of the subgroups' log levels, for the genes that differ between subgroups."""

    log_factor: NDArray  # per gene: Bayes factor that it differs
    centre: NDArray  # per gene: mean and variance of the level around which subgroups scatter
    centre_variance: NDArray
    estimate: NDArray  # subgroups x genes
    trust: NDArray  # subgroups x genes: weight of the estimate against the centre


def subgroup_effects(
    sums: SubjectSums, draws: NDArray, point: NDArray, traced: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Posterior means (genes x subgroups) and draws (draws x traced genes x subgroups).

    In each draw, a subgroup of ``point`` takes the effect of the subgroup that holds most of it.
    """
    mean = np.zeros((point.max() + 1, sums.counts.shape[1]))
    effect_draws = np.zeros((len(draws), len(traced), len(mean)))
    if len(mean) == 1:
        return mean.T, effect_draws
    values, precision = _working_values(sums, point)
    slab, log_odds = _fit_prior(values, precision, point)
    averaged = draws[evenly_spaced(len(draws), _DRAWS_IN_MEAN)]
    for labels, count in zip(*np.unique(averaged, axis=0, return_counts=True), strict=True):
        fit = _levels(values, precision, labels, slab)
        shifts = expit(log_odds + fit.log_factor) * fit.trust * (fit.estimate - fit.centre)
        mean += shifts[contingency(point, labels).argmax(axis=1)] * count / len(averaged)
    values, precision = values[:, traced], precision[:, traced]
    partitions, which = np.unique(draws, axis=0, return_inverse=True)
    for index, labels in enumerate(partitions):
        rows, fit = np.flatnonzero(which == index), _levels(values, precision, labels, slab)
        shape = len(rows), 1, len(traced)
        centre = rng.normal(fit.centre, np.sqrt(fit.centre_variance), shape)
        shifts = rng.normal(fit.trust * (fit.estimate - centre), np.sqrt(slab * (1 - fit.trust)))
        shifts *= rng.random(shape) < expit(log_odds + fit.log_factor)
        effect_draws[rows] = shifts[:, contingency(point, labels).argmax(axis=1)].swapaxes(1, 2)
    return (mean - mean[0]).T, effect_draws - effect_draws[..., :1]


def _working_values(sums: SubjectSums, point: NDArray) -> tuple[NDArray, NDArray]:
    """Subjects x genes: log levels and precisions, from a negative binomial fit at ``point``."""
    observed, expected = _observed_and_expected(sums, point)
    dof = len(point) - point.max() - 1
    weights = np.ones_like(observed)
    for _ in range(3):
        level = (sum_by(point, weights * observed) + 0.5) / (
            sum_by(point, weights * expected) + 0.5
        )
        fitted = level[point] * expected
        excess = (observed - fitted) ** 2 * len(point) / max(dof, 1) - fitted
        own = (weights**2 * excess).sum(axis=0) / ((weights * fitted) ** 2).sum(axis=0)
        own = np.clip(own, 1e-3, 10)
        typical = np.average(own, weights=np.minimum(fitted.mean(axis=0), 10))
        dispersion = (dof * own + _PRIOR_DOF * typical) / (dof + _PRIOR_DOF)
        weights = 1 / (1 + dispersion * fitted)
    return np.log(level)[point] + observed / fitted - 1, weights * fitted


def _observed_and_expected(sums: SubjectSums, point: NDArray) -> tuple[NDArray, NDArray]:
    """Subjects x genes: counts, and what the subject's cell types and batches predict."""
    factors = np.column_stack([sums.cell_type, sums.batch, point[sums.subject]])
    strata, stratum = np.unique(factors, axis=0, return_inverse=True)
    rows, ones = np.arange(len(stratum)), np.ones(len(stratum))
    counts = (sparse.csr_array((ones, (stratum, rows))) @ sums.counts).toarray()
    size = np.bincount(stratum, sums.size)[:, None]
    start = size * counts.sum(axis=0) / size.sum()
    rates = fit_rates(counts, start, list(strata.T), n_rounds=20) / size
    observed = (sparse.csr_array((ones, (sums.subject, rows))) @ sums.counts).toarray()
    expected = sparse.csr_array((sums.size, (sums.subject, stratum))) @ rates
    return observed, np.maximum(expected, 1e-8)


def _levels(values: NDArray, precision: NDArray, labels: NDArray, slab: float) -> _Levels:
    members = np.eye(labels.max() + 1)[labels].T
    information = members @ precision
    estimate = members @ (precision * values) / information
    trust = slab * information / (1 + slab * information)

    def pooled(weights: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        total = weights.sum(axis=0)
        centre = (weights * estimate).sum(axis=0) / total
        misfit = (weights * (estimate - centre) ** 2 - np.log(weights)).sum(axis=0)
        return -(misfit + np.log(total)) / 2, centre, 1 / total

    log_evidence, centre, variance = pooled(trust / slab)
    return _Levels(log_evidence - pooled(information)[0], centre, variance, estimate, trust)


def _fit_prior(values: NDArray, precision: NDArray, point: NDArray) -> tuple[float, float]:
    """The slab's variance and prior log odds with the highest marginal likelihood."""
    factors = np.array([_levels(values, precision, point, s).log_factor for s in _SLAB_VARIANCES])
    log_odds = np.log(_SLAB_SHARES / (1 - _SLAB_SHARES))[:, None, None]
    likelihood = (np.logaddexp(0, log_odds + factors) - np.logaddexp(0, log_odds)).sum(axis=2)
    share, slab = np.unravel_index(likelihood.argmax(), likelihood.shape)
    return float(_SLAB_VARIANCES[slab]), float(log_odds[share, 0, 0])
