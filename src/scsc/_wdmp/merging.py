"""Greedy merges of components by their marginal likelihood, for the search."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

from scsc._posterior.agglomeration import agglomerate, cut_tree
from scsc._wdmp.atoms import log_evidence, pooled_evidence
from scsc._wdmp.joining import EMPTY, Joiner
from scsc._wdmp.state import MixtureModel, MixtureState


def merge_needless(model: MixtureModel, mixture: MixtureState) -> NDArray:
    """Per occupied component, its component once no merge raises the posterior."""
    return cut_tree(_merge_tree(model, mixture, None, 0.0), 0.0)


def merge_within_clusters(
    model: MixtureModel, mixture: MixtureState, joiner: Joiner, at_most: int
) -> NDArray:
    """The same, down to ``at_most`` components, at the least loss and sparing distinct clusters."""
    joined = joiner.join(mixture)
    linkage = _merge_tree(model, mixture, joined[joined != EMPTY], np.inf)
    linkage[max(len(linkage) + 1 - at_most, 0) :, 2] = np.inf
    return cut_tree(linkage, np.inf)


def _merge_tree(
    model: MixtureModel, mixture: MixtureState, cluster: NDArray | None, limit: float
) -> NDArray:
    """Greedy merges of the occupied components by their log odds of being apart."""
    sizes = mixture.counts.sum(axis=1)
    moments, sizes = mixture.moments[sizes > 0], sizes[sizes > 0]
    of_nothing = log_evidence(model, np.zeros_like(moments[0]))
    own = np.array([log_evidence(model, entry) for entry in moments])

    def log_odds_apart(one: int, others: NDArray) -> NDArray:
        gain = own[one] + own[others] - of_nothing - pooled_evidence(model, moments, one, others)
        gain += betaln(sizes[one] + 1, sizes[others] + 1)
        return gain if cluster is None else np.where(cluster[others] == cluster[one], gain, np.inf)

    def pool(kept: int, gone: int) -> None:
        moments[kept] += moments[gone]
        sizes[kept] += sizes[gone]
        own[kept] = log_evidence(model, moments[kept])

    return agglomerate(len(sizes), log_odds_apart, pool, limit)
