"""Bisecting k-means, from which the chains of every model start."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import without_gaps
from scsc._posterior.two_means import cut_from_far_seeds
from scsc._sums import means_by

LLOYD_STEPS = 3
_FEWEST_TO_HALVE = 4


def tile(points: NDArray, labels: NDArray, n_tiles: int, rng: np.random.Generator) -> NDArray:
    """Halve the clusters of ``labels`` until there are about ``n_tiles``."""
    for _ in rounds(labels.max() + 1, n_tiles):
        labels = halve(points, labels, n_tiles, rng)
        for _ in range(LLOYD_STEPS):
            labels = reassign(points, labels)
    return labels


def rounds(n_clusters: int, n_tiles: int) -> Iterator[int]:
    """As many as doubling takes, and one more to replace the clusters that emptied."""
    return iter(range(max(int(np.ceil(np.log2(n_tiles / n_clusters))), 0) + 1))


def halve(
    points: NDArray,
    labels: NDArray,
    at_most: int,
    rng: np.random.Generator,
    cut: Callable[[NDArray, np.random.Generator], NDArray] = cut_from_far_seeds,
    fewest: int = _FEWEST_TO_HALVE,
) -> NDArray:
    """Cut the clusters of ``fewest`` points or more in two, the largest first."""
    labels, sizes = labels.copy(), np.bincount(labels)
    members = np.split(np.argsort(labels.astype(np.int16), kind="stable"), np.cumsum(sizes)[:-1])
    largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= fewest)]
    centres = means_by(labels, points)
    for new, old in zip(range(len(sizes), at_most), largest, strict=False):
        own = points.take(members[old], axis=0)
        own -= centres[old]
        labels[members[old][cut(own, rng)]] = new
    return labels


def reassign(points: NDArray, labels: NDArray) -> NDArray:
    """One of Lloyd's steps."""
    return nearest(points, means_by(labels, points))


def nearest(points: NDArray, centres: NDArray) -> NDArray:
    """Each point's nearest centre, coded without gaps."""
    closeness = points @ centres.T
    closeness -= np.square(centres).sum(axis=1) / 2
    return without_gaps(closeness.argmax(axis=1))
