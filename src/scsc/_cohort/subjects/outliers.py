"""Subjects that are unlike all others, or too small to judge."""

import numpy as np
from numpy.typing import NDArray

_OUTLIER_SCORE = 1.75  # The oddest subject of 16 real cohorts has 1.6, and most have near 1.
_MIN_SUBJECTS = 5  # Fewer do not say what a usual distance is.
_USUAL_QUANTILE = 1 / 3  # Up to three equal subgroups, this is a distance within one of them.
_TINY_CELLS = 10
_TINY_SHARE = 0.1  # Of the usual subject's cells.


def usual_size(n_cells: NDArray) -> float:
    """The median number of cells, unless most subjects are far smaller than the rest."""
    return float(max(np.median(n_cells), np.quantile(n_cells, 0.75) / 2))


def find_tiny(n_cells: NDArray, usual: float) -> NDArray:
    """Subjects with few cells, both outright and beside the ``usual`` number."""
    return n_cells < min(_TINY_CELLS, _TINY_SHARE * usual)


def isolation(points: NDArray, sample: NDArray, floor: float) -> tuple[NDArray, float]:
    """Each point's distance to its nearest other in the ``sample``, over the usual distance there.

    Also the square of that usual distance, which is at least ``floor``.
    """
    if len(sample) < 2:
        return np.zeros(len(points)), max(floor, 1.0)
    squares = squared_distances(points, points[sample])
    pairs = squares[sample][np.triu_indices(len(sample), 1)]
    usual = max(float(np.quantile(pairs, _USUAL_QUANTILE)), floor, 1e-6)
    squares[sample, np.arange(len(sample))] = np.inf
    return np.sqrt(squares.min(axis=1) / usual), usual


def flag_outliers(scores: NDArray, n_compared: int) -> NDArray:
    return (scores > _OUTLIER_SCORE) & (n_compared >= _MIN_SUBJECTS)


def squared_distances(points: NDArray, others: NDArray) -> NDArray:
    lengths = np.vecdot(points, points)[:, None] + np.vecdot(others, others)
    return np.maximum(lengths - 2 * points @ others.T, 0).astype(float)
