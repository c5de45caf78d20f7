"""One chain from start to end."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._posterior.subsets import evenly_spaced
from scsc._wdmp.atoms import means_and_variances
from scsc._wdmp.cluster_weights import follow_items
from scsc._wdmp.halving import subdivide
from scsc._wdmp.joining import Joiner
from scsc._wdmp.records import ChainRecord, KeptSweep, SavedSweep
from scsc._wdmp.result import WdmpSettings
from scsc._wdmp.sampler import MixtureSampler, WdmpTarget
from scsc._wdmp.search import SWEEPS_PER_ROUND, search

_MOST_ROUNDS = 8
_KMEANS_CLUSTERS = 20
_SAMPLED_MEMBERS = 63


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
        cores = joiner.share_out_tails(mixture, sampler.items, joined)
        weights = follow_items(sampler.weights, mixture, sampler.items.group, cores)
        members = _members(mixture.labels, sizes)
        record.kept.append(KeptSweep(scalars, weights, joined, members, sampler.coefficients))
        if position in to_save:
            labels = mixture.labels.copy(), joined.astype(np.uint8)[cores]
            atoms = sampler.weights.astype(np.float32), *means_and_variances(sampler.atoms)
            record.saved.append(SavedSweep(position, *labels, *atoms))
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
