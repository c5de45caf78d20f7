"""Samples that are unlike all others."""

import numpy as np
from numpy.typing import NDArray

_OUTLIER_SCORE = 2.0
_MIN_SUBJECTS = 5  # Fewer do not say what a usual distance is.
_USUAL_QUANTILE = 1 / 3  # Up to three equal subgroups, this is a distance within one of them.


def isolation(
    points: NDArray, cohort: NDArray, floor: float, itself: NDArray | None = None
) -> NDArray:
    """Each point's distance to its nearest in the ``cohort``, over the usual distance there.

    Its square is at least ``floor``. ``itself`` says which of the points the cohort's rows are.
    """
    if len(cohort) < 3 or not cohort.size:
        return np.zeros(len(points))
    squares = _squared_distances(points, cohort)
    among = _squared_distances(cohort, cohort) if itself is None else squares[itself]
    usual = np.quantile(among[np.triu_indices(len(cohort), 1)], _USUAL_QUANTILE)
    usual = max(usual, floor)
    if itself is not None:
        squares[itself, np.arange(len(cohort))] = np.inf
    return np.sqrt(squares.min(axis=1) / usual) if usual > 1e-9 else np.zeros(len(points))


def flag_outliers(scores: NDArray, n_compared: int) -> NDArray:
    return (scores > _OUTLIER_SCORE) & (n_compared >= _MIN_SUBJECTS)


def _squared_distances(points: NDArray, others: NDArray) -> NDArray:
    lengths = np.vecdot(points, points)[:, None] + np.vecdot(others, others)
    return np.maximum(lengths - 2 * points @ others.T, 0).astype(float)
