"""Set up the priors of a mixture, and weigh a partition under them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv, gammaln

from scsc._cohort.subjects.mixture.evidence import Mixture, Partition, log_posterior

_N_LEVELS = 5


class Prior(NamedTuple):
    """What is believed of the components."""

    scatter: NDArray
    """Axes x axes: the prior sums of products of the noise within components."""
    dof: float
    """How many subjects those are worth."""
    tail_dof: float
    """The tightness is a discrete gamma, so that a subject's noise is about Student with this."""
    ratios: NDArray
    """Equally likely variances of the means, relative to the noise."""
    log_axes: NDArray
    """Log probabilities that the components differ on the first 1, 2, ... axes."""
    log_count: NDArray
    """Log probabilities of 1, 2, ... components."""
    balance: float = 2.0
    """Of the symmetric Dirichlet prior on their shares: the larger, the more alike their sizes."""


def make_mixture(design: NDArray, scores: NDArray, precision: NDArray, prior: Prior) -> Mixture:
    """Lay out the data and the prior for the kernels."""
    n, k = len(design), np.arange(1, len(prior.log_count) + 1)
    # Dirichlet-multinomial labels in any of k! namings (Miller and Harrison 2018).
    log_count = prior.log_count + gammaln(k + 1) - k * gammaln(prior.balance)
    log_count += gammaln(k * prior.balance) - gammaln(k * prior.balance + n) - k * np.log(_N_LEVELS)
    return Mixture(
        design=np.ascontiguousarray(design, float),
        scores=np.ascontiguousarray(scores, float),
        precision=np.ascontiguousarray(precision, float),
        scatter=np.ascontiguousarray(prior.scatter, float),
        dof=float(prior.dof),
        tightness=_tightness(prior.tail_dof),
        ratios=prior.ratios,
        log_axes=prior.log_axes + _later_evidence(design, scores, precision, prior),
        log_count=np.r_[-np.inf, log_count],
        balance=prior.balance,
    )


def log_odds(mixture: Mixture, labels: NDArray) -> float:
    """Of these labels against one component. Tightness is summed out, a component at a time.

    Only its ratios count: the prior of the covariance would reward any partition for being loose.
    """
    levels, total = np.full(labels.max() + 1, _N_LEVELS // 2), 0.0
    whole = log_posterior(mixture, Partition(0 * labels, levels[:1])) + np.log(_N_LEVELS)
    scores, logs = np.empty(_N_LEVELS), np.log(mixture.tightness)
    for label in range(len(levels)):
        for level in range(_N_LEVELS):
            levels[label] = level
            centred = np.exp(logs - logs[levels].sum() / len(levels))
            state = Partition(labels, levels)
            scores[level] = log_posterior(mixture._replace(tightness=centred), state)
        levels[label] = scores.argmax()
        total += np.logaddexp.reduce(scores) - scores.max()
    return float(total + scores.max() - whole)


def _tightness(tail_dof: float) -> NDArray:
    """Quantiles of a gamma, relative to its median (Yang 1994)."""
    quantiles = gammaincinv(tail_dof / 2, (np.arange(_N_LEVELS) + 0.5) / _N_LEVELS)
    return quantiles / quantiles[_N_LEVELS // 2]


def _later_evidence(design: NDArray, scores: NDArray, precision: NDArray, prior: Prior) -> NDArray:
    """Per d: the log evidence of the axes after the first d, up to a constant."""
    (n, n_fixed), columns = design.shape, np.hstack([design, scores])
    matrix = (columns.T * precision) @ columns
    matrix[n_fixed:, n_fixed:] += prior.scatter
    logs = np.log(np.linalg.cholesky(matrix).diagonal())
    return np.cumsum((np.cumsum(logs) + (prior.dof + n - n_fixed - 1) * logs)[n_fixed:])
