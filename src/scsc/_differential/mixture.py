"""Each gene's test, averaged over its dispersion, under a prior learnt from like genes.

The prior has no set shape, so a few erratic genes keep their large variance while the rest borrow
strength. Arrays of genes are float32; tables are dispersions x genes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._differential.elementary import HALF, ONE, TWO, ZERO, exp, log
from scsc._differential.glm import GeneFits
from scsc._mcmc.jit import inline, kernel

DISPERSIONS = np.geomspace(2e-3, 50, 24, dtype=np.float32)
_GRID_STEP = np.log(DISPERSIONS[1] / DISPERSIONS[0])
_EM_STEPS = 8
_SMOOTHING = 0.05
_SKEW_ALLOWANCE = 1 / 6
"""Real noise is more skewed than a gamma. Without this power of 1 + dispersion on the variance,
random halves of real cohorts gave calls in their most erratic cell types."""
_HAZARD = tuple(np.array([0.661, 0.339, 5.51], np.float32))


class Variance(NamedTuple):
    """A variance over the one assumed in the fit: ``counting + rest * the true dispersion``."""

    counting: NDArray
    rest: NDArray


class Moderated(NamedTuple):
    score: NDArray
    """The size of the normal deviate that has the averaged p-value."""
    scatter: NDArray
    """The factor on the variance of the effect."""
    inverse_df: NDArray
    """Of the Student's t that stands in for the posterior of the effect."""


def moderate(fits: GeneFits, dispersion: float, bin_starts: NDArray) -> Moderated:
    """Test genes that come in bins of like expression, and were fitted at ``dispersion``."""
    share, null_share = np.minimum(fits.poisson_share, 1), np.minimum(fits.null_poisson_share, 1)
    # Each gene's grid passes through its own estimate, which many subjects make very sharp.
    own = dispersion * (fits.scatter - share) / np.maximum(1 - share, 1e-3)
    place = np.log(np.maximum(own / DISPERSIONS[0], 1)) / _GRID_STEP
    shift = np.exp((place - place.round()) * _GRID_STEP) / dispersion
    fitted, null = (Variance(x, (1 - x) * shift) for x in (share, null_share))
    # Williams' correction: with few counts, the deviance runs higher than a chi-square.
    deviance = np.maximum(fits.deviance, 0) / (1 + fits.null_variance / 6)
    deviance /= (1 + np.maximum(own, 0) * (1 - share)) ** _SKEW_ALLOWANCE
    # One imaginary gene gives every dispersion some chance. Its tail falls as that of an inverse
    # chi-square on 4 degrees of freedom: were it flat, noise could explain any change at all.
    imaginary = 1 / (1 + (DISPERSIONS / dispersion) ** 2)
    imaginary /= imaginary.sum()
    found = np.zeros((3, len(deviance)), np.float32)
    _moderate(fits.scatter, fits.df, deviance, fitted, null, bin_starts, imaginary, found)
    return Moderated(*found)


@kernel
def _moderate(
    scatter: NDArray,
    df: NDArray,
    deviance: NDArray,
    fitted: Variance,
    null: Variance,
    bin_starts: NDArray,
    imaginary: NDArray,
    found: NDArray,
) -> None:
    prior = imaginary.copy()
    for b in range(len(bin_starts) - 1):
        genes = slice(bin_starts[b], bin_starts[b + 1])
        variance = Variance(fitted.counting[genes], fitted.rest[genes])
        logs = _log_likelihoods(scatter[genes], df[genes], variance)
        likelihoods = np.empty_like(logs)
        for k in range(len(logs)):
            for g in range(logs.shape[1]):
                likelihoods[k, g] = exp(logs[k, g])
        # Each bin starts from the prior of the one before.
        for _ in range(_EM_STEPS if b else 2 * _EM_STEPS):
            _update_prior(prior, likelihoods, imaginary)
        evidence = _average_precision(
            likelihoods, prior, variance, found[1, genes], found[2, genes]
        )
        variance = Variance(null.counting[genes], null.rest[genes])
        _average_tail(logs, prior, evidence, deviance[genes], variance, found[0, genes])


@inline
def _log_likelihoods(scatter: NDArray, df: NDArray, variance: Variance) -> NDArray:
    """Of each dispersion, less the highest, if the scatter is a scaled chi-square."""
    logs = np.empty((len(DISPERSIONS), len(df)), np.float32)
    for k, dispersion in enumerate(DISPERSIONS):
        for g in range(len(df)):
            factor = variance.counting[g] + variance.rest[g] * dispersion
            logs[k, g] = -HALF * df[g] * (log(factor) + scatter[g] / factor)
    _less_peak(logs)
    return logs


@inline
def _update_prior(prior: NDArray, likelihoods: NDArray, imaginary: NDArray) -> None:
    """A step of EM, and then of smoothing between neighbouring dispersions."""
    inverse = np.zeros(likelihoods.shape[1], np.float32)
    for k, chance in enumerate(prior):
        for g in range(len(inverse)):
            inverse[g] += chance * likelihoods[k, g]
    for g in range(len(inverse)):
        inverse[g] = ONE / inverse[g]
    genes = np.empty(len(prior))
    for k in range(len(prior)):
        total = ZERO
        for g in range(len(inverse)):
            total += likelihoods[k, g] * inverse[g]
        genes[k] = total * prior[k] + imaginary[k]
    for k in range(len(prior)):
        beside = genes[max(k - 1, 0)] + genes[min(k + 1, len(prior) - 1)]
        prior[k] = (genes[k] + _SMOOTHING * (beside - 2 * genes[k])) / (len(inverse) + 1)


@inline
def _average_precision(
    likelihoods: NDArray, prior: NDArray, variance: Variance, scatter: NDArray, inverse_df: NDArray
) -> NDArray:
    """Match a scaled chi-square to the posterior of the precision; returns the evidence."""
    evidence = np.zeros(len(scatter), np.float32)
    first, second = evidence.copy(), evidence.copy()
    for k, chance in enumerate(prior):
        for g in range(len(evidence)):
            precision = ONE / (variance.counting[g] + variance.rest[g] * DISPERSIONS[k])
            joint = chance * likelihoods[k, g]
            evidence[g] += joint
            first[g] += joint * precision
            second[g] += joint * precision * precision
    for g in range(len(evidence)):
        scatter[g] = evidence[g] / first[g]
        inverse_df[g] = HALF * (second[g] / first[g] * scatter[g] - ONE)
    return evidence


@inline
def _average_tail(
    logs: NDArray,
    prior: NDArray,
    evidence: NDArray,
    deviance: NDArray,
    variance: Variance,
    score: NDArray,
) -> None:
    """Average the p-value in logs, so that it has no floor, and turn it into a normal deviate."""
    squares, tail = np.empty_like(logs), np.zeros(len(score), np.float32)
    for k, dispersion in enumerate(DISPERSIONS):
        for g in range(len(tail)):
            squares[k, g] = deviance[g] / (variance.counting[g] + variance.rest[g] * dispersion)
            logs[k, g] -= HALF * squares[k, g]
    peak = _less_peak(logs)
    for k, chance in enumerate(prior):
        for g in range(len(tail)):
            tail[g] += chance * exp(logs[k, g]) / _hazard(np.sqrt(squares[k, g]))
    for g in range(len(tail)):
        peak[g] += log(tail[g] / evidence[g])
        tail[g] = np.sqrt(max(-TWO * peak[g], ZERO))
    for _ in range(4):  # Newton's method.
        for g in range(len(tail)):
            z, hazard = tail[g], _hazard(tail[g])
            tail[g] = max(z - (peak[g] + HALF * z * z + log(hazard)) / hazard, ZERO)
    for g in range(len(tail)):
        score[g] = tail[g]


@inline
def _hazard(z: np.float32) -> np.float32:
    """The normal density over its tail, within 0.3% (Börjesson and Sundberg's formula)."""
    return _HAZARD[0] * z + _HAZARD[1] * np.sqrt(z * z + _HAZARD[2])


@inline
def _less_peak(table: NDArray) -> NDArray:
    """Take from each column its highest value, and return those."""
    peak = table[0].copy()
    for k in range(len(table)):
        for g in range(len(peak)):
            peak[g] = max(peak[g], table[k, g])
    for k in range(len(table)):
        for g in range(len(peak)):
            table[k, g] -= peak[g]
    return peak
