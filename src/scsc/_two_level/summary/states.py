"""One set of states for all chains, and the draws in its labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.agglomeration import cut_tree
from scsc._posterior.partitions import (
    binder_draw,
    by_falling_size,
    contingency,
    evenly_spaced,
    membership,
    relabel,
)
from scsc._two_level.chain import Draws, Problem
from scsc._two_level.summary.profiles import profile_states
from scsc._two_level.summary.type_tree import build_type_tree

_STORED_DRAWS = 100


class ChainStates(NamedTuple):
    """A chain's own summary, which owes nothing to the other chains."""

    draws: NDArray
    """Thinned draws x cells, in the labels of ``point``."""
    point: NDArray
    linkage: NDArray
    log_likelihood: float


class States(NamedTuple):
    """The reported states, with all chains' draws in their labels."""

    point: NDArray
    """By cell, coded by falling size."""
    draws: NDArray
    linkage: NDArray
    chains: list[ChainStates]


def summarise_chain(draws: Draws, problem: Problem, n_chains: int) -> ChainStates:
    """Each cell's most frequent state, and the chain's tree of those states."""
    kept = evenly_spaced(len(draws.labels), -(-_STORED_DRAWS // n_chains))
    labels = np.array([draws.labels[index] for index in kept])
    matched = relabel(labels, labels[binder_draw(labels)])
    point = by_falling_size(membership(matched, int(matched.max()) + 1).argmax(axis=1))
    matched = relabel(labels, point)
    if problem.model.original or problem.model.known_states is not None:
        linkage = _separate_leaves(point.max() + 1)
    else:
        offsets = np.mean([genes.offsets for genes in draws.snapshots.values()], axis=0)
        linkage = build_type_tree(profile_states(problem.cells, point, offsets, problem.embedding))
    log_likelihood = np.mean([scalars["log_likelihood"] for scalars in draws.scalars])
    return ChainStates(matched, point, linkage, float(log_likelihood))


def pool_chains(chains: list[ChainStates], cut: float) -> States:
    """Report the states of the chain that agrees best with the others on the types."""
    types = [cut_tree(chain.linkage, cut)[chain.point] for chain in chains]
    best = max(chains, key=lambda chain: chain.log_likelihood)
    if len(chains) > 2:
        best = chains[binder_draw(np.array(types))]
    state_type = cut_tree(best.linkage, cut)
    small = np.min_scalar_type(len(state_type) - 1)
    draws = np.concatenate(
        [
            _match_states(chain.point, best.point, state_type).astype(small)[chain.draws]
            for chain in chains
        ]
    )
    voted = _follow_votes(best.point, draws, state_type)
    point = by_falling_size(voted)
    renamed = np.arange(2 * len(state_type) - 1)
    renamed[voted] = point
    linkage = best.linkage.copy()
    linkage[:, :2] = renamed[linkage[:, :2].astype(int)]
    return States(point, renamed.astype(small)[draws], linkage, chains)


def _separate_leaves(n_leaves: int) -> NDArray:
    """A tree that no cut joins."""
    steps = np.arange(n_leaves - 1)
    joined = np.where(steps, n_leaves + steps - 1, 0)
    return np.column_stack([joined, steps + 1, np.full(len(steps), np.inf), steps + 2])


def _match_states(states: NDArray, reference: NDArray, state_type: NDArray) -> NDArray:
    """Chains tile a type differently, so match a state to a type first, then to a state in it."""
    overlap = contingency(states, reference)
    best_type = (overlap @ np.eye(state_type.max() + 1)[state_type]).argmax(axis=1)
    return np.argmax(overlap * (state_type == best_type[:, None]), axis=1)


def _follow_votes(point: NDArray, draws: NDArray, state_type: NDArray) -> NDArray:
    """Move the cells that the pooled draws place in another type, unless that empties a state."""
    votes = membership(state_type.astype(draws.dtype)[draws], state_type.max() + 1)
    outvoted = np.flatnonzero(votes.max(axis=1) > votes[np.arange(len(point)), state_type[point]])
    outvoted = outvoted[np.isin(point[outvoted], np.delete(point, outvoted))]
    in_best_type = state_type == votes[outvoted].argmax(axis=1)[:, None]
    point = point.copy()
    point[outvoted] = np.argmax(membership(draws[:, outvoted], len(state_type)) * in_best_type, 1)
    return point
