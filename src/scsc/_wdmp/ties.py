"""Tied values, as in counts and ratings, on each of which a Gaussian would put a spike."""

import numpy as np
from numpy.typing import NDArray

_TIED_ITEMS, _TIED_SHARE = 10, 0.2


def spread_ties(values: NDArray, rng: np.random.Generator) -> NDArray:
    """Take tied values as rounded: move each to a random place among those that round to it."""
    spread = values.copy()
    for column in spread.T:
        levels, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        if 2 < len(levels) < len(column):
            # A gap far wider than its neighbours parts two clusters, and is no step of rounding.
            gaps = np.pad(np.diff(levels), 1, "reflect")
            steps = np.pad(np.minimum(gaps[1:-1], 2 * np.minimum(gaps[:-2], gaps[2:])), 1, "edge")
            tied = np.flatnonzero(counts[codes] > 1)
            column[tied] += rng.uniform(-steps[codes[tied]], steps[codes[tied] + 1]) / 2
    return spread


def exchange_identical(labels: NDArray, rows: NDArray, rng: np.random.Generator) -> None:
    """In each of draws x items, rotate the labels among items whose ``rows`` are identical.

    Which of them was moved where is arbitrary, and must not show in its label or confidence.
    """
    if len(np.unique(rows[:, 0])) == len(rows):
        return
    as_bytes = np.ascontiguousarray(rows + 0.0).view(f"V{8 * rows.shape[1]}").ravel()
    _, codes, sizes = np.unique(as_bytes, return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    order = order[sizes[codes[order]] > 1]
    codes = codes[order]
    first = np.searchsorted(codes, codes)
    for draw in labels:
        ranks: NDArray = np.arange(len(order)) - first + rng.integers(sizes)[codes]
        draw[order] = draw[order[first + ranks % sizes[codes]]]


def tied_features(values: NDArray, cluster: NDArray) -> NDArray:
    """The columns in which two or more clusters each have a fifth of their items on one value."""
    least, tied = np.maximum(_TIED_SHARE * np.bincount(cluster), _TIED_ITEMS), []
    for index, column in enumerate(values.T):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        rows = counts[codes] >= _TIED_ITEMS
        pairs, sizes = np.unique(codes[rows] * len(least) + cluster[rows], return_counts=True)
        clusters = pairs % len(least)
        if len(set(clusters[sizes >= least[clusters]])) > 1:
            tied.append(index)
    return np.array(tied, int)
