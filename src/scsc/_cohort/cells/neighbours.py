"""Each cell's exact nearest neighbours in the sample, which show where states touch."""

from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import lean_kernel

N_NEIGHBOURS = 10
_QUERIES = 64  # Their distances to all cells stay in the processor's cache.
_STRETCH = 64


def nearest_neighbours(points: NDArray, pool: Executor) -> NDArray:
    """Cells x neighbours."""
    neighbours = np.zeros((len(points), min(N_NEIGHBOURS, len(points) - 1)), np.int32)
    # One product then gives half the squared distance, less a constant for each query.
    queries = np.column_stack([-points, np.ones(len(points), np.float32)])
    targets = np.vstack([points.T, np.square(points).sum(axis=1) / 2])

    def search(first: int) -> None:
        distances = np.empty((_QUERIES, len(points)), np.float32)
        best = np.empty(neighbours.shape[1], np.float32)
        for start in range(first, min(first + 8 * _QUERIES, len(points)), _QUERIES):
            some = queries[start : start + _QUERIES]
            np.matmul(some, targets, out=distances[: len(some)])
            _keep_least(distances[: len(some)], start, best, neighbours)

    list(pool.map(search, range(0, len(points), 8 * _QUERIES)))
    return neighbours


def count_contacts(states: NDArray, neighbours: NDArray, n_states: int) -> NDArray:
    """States x states: neighbours that either has in the other, in units of a cell's neighbours."""
    pairs = states[:, None] * n_states + states[neighbours]
    edges = np.bincount(pairs.ravel(), minlength=n_states**2).reshape(n_states, n_states)
    return (edges + edges.T) / neighbours.shape[1]


@lean_kernel
def _keep_least(distances: NDArray, first: int, best: NDArray, neighbours: NDArray) -> None:
    for query in range(len(distances)):
        row, found = distances[query], neighbours[first + query]
        row[first + query] = np.inf
        for place in range(len(best)):
            best[place] = np.inf
        for start in range(0, len(row), _STRETCH):
            # Most stretches hold no nearer cell, and counting them runs in vectors.
            stretch, worst, n_nearer = row[start : start + _STRETCH], best[-1], 0
            for other in range(len(stretch)):
                n_nearer += stretch[other] < worst
            for other in range(len(stretch) if n_nearer else 0):
                if stretch[other] < best[-1]:
                    place = len(best) - 1
                    while place and best[place - 1] > stretch[other]:
                        best[place], found[place] = best[place - 1], found[place - 1]
                        place -= 1
                    best[place], found[place] = stretch[other], start + other
