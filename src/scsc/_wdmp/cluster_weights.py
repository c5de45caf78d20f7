"""The groups' weights of the reported clusters, from their weights of the components."""

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import contingency, match_share
from scsc._wdmp.joining import EMPTY
from scsc._wdmp.records import KeptSweep
from scsc._wdmp.state import MixtureState

_SURE = 0.9


def follow_items(weights: NDArray, mixture: MixtureState, pool: NDArray, cores: NDArray) -> NDArray:
    """Components x pools weights, once the items of the tails have gone to their ``cores``.

    A pool's weight of a tail follows its own items. One more item's worth follows the whole tail,
    in which the pool may have none.
    """
    moved, shared = np.flatnonzero(cores != mixture.labels), weights.astype(np.float32)
    if len(moved):
        tail, core, pool = mixture.labels[moved], cores[moved], pool[moved]
        each, flows = weights / (mixture.counts[: len(weights)] + 1), contingency(tail, core)
        shared[np.flatnonzero(flows.any(axis=1))] = 0
        np.add.at(shared, (core, pool), each[tail, pool].astype(np.float32))
        shares = flows / np.maximum(flows.sum(axis=1, keepdims=True), 1)
        shared[: shares.shape[1]] += shares.T @ each[: len(shares)]
    return shared


def cluster_of_components(sweep: KeptSweep, cluster: NDArray) -> NDArray:
    """Per component, the cluster that holds most of its items; -1 if it is empty."""
    component = np.repeat(np.arange(len(sweep.members)), sweep.members.shape[1])
    votes = contingency(component, cluster[sweep.members.ravel()])
    return np.where(sweep.joined == EMPTY, -1, votes.argmax(axis=1))


def chain_weights(sweeps: list[KeptSweep], cluster: NDArray) -> NDArray:
    """Draws x pools x clusters. Components count whole, and empty ones not at all."""
    clusters = np.arange(cluster.max() + 1)
    weights = np.empty((len(sweeps), sweeps[0].weights.shape[1], len(clusters)), np.float32)
    for out, sweep in zip(weights, sweeps, strict=True):
        own = sweep.weights.T @ (cluster_of_components(sweep, cluster)[:, None] == clusters) + 1e-30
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
