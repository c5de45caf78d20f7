"""From W-DMP's chains to clusters, weights and atoms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import (
    binder_draw,
    by_falling_size,
    evenly_spaced,
    membership,
    relabel,
)

if TYPE_CHECKING:
    from scsc._wdmp.sampler import Draw, Snapshot

_CANDIDATES = 40


@dataclass(frozen=True)
class Summary:
    """The posterior in the labels of the reported clusters. Draws run over all chains in turn."""

    cluster: NDArray
    raw_cluster: NDArray
    confidence: NDArray
    labels: NDArray
    """Saved draws x units."""
    chain_clusters: list[NDArray]
    """The clusters that each chain would report by itself."""
    draws: list[Draw]
    weights: NDArray
    """Draws x pools x clusters."""
    saved: NDArray
    """The positions of the saved draws among all."""
    atoms: dict[str, NDArray]
    """Saved draws x components (x pools or dimensions), standardised."""


def summarise(chains: list[tuple[list[Draw], dict[int, Snapshot]]]) -> Summary:
    """Pool the chains."""
    draws = [draw for kept, _ in chains for draw in kept]
    n_draws = len(chains[0][0])
    saved = np.array([c * n_draws + i for c, (_, shots) in enumerate(chains) for i in shots])
    snapshots = [shot for _, shots in chains for shot in shots.values()]
    joined = np.array([shot.joined[shot.labels] for shot in snapshots])
    cluster = estimate_partition(joined)
    labels = relabel(joined, cluster)
    raw = np.array([snapshots[i].labels for i in evenly_spaced(len(snapshots), _CANDIDATES)])
    n_clusters = cluster.max() + 1
    homes = [_homes(draw.delegates, cluster, n_clusters) for draw in draws]
    weights = np.array(
        [
            draw.weights.T @ (home[:, None] == np.arange(n_clusters))
            for draw, home in zip(draws, homes, strict=True)
        ]
    )
    weights /= weights.sum(axis=2, keepdims=True)
    return Summary(
        cluster=cluster,
        raw_cluster=by_falling_size(raw[binder_draw(raw)]),
        confidence=membership(labels, n_clusters)[np.arange(len(cluster)), cluster],
        labels=labels,
        chain_clusters=[estimate_partition(part) for part in np.split(joined, len(chains))],
        draws=draws,
        weights=weights,
        saved=saved,
        atoms={
            "weights": _padded([draws[i].weights for i in saved], 0),
            "means": _padded([shot.means for shot in snapshots], np.nan),
            "variances": _padded([shot.variances for shot in snapshots], np.nan),
            "cluster": _padded([homes[i] for i in saved], -1),
        },
    )


def estimate_partition(draws: NDArray) -> NDArray:
    """The Binder draw, freed of the noise of a single draw.

    Its clusters stay if they recur in most draws, and each unit goes to its most frequent one.
    """
    candidates = draws[evenly_spaced(len(draws), _CANDIDATES)]
    best = by_falling_size(candidates[binder_draw(candidates)])
    shares = membership(relabel(draws, best), best.max() + 1)
    support = np.bincount(best, shares[np.arange(len(best)), best]) / np.bincount(best)
    shares[:, (support <= 0.5) & (support < support.max())] = -1
    return by_falling_size(shares.argmax(axis=1))


def _homes(delegates: NDArray, cluster: NDArray, n_clusters: int) -> NDArray:
    """Per component, the reported cluster that holds most of its units; -1 if it is empty."""
    votes = (cluster[delegates][:, :, None] == np.arange(n_clusters)).sum(axis=1)
    return np.where(delegates[:, 0] < 0, -1, votes.argmax(axis=1))


def _padded(arrays: list[NDArray], fill: float) -> NDArray:
    """Stack arrays whose first axes differ in length."""
    shape = len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]
    stacked = np.full(shape, fill, arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked
