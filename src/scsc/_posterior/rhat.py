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
    ranks = np.empty(pooled.shape)
    for row, draws, rising in zip(ranks, pooled, np.sort(pooled, axis=1), strict=True):
        row[:] = (rising.searchsorted(draws, "left") + rising.searchsorted(draws, "right") + 1) / 2
    return ndtri((ranks - 3 / 8) / (pooled.shape[1] + 1 / 4)).reshape(values.shape)


def _plain_rhat(values: NDArray) -> NDArray:
    n_draws = values.shape[2]
    between, within = values.mean(axis=2).var(axis=1, ddof=1), values.var(axis=2, ddof=1).mean(1)
    return np.sqrt(between / within + (n_draws - 1) / n_draws)
