"""Summaries of draws of a partition, from contingency tables alone.

``draws`` is always draws x items, with non-negative integer labels.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.subsets import evenly_spaced

_BINDER_DRAWS = 100
_BINDER_ITEMS = 20_000


def contingency(first: NDArray, second: NDArray, weights: NDArray | None = None) -> NDArray:
    """Items (or their summed weights) per pair of labels."""
    shape = int(first.max()) + 1, int(second.max()) + 1
    pairs = first.astype(np.intp) * shape[1] + second
    return np.bincount(pairs, weights, shape[0] * shape[1]).reshape(shape)


def binder_draw(draws: NDArray) -> int:
    """Index of the draw with the least expected Binder loss, judged on an even subset."""
    chosen = evenly_spaced(len(draws), _BINDER_DRAWS)
    subset = draws[np.ix_(chosen, evenly_spaced(draws.shape[1], _BINDER_ITEMS))]
    together = np.zeros((len(chosen), len(chosen)))
    for a, first in enumerate(subset):
        for b, second in enumerate(subset[: a + 1]):
            together[a, b] = together[b, a] = np.square(contingency(first, second)).sum()
    return int(chosen[np.argmin(together.diagonal() - 2 * together.mean(axis=1))])


def estimate_partition(draws: NDArray) -> NDArray:
    """The point estimate: the Binder draw, freed of the noise of a single draw.

    Its clusters stay if they recur in most draws, and each item goes to its most frequent one.
    """
    best = by_falling_size(draws[binder_draw(draws)])
    shares = membership(relabel(draws, best), best.max() + 1)
    support = np.bincount(best, shares[np.arange(len(best)), best]) / np.bincount(best)
    stays = (support > 0.5) | (support == support.max())
    # A region that every draw cuts anew has no such cluster, and must not join a far one.
    stays |= np.bincount(best, shares[:, stays].sum(axis=1)) / np.bincount(best) < support
    shares[:, ~stays] = -1
    return by_falling_size(shares.argmax(axis=1))


def without_gaps(labels: NDArray) -> NDArray:
    """Rename labels 0, 1, ... in their order."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def by_falling_size(labels: NDArray, weights: NDArray | None = None) -> NDArray:
    """Rename labels 0, 1, ... by falling size; ties go by first appearance."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.lexsort((first, -np.bincount(codes, weights))))[codes]


def match_one_to_one(overlap: NDArray) -> NDArray:
    """For each row of a contingency table, its column by Hungarian matching, or -1 for none."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(overlap, maximize=True)
    matched = np.full(len(overlap), -1)
    matched[rows] = np.where(overlap[rows, columns] > 0, columns, -1)
    return matched


def match_labels(labels: NDArray, reference: NDArray) -> NDArray:
    """For each label, its reference label; those left over go where they overlap most."""
    overlap = contingency(labels, reference)
    matched = match_one_to_one(overlap)
    return np.where(matched >= 0, matched, overlap.argmax(axis=1))


def relabel(draws: NDArray, reference: NDArray) -> NDArray:
    """The draws in the reference's labels, in the smallest integer type."""
    matched = np.empty(draws.shape, np.min_scalar_type(int(reference.max())))
    for row, labels in zip(matched, draws, strict=True):
        row[:] = match_labels(labels, reference)[labels]
    return matched


def match_share(draws: NDArray, reference: NDArray) -> NDArray:
    """Per item, the share of draws in which its cluster is the one matched to its reference's."""
    hits = np.zeros(len(reference))
    for labels in draws:
        hits += match_one_to_one(contingency(labels, reference))[labels] == reference
    return hits / len(draws)


def membership(draws: NDArray, n_labels: int) -> NDArray[np.float32]:
    """Items x labels: the share of draws in which an item has a label."""
    shares = np.empty((draws.shape[1], n_labels), np.float32)
    counter = np.min_scalar_type(len(draws))
    for label in range(n_labels):
        shares[:, label] = (draws == label).sum(axis=0, dtype=counter) / len(draws)
    return shares


def similarity(draws: NDArray) -> NDArray[np.float32]:
    """Items x items: the share of draws in which two items are together."""
    together = np.zeros((draws.shape[1],) * 2, np.float32)
    for labels in draws:
        together += labels[:, None] == labels
    return together / np.float32(len(draws))


def count_clusters(draws: NDArray) -> NDArray:
    """Number of occupied clusters in each draw."""
    return np.array([np.count_nonzero(np.bincount(labels)) for labels in draws])


def count_posterior(counts: NDArray) -> NDArray:
    """Entry n is the share of draws in which the count is n."""
    return np.bincount(counts.ravel()) / counts.size
