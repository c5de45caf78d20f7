"""R-hat, which the check at the end of every fit needs.

arviz-stats gives the same numbers, but its import and its loop over quantities would add a second.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

LARGEST_RHAT = 1.1
"""Above this, a trace counts as not converged."""


def rhat(traces: NDArray) -> NDArray:
    """Rank-normalised split R-hat (Vehtari et al. 2021) of chains x draws x quantities.

    It is NaN for a trace that is constant or has gaps.
    """
    values, half = np.moveaxis(traces.astype(float), -1, 0), traces.shape[1] // 2
    halves = np.concatenate([values[..., :half], values[..., -half:]], axis=1)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        found = np.fmax(_plain_rhat(_normal_scores(halves)), _plain_rhat(_normal_scores(folded)))
    return np.where(np.isfinite(values).all(axis=(1, 2)), found, np.nan)


def _normal_scores(values: NDArray) -> NDArray:
    """Per quantity, from the ranks among all its draws. Ties share their mean rank."""
    pooled = values.reshape(len(values), -1)
    order, n = np.argsort(pooled), pooled.shape[1]
    is_first = np.diff(np.take_along_axis(pooled, order, 1), prepend=np.nan).ravel() != 0
    starts = np.flatnonzero(is_first)
    n_tied = np.diff(starts, append=pooled.size)
    # Mean ranks are whole or half, so a short table holds all their scores.
    table = ndtri((np.arange(2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4))
    rising = table[2 * (starts % n) + n_tied + 1].repeat(n_tied).reshape(pooled.shape)
    scores = np.empty_like(pooled)
    np.put_along_axis(scores, order, rising, 1)
    return scores.reshape(values.shape)


def _plain_rhat(values: NDArray) -> NDArray:
    n_draws = values.shape[2]
    between, within = values.mean(axis=2).var(axis=1, ddof=1), values.var(axis=2, ddof=1).mean(1)
    return np.sqrt(between / within + (n_draws - 1) / n_draws)
