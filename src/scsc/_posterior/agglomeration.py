"""Greedy joining of sets, and cutting the tree that it gives."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray


def agglomerate(
    n_sets: int,
    distances: Callable[[int, NDArray], NDArray],
    pool: Callable[[int, int], object],
    limit: float = np.inf,
) -> NDArray:
    """Join the two closest sets until none are closer than ``limit``; returns a scipy linkage.

    ``distances(one, others)`` compares sets as they now are, and ``pool(kept, gone)`` adds the
    second set to the first. Sets are compared as wholes, so a thin bridge chains nothing together.
    Heights never fall. Sets that stay apart join at infinity.
    """
    table = np.full((n_sets, n_sets), np.inf)
    for one in range(1, n_sets):
        table[one, :one] = table[:one, one] = distances(one, np.arange(one))
    alive, node, n_leaves = np.ones(n_sets, bool), np.arange(n_sets), np.ones(n_sets)
    linkage = np.zeros((n_sets - 1, 4))
    for step in range(n_sets - 1):
        kept, gone = divmod(int(table.argmin()), n_sets)
        height = table[kept, gone] if table[kept, gone] < limit else np.inf
        if height == np.inf:
            kept, gone = np.flatnonzero(alive)[:2]
        n_leaves[kept] += n_leaves[gone]
        linkage[step] = node[kept], node[gone], height, n_leaves[kept]
        node[kept], alive[gone], table[gone], table[:, gone] = n_sets + step, False, np.inf, np.inf
        others = np.flatnonzero(alive)
        if height < np.inf and len(others := others[others != kept]):
            pool(kept, gone)
            table[kept, others] = table[others, kept] = distances(kept, others)
    linkage[:, 2] = np.maximum.accumulate(linkage[:, 2])
    return linkage


def separate_leaves(n_leaves: int) -> NDArray:
    """A linkage that no cut joins."""
    steps = np.arange(n_leaves - 1)
    joined = np.where(steps, n_leaves + steps - 1, 0)
    return np.column_stack([joined, steps + 1, np.full(len(steps), np.inf), steps + 2])


def cut_tree(linkage: NDArray, height: float) -> NDArray:
    """Per leaf, a code without gaps that it shares with all leaves joined below ``height``."""
    n_leaves = len(linkage) + 1
    root = list(range(2 * n_leaves - 1))
    joins = linkage[linkage[:, 2] < height, :2].astype(int).tolist()
    for step in reversed(range(len(joins))):
        root[joins[step][0]] = root[joins[step][1]] = root[n_leaves + step]
    return np.unique(root[:n_leaves], return_inverse=True)[1]
