"""One set of states for all chains, and effects that are free of each draw's own labels."""

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import (
    binder_draw,
    by_falling_size,
    contingency,
    estimate_partition,
    membership,
    relabel,
)
from scsc._posterior.subsets import evenly_spaced
from scsc._wu_luo.chain import KeptSweeps
from scsc._wu_luo.result import EffectDraws

_STORED_DRAWS = 100


def pool_states(
    chains: list[KeptSweeps], log_likelihoods: NDArray, *, labels_are_fixed: bool
) -> tuple[NDArray, NDArray, NDArray]:
    """The reported states, thinned draws in their labels, and each chain's own states.

    Chains seldom trade one set of states for another, so those of one chain are reported: the
    likelier of two, or the most central of more.
    """
    kept = evenly_spaced(len(chains[0].states), -(-_STORED_DRAWS // len(chains)))
    thinned = np.array([[chain.states[sweep] for sweep in kept] for chain in chains])
    if labels_are_fixed:
        n_states = int(thinned.max()) + 1
        own = np.array([membership(draws, n_states).argmax(axis=1) for draws in thinned])
        best, draws = own[0], np.concatenate(thinned)
    else:
        own = np.array([estimate_partition(draws) for draws in thinned])
        best = own[binder_draw(own) if len(own) > 2 else log_likelihoods.argmax()]
        draws = np.concatenate(
            [
                _holders(states, best).astype(thinned.dtype)[relabel(draws, states)]
                for draws, states in zip(thinned, own, strict=True)
            ]
        )
    voted = _follow_votes(best, draws)
    states = by_falling_size(voted)
    return states, _holders(voted, states).astype(draws.dtype)[draws], own.astype(draws.dtype)


def estimate_subgroups(draws: NDArray) -> NDArray:
    """The Binder draw. Voting would dissolve subgroups that only proportions set apart."""
    return by_falling_size(draws[binder_draw(draws)])


def pool_effects(
    chains: list[KeptSweeps], states: NDArray, subgroups: NDArray
) -> tuple[EffectDraws, EffectDraws]:
    """In each draw, a reported cluster takes the effects of the cluster that holds most of it."""
    of_states, of_subgroups = [], []
    for chain in chains:
        for sweep, swept in enumerate(chain.effects):
            effects = swept.of_subgroups[..., _holders(subgroups, chain.subgroups[sweep])]
            reference = effects[..., :1]
            of_states.append(
                swept.of_states[..., _holders(states, chain.states[sweep])] + reference
            )
            of_subgroups.append(effects - reference)

    def collect(sweeps: list[NDArray]) -> EffectDraws:
        draws = np.concatenate(sweeps)
        by_chain = draws.reshape(len(chains), -1, *draws.shape[1:])
        return EffectDraws(draws.mean(axis=0, dtype=float), by_chain)

    return collect(of_states), collect(of_subgroups)


def _holders(labels: NDArray, others: NDArray) -> NDArray:
    """For each label, the other partition's label that holds most of its items."""
    return contingency(labels, others).argmax(axis=1)


def _follow_votes(states: NDArray, draws: NDArray) -> NDArray:
    """Move the cells that the pooled draws place in another state, unless that empties theirs."""
    votes = membership(draws, states.max() + 1)
    outvoted = votes.max(axis=1) > votes[np.arange(len(states)), states]
    outvoted &= np.isin(states, states[~outvoted])
    return np.where(outvoted, votes.argmax(axis=1), states)
