"""Search over the number of states: halve them all, then join back what the evidence rejects."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from scsc._posterior.agglomeration import agglomerate, cut_tree
from scsc._posterior.kmeans import halve
from scsc._sums import sum_by
from scsc._wu_luo.moves.laplace import EffectLaplace
from scsc._wu_luo.position import Position
from scsc._wu_luo.search.start import best_cut


def halve_states(position: Position, aligned: NDArray, rng: np.random.Generator) -> None:
    compact_states(position, position.n_slots)
    halves = halve(aligned, position.states, position.n_slots, rng, best_cut)
    parent = np.arange(position.n_slots)
    parent[halves], position.states = position.states, halves
    _take_slots(position, parent)


def join_states(
    position: Position, subject: NDArray, laplace: EffectLaplace, max_states: int
) -> None:
    """Join the best pair of states while the approximate evidence rises, or too many remain."""
    genes, prior, used = position.genes, position.state_prior, np.flatnonzero(position.sizes())
    mean, variance = (values[genes.is_marker][:, used].T for values in laplace[:2])
    # In the prior's standard units. A union's information and score are the sums of its parts'.
    information = np.ascontiguousarray(prior.variance / variance - 1)
    score = np.ascontiguousarray((mean - prior.mean) * np.sqrt(prior.variance) / variance)
    per_cell = position.weights.concentration / len(position.states)
    cells = position.composition(subject)[:, used].T
    linkage = _join_by_evidence([information.copy(), score.copy(), cells], per_cell)
    n_joins = max(int((linkage[:, 2] < 0).sum()), len(used) - max_states)
    linkage[:, 2] = np.arange(len(linkage))
    joined = cut_tree(linkage, n_joins)

    standard = sum_by(joined, score) / (1 + sum_by(joined, information))
    effects = prior.mean + np.sqrt(prior.variance) * standard
    genes.state_effects[genes.is_marker, : len(effects)] = effects.T
    position.states = joined[np.searchsorted(used, position.states)]
    _take_slots(position, np.arange(position.n_slots))


def compact_states(position: Position, n_slots: int) -> None:
    """Keep ``n_slots`` slots, the occupied ones first."""
    source = np.argsort(-position.sizes(), kind="stable")
    position.states = np.argsort(source)[position.states]
    _take_slots(position, source[:n_slots])


def _join_by_evidence(sums: list[NDArray], per_cell: float) -> NDArray:
    """A linkage whose heights are losses in log evidence. The states' ``sums`` are used up."""

    def log_evidence(information: NDArray, score: NDArray, cells: NDArray) -> NDArray:
        effects = score**2 / (1 + information) - np.log((1 + information).astype(np.float32))
        shape = per_cell * cells.sum(axis=-1, keepdims=True)
        return effects.sum(axis=-1) / 2 + (gammaln(shape + cells) - gammaln(shape)).sum(axis=-1)

    # Zeros under dropout can bend the likelihood the wrong way, which is no information.
    np.maximum(sums[0], 0, out=sums[0])
    alone = log_evidence(*sums)

    def loss(one: int, others: NDArray) -> NDArray:
        together = log_evidence(*(values[one] + values[others] for values in sums))
        return alone[one] + alone[others] - together

    def pool(kept: int, gone: int) -> None:
        for values in sums:
            values[kept] += values[gone]
        alone[kept] = log_evidence(*(values[kept] for values in sums))

    return agglomerate(len(alone), loss, pool)


def _take_slots(position: Position, source: NDArray) -> None:
    """Give slot k the effects of slot ``source[k]``, and weights that suit the labels."""
    effects = position.genes.state_effects.take(source, axis=1)
    position.genes = position.genes._replace(state_effects=effects)
    sizes = position.sizes() + 0.1
    position.weights.shared = sizes / sizes.sum()
    position.weights.stick_order = np.argsort(-sizes, kind="stable")
