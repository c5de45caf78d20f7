"""Starting labels, and the warm-up search that makes a chain forget them.

In many dimensions a random split is almost never accepted, so a chain keeps the number of
components that it started with. The search splits every component by force, lets the halves
settle, and takes back the splits that did not pay. It is no Markov chain, and no draw is kept.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from scsc._mcmc.chains import Chain
from scsc._wdmp.allocation import allocate
from scsc._wdmp.atoms import draw_atoms
from scsc._wdmp.joining import join_needless
from scsc._wdmp.mixture import new_mixture
from scsc._wdmp.state import Model, Units

SWEEPS_PER_ROUND = 8
MOST_ROUNDS = 10
_MOST_COMPONENTS = 64
_HALVING_STEPS = 4  # Few, so that rounds try different cuts.
_KMEANS_CLUSTERS, _KMEANS_UNITS, _KMEANS_LEAST_SIZE = 20, 20_000, 25


def kmeans_labels(values: NDArray) -> NDArray:
    """Up to 20 k-means clusters, the same on every call."""
    sample = values[np.random.default_rng(0).permutation(len(values))[:_KMEANS_UNITS]]
    n_distinct = len(np.unique(sample, axis=0))
    n_clusters = np.clip(len(sample) // _KMEANS_LEAST_SIZE, 1, min(n_distinct, _KMEANS_CLUSTERS))
    with threadpool_limits(1):
        return _compact(KMeans(n_clusters, n_init=1, random_state=0).fit(sample).predict(values))


def search(model: Model, units: Units, labels: NDArray, n_rounds: int, chain: Chain) -> NDArray:
    """Improve on ``labels``, as if all units were in one group."""
    units = units._replace(group=np.zeros_like(units.group))
    for _ in range(n_rounds):
        mixture = new_mixture(units, 1, _halve(units.values, labels, chain.rng))
        size = mixture.size[0]
        for _ in range(SWEEPS_PER_ROUND):
            weights = chain.rng.dirichlet(1 + mixture.counts[:size, 0])[:, None]
            atoms = draw_atoms(model, mixture.moments[:size], chain.rng)
            allocate(mixture, units, weights, atoms, chain)
            chain.tick()
        labels = _compact(join_needless(model, mixture)[mixture.labels])
    return labels


def _halve(values: NDArray, labels: NDArray, rng: np.random.Generator) -> NDArray:
    """Cut clusters in two, by a few steps of 2-means from random members."""
    labels, n_clusters = labels.copy(), labels.max() + 1
    chosen = rng.permutation(n_clusters)[: max(_MOST_COMPONENTS - n_clusters, 0)]
    for new, cluster in enumerate(chosen, start=n_clusters):
        members = np.flatnonzero(labels == cluster)
        points = values[members]
        first, second = points[rng.integers(len(points), size=2)]
        for _ in range(_HALVING_STEPS):
            leaves = points @ (second - first) > (first + second) @ (second - first) / 2
            if leaves.all() or not leaves.any():
                break
            first, second = points[~leaves].mean(axis=0), points[leaves].mean(axis=0)
        labels[members[leaves]] = new
    return _compact(labels)


def _compact(labels: NDArray) -> NDArray:
    """Close the gaps between labels."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
