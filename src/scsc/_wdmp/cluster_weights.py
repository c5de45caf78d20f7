"""The groups' weights of the reported clusters, from their weights of the components."""

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import contingency, match_share
from scsc._wdmp.chain import KeptSweep
from scsc._wdmp.joining import EMPTY, TAIL

_SURE = 0.9


def cluster_of_components(sweep: KeptSweep, cluster: NDArray) -> NDArray:
    """Per component, the cluster that holds most of its items; -1 if it is empty."""
    votes = _votes(sweep, cluster, int(cluster[sweep.members].max()) + 1)
    return np.where(sweep.joined == EMPTY, -1, votes.argmax(axis=1))


def chain_weights(sweeps: list[KeptSweep], cluster: NDArray) -> NDArray:
    """Draws x pools x clusters. Components count whole, except tails, which are shared out."""
    n_clusters = cluster.max() + 1
    weights = np.empty((len(sweeps), sweeps[0].weights.shape[1], n_clusters), np.float32)
    for out, sweep in zip(weights, sweeps, strict=True):
        votes, cores, tails = (
            _votes(sweep, cluster, n_clusters),
            sweep.joined >= 0,
            sweep.joined == TAIL,
        )
        own = sweep.weights[cores].T @ np.eye(n_clusters)[votes[cores].argmax(axis=1)] + 1e-30
        # A group's part of a tail leans towards the clusters of which it has more than others do.
        shares = votes[tails, None] * (own / own.mean(axis=0))
        own += (sweep.weights[tails, :, None] * shares / shares.sum(axis=2, keepdims=True)).sum(0)
        out[:] = own / own.sum(axis=1, keepdims=True)
    return weights


def translation(draws: NDArray, own: NDArray, reported: NDArray, pool: NDArray) -> NDArray:
    """Pools x a chain's own clusters x the reported ones: where the weight of each belongs.

    Chains may cut a continuum in different places, and their weights must all describe the
    reported clusters. Items that the chain's own draws leave in doubt move no weight: where
    clusters merely overlap, the translation is a renaming.
    """
    main = contingency(own, reported).argmax(axis=1)
    target = np.where(match_share(draws, own) >= _SURE, reported, main[own])
    table = np.zeros((pool.max() + 1, len(main), reported.max() + 1))
    np.add.at(table, (pool, own, target), 1)
    table = np.where(table.any(axis=2, keepdims=True), table, table.sum(axis=0))
    return (table / table.sum(axis=2, keepdims=True)).astype(np.float32)


def _votes(sweep: KeptSweep, cluster: NDArray, n_clusters: int) -> NDArray:
    """Components x clusters: where the sampled members lie."""
    cells = np.arange(len(sweep.members))[:, None] * n_clusters + cluster[sweep.members]
    return np.bincount(cells.ravel(), minlength=len(cells) * n_clusters).reshape(-1, n_clusters)
