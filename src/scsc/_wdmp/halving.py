"""Cutting clusters in two by force, for the search to try."""

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.kmeans import halve
from scsc._posterior.two_means import two_means

_MOST_PIECES = 128
_JUDGED_POINTS = 500
# The best cut explains 0.64 of a Gaussian's variance, and 0.72 or more of a row of peaks.
_CLEAR_SHARE = 0.7


def halve_at_gaps(
    values: NDArray, labels: NDArray, rng: np.random.Generator, fewest: int = 2
) -> NDArray:
    """Cut each cluster of ``fewest`` items or more in two. Labels must have no gaps."""
    return halve(values, labels.astype(np.intp), _MOST_PIECES, rng, _second_half, fewest)


def subdivide(values: NDArray, labels: NDArray, at_most: int, rng: np.random.Generator) -> NDArray:
    """Halve again and again, while the pieces are few and large enough to have a shape.

    One cut at a time does not lead to a long row of peaks: only the last cuts pay.
    """
    fewest = max(2 * values.shape[1], 16, 1.5 * len(values) / at_most)
    for _ in range(2 * at_most.bit_length()):  # Wild values are cut off one at a time.
        labels = halve_at_gaps(values, labels, rng, int(fewest))
    return labels


def _second_half(points: NDArray, rng: np.random.Generator) -> NDArray:
    """Cut across a clear gap along a feature or a principal axis; else by 2-means.

    2-means alone follows the total variance, and so misses a gap beside many features of noise.
    """
    points = points.astype(float)
    judged = points[rng.permutation(len(points))[:_JUDGED_POINTS]]
    if points.shape[1] > 1:
        axes = np.c_[np.eye(points.shape[1]), np.linalg.eigh(judged.T @ judged)[1]]
        shares, cuts = _best_cuts(judged @ axes)
        best = shares.argmax()
        second = points @ axes[:, best] > cuts[best]
        if shares[best] > _CLEAR_SHARE and 0 < second.sum() < len(points):
            return second
    return two_means(points, rng.choice(len(points), 2, replace=False))[0]


def _best_cuts(columns: NDArray) -> tuple[NDArray, NDArray]:
    """Per column, the largest share of its variance that a cut explains, and where (Otsu 1979)."""
    ordered, n = np.sort(columns, axis=0), len(columns)
    centred, below = ordered - ordered.mean(axis=0), np.arange(1, n)[:, None]
    between = np.square(centred.cumsum(axis=0)[:-1]) * n / (below * (n - below))
    best, column = between.argmax(axis=0), np.arange(columns.shape[1])
    shares = between[best, column] / np.maximum(np.square(centred).sum(axis=0), 1e-300)
    return shares, (ordered[best, column] + ordered[best + 1, column]) / 2
