"""Jumps between modes, and so between numbers of components.

An independence Metropolis-Hastings move (Tierney 1994) whose proposals are Gibbs conditionals that
were recorded beforehand. The posterior is invariant whatever they are.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._cohort.subjects.mixture.evidence import Mixture, Partition, log_posterior, log_sum
from scsc._cohort.subjects.mixture.gibbs import choose, sweep
from scsc._mcmc.jit import kernel

_TRIES = 2


class Proposals(NamedTuple):
    """Equally likely product distributions, padded to the largest number of components."""

    n_components: NDArray
    labels: NDArray  # proposals x subjects x components: probabilities
    log_labels: NDArray
    levels: NDArray  # proposals x components x levels: probabilities


@kernel
def _match(proposals: Proposals, index: int, state: Partition) -> NDArray:
    """The one naming of the state's components under which a proposal may propose it.

    Pairs are taken greedily, by how far their overlap exceeds that of chance.
    """
    labels, count, chances = state.labels, len(state.levels), proposals.labels[index]
    overlap, sizes, expected = np.zeros((count, count)), np.zeros(count), np.zeros(count)
    order, n_seen = np.empty(count, np.int64), 0  # Ties go by first appearance, not by name.
    for subject, label in enumerate(labels):
        if sizes[label] == 0:
            order[n_seen] = label
            n_seen += 1
        sizes[label] += 1
        for other in range(count):
            overlap[label, other] += chances[subject, other]
            expected[other] += chances[subject, other]
    names, taken = np.full(count, -1), np.zeros(count, np.bool_)
    for _ in range(count):
        best, own, name = -np.inf, 0, 0
        for label in order:
            for other in range(count):
                excess = overlap[label, other] - sizes[label] * expected[other] / len(labels)
                if names[label] < 0 and not taken[other] and excess > best:
                    best, own, name = excess, int(label), other
        names[own], taken[name] = name, True
    return names


@kernel
def _log_proposal(proposals: Proposals, state: Partition) -> float:
    """The log probability that the state is proposed, up to a constant."""
    terms, log_labels = np.full(len(proposals.n_components), -1e300), proposals.log_labels
    for index in range(len(terms)):
        if proposals.n_components[index] == len(state.levels):
            names, total = _match(proposals, index, state), 0.0
            for subject, label in enumerate(state.labels):
                total += log_labels[index, subject, names[label]]
            for label, level in enumerate(state.levels):
                total += np.log(proposals.levels[index, names[label], level])
            terms[index] = total
    return log_sum(terms)


@kernel
def jump(mixture: Mixture, proposals: Proposals, state: Partition, rng: Generator) -> Partition:
    """Propose whole new states a few times, and return the last that was accepted."""
    current = np.inf  # The state's log importance weight, once it is needed.
    for _ in range(_TRIES):
        index = int(rng.random() * len(proposals.n_components))
        count = proposals.n_components[index]
        new = Partition(np.empty(len(state.labels), np.int64), np.empty(count, np.int64))
        sizes = np.zeros(count)
        for subject in range(len(state.labels)):
            new.labels[subject] = choose(proposals.labels[index, subject, :count], rng.random())
            sizes[new.labels[subject]] += 1
        valid = True
        for label in range(count):
            new.levels[label] = choose(proposals.levels[index, label], rng.random())
            valid &= sizes[label] > 0
        if valid:
            for label, name in enumerate(_match(proposals, index, new)):
                valid &= name == label
        if valid:
            if current == np.inf:
                current = log_posterior(mixture, state) - _log_proposal(proposals, state)
            weight = log_posterior(mixture, new) - _log_proposal(proposals, new)
            if np.log(rng.random()) < weight - current:
                state, current = new, weight
    return state


@kernel
def advance(
    mixture: Mixture,
    proposals: Proposals,
    state: Partition,
    draws: NDArray,
    thinning: int,
    rng: Generator,
) -> Partition:
    """Alternate jumps and sweeps, and fill ``draws`` with labels."""
    for row in draws:
        for _ in range(thinning):
            state = jump(mixture, proposals, state, rng)
            sweep(mixture, state, rng)
        for subject, label in enumerate(state.labels):
            row[subject] = label
    return state
