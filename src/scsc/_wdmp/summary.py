"""From the chains to clusters, weights and atoms in the units of the data."""

import math

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import (
    binder_draw,
    by_falling_size,
    estimate_partition,
    match_share,
    relabel,
)
from scsc._posterior.subsets import evenly_spaced
from scsc._sums import means_by
from scsc._wdmp.cluster_weights import chain_weights, cluster_of_components, translation
from scsc._wdmp.measurements import Measurements
from scsc._wdmp.records import ChainRecord
from scsc._wdmp.result import Atoms, Histogram, WdmpFit
from scsc._wdmp.scaling import is_wild
from scsc._wdmp.ties import exchange_identical, tied_features

_CANDIDATES = 40
_HISTOGRAM_BINS = 40


def summarise(
    chains: list[ChainRecord],
    data: Measurements,
    pool: NDArray,
    values: NDArray,
    rng: np.random.Generator,
) -> WdmpFit:
    """Pool the chains. ``values`` are the user's, ties and all; ``pool`` is per group."""
    kept = [sweep for chain in chains for sweep in chain.kept]
    saved = [sweep for chain in chains for sweep in chain.saved]
    draws = np.array([sweep.clusters for sweep in saved])
    raw = np.array([saved[index].components for index in evenly_spaced(len(saved), _CANDIDATES)])
    if data.item is None:
        exchange_identical(draws, np.c_[values, data.group, data.design], rng)
    cluster = estimate_partition(draws)
    labels = relabel(draws, cluster)
    by_chain = np.split(draws, len(chains))
    chain_clusters = np.array(
        [estimate_partition(part[evenly_spaced(len(part), _CANDIDATES)]) for part in by_chain]
    )
    weights = [
        np.einsum(
            "dgj,gjk->dgk",
            chain_weights(chain.kept, own),
            translation(part, own, cluster, pool[data.group]),
        )
        for chain, part, own in zip(chains, by_chain, chain_clusters, strict=True)
    ]
    coefficients = np.array([sweep.coefficients for sweep in kept])
    adjusted = data.residuals(coefficients.mean(axis=0)) * data.scale + data.centre
    item = np.arange(len(adjusted)) if data.item is None else data.item
    scalars = {name: np.array([s.scalars[name] for s in kept]) for name in kept[0].scalars}
    scalars["log_likelihood"] -= len(item) * np.log(math.sqrt(2 * math.pi) * data.scale).sum()
    n_draws = len(chains[0].kept)
    positions = np.array(
        [c * n_draws + s.position for c, ch in enumerate(chains) for s in ch.saved]
    )
    return WdmpFit(
        cluster=cluster,
        raw_cluster=by_falling_size(raw[binder_draw(raw)]),
        confidence=match_share(labels, cluster).astype(np.float32),
        labels=labels,
        chain_clusters=chain_clusters,
        cluster_means=_cluster_means(cluster[item], adjusted),
        weights=np.concatenate(weights)[:, pool],
        coefficients=coefficients * data.scale / data.design_scale[:, None],
        scalars=scalars,
        saved=positions,
        atoms=Atoms(
            weights=_padded([sweep.weights for sweep in saved], 0)[:, :, pool],
            means=_padded([sweep.means for sweep in saved], np.nan) * data.scale + data.centre,
            variances=_padded([sweep.variances for sweep in saved], np.nan) * data.scale**2,
            cluster=_padded([cluster_of_components(kept[i], cluster) for i in positions], -1),
        ),
        histogram=_histogram(adjusted, data.group[item]) if adjusted.shape[1] == 1 else None,
        pair_means=None if data.item is None else means_by(item, adjusted)[:, 0],
        tied_features=tied_features(values, cluster) if data.item is None else np.empty(0, int),
    )


def _cluster_means(labels: NDArray, values: NDArray) -> NDArray:
    """Wild values count only in a cluster that they fill."""
    wild = is_wild(values)
    counted = ~wild | (means_by(labels, wild[:, None].astype(float))[labels, 0] > 0.5)
    return means_by(labels[counted], values[counted])


def _histogram(values: NDArray, group: NDArray) -> Histogram:
    edges = np.histogram_bin_edges(values[~is_wild(values)], _HISTOGRAM_BINS)
    counts = np.histogram2d(group, values[:, 0], (np.arange(group.max() + 2), edges))[0]
    return Histogram(edges, counts.astype(np.int64))


def _padded(arrays: list[NDArray], fill: float) -> NDArray:
    """Stack arrays whose first axes differ in length."""
    shape = len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]
    stacked = np.full(shape, fill, arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked
