"""One chain from start to end, and what is kept of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._posterior.partitions import evenly_spaced
from scsc._wdmp.atoms import means_and_variances
from scsc._wdmp.halving import subdivide
from scsc._wdmp.joining import Joiner
from scsc._wdmp.result import WdmpSettings
from scsc._wdmp.sampler import MixtureSampler, WdmpTarget
from scsc._wdmp.search import SWEEPS_PER_ROUND, search

_MOST_ROUNDS = 8
_KMEANS_CLUSTERS = 20
_SAMPLED_MEMBERS = 63


class KeptSweep(NamedTuple):
    """What is kept of every sweep after warm-up."""

    scalars: dict[str, float]
    weights: NDArray
    """Components x pools."""
    joined: NDArray
    """Per component, its cluster in this draw; or EMPTY, or TAIL."""
    members: NDArray
    """Components x a few of their items, which say where a component is."""
    coefficients: NDArray


class SavedSweep(NamedTuple):
    """What is also kept of the saved draws."""

    position: int
    components: NDArray
    clusters: NDArray
    """Per item, before and after joining."""
    means: NDArray
    variances: NDArray
    """Components x dimensions, standardised."""


class ChainRecord(NamedTuple):
    """All that a chain returns."""

    kept: list[KeptSweep]
    saved: list[SavedSweep]


def run_chain(
    target: WdmpTarget, settings: WdmpSettings, n_saved: int, chain: Chain
) -> ChainRecord:
    """Up to half of the warm-up is a search."""
    n_rounds = min(settings.n_warmup // (2 * SWEEPS_PER_ROUND), _MOST_ROUNDS)
    joiner = Joiner(target.model, target.data, settings.min_separation)
    items = target.data.items(target.data.least_squares())
    start = _start(items.values, settings.init, chain.rng)
    start = search(target.model, items, start, n_rounds, joiner, chain)
    sampler = MixtureSampler(target, start, chain)
    for _ in range(settings.n_warmup - n_rounds * SWEEPS_PER_ROUND):
        sampler.sweep()
    record, mixture = ChainRecord([], []), sampler.mixture
    to_save = set(evenly_spaced(settings.n_draws, n_saved).tolist())
    for position in range(settings.n_draws):
        sampler.sweep()
        joined = joiner.join(mixture)
        sizes = mixture.counts[: len(joined)].sum(axis=1).astype(np.intp)
        scalars = {
            "log_likelihood": sampler.log_likelihood,
            "n_clusters": joined.max() + 1,
            "n_raw_clusters": np.count_nonzero(sizes),
            "n_components": len(sizes),
            **sampler.hyperparameters(),
        }
        weights, members = sampler.weights.astype(np.float32), _members(mixture.labels, sizes)
        record.kept.append(KeptSweep(scalars, weights, joined, members, sampler.coefficients))
        if position in to_save:
            labels = mixture.labels.copy(), joiner.label(mixture, sampler.items, joined)
            record.saved.append(SavedSweep(position, *labels, *means_and_variances(sampler.atoms)))
    return record


def _start(values: NDArray, init: str | NDArray, rng: np.random.Generator) -> NDArray:
    if not isinstance(init, str):
        return init
    labels = np.zeros(len(values), np.intp)
    return subdivide(values, labels, _KMEANS_CLUSTERS, rng) if init == "kmeans" else labels


def _members(labels: NDArray, sizes: NDArray) -> NDArray:
    """Evenly spaced items of each component; any items, for an empty one."""
    steps = sizes[:, None] * np.arange(_SAMPLED_MEMBERS) // _SAMPLED_MEMBERS
    ranks = (np.cumsum(sizes) - sizes)[:, None] + steps
    return np.argsort(labels, kind="stable").take(ranks, mode="clip").astype(np.int32)
