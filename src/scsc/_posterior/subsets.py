"""Choose some items to stand for all."""

import numpy as np
from numpy.typing import NDArray


def evenly_spaced(n: int, at_most: int) -> NDArray:
    """Up to ``at_most`` indices spread over ``range(n)``."""
    count = min(n, at_most)
    return np.arange(count) * n // count


def random_ranks(labels: NDArray, rng: np.random.Generator) -> NDArray:
    """Each item's place in a shuffle of those with its label."""
    order, sizes = rng.permutation(len(labels)), np.bincount(labels)
    order, ranks = order[np.argsort(labels[order], kind="stable")], np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def stratified_sample(labels: NDArray, at_most: int, rng: np.random.Generator) -> NDArray:
    """Sorted indices of a sample that holds every label, otherwise in proportion."""
    shares = random_ranks(labels, rng) / np.bincount(labels)[labels]
    return np.sort(np.lexsort((labels, shares))[:at_most])
