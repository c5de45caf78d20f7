"""A reversible walk over the subgroups, under a normal surrogate for the likelihood.

Subgroup effects, their mean and the proportions of states are integrated out. Subgroup 0 has no
effects. ``moves.subgroups`` corrects for the surrogate.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import lean_kernel, routine
from scsc._mcmc.nested_weights import log_stick_prior

# Shares of the steps; the rest move one subject.
_VARIANCE_STEPS, _SWAPS, _SPLIT_MERGES = 0.02, 0.03, 0.04


class WalkPriors(NamedTuple):
    """What stays fixed. The last four are the priors of the subgroup effects' mean and variance."""

    state_shape: NDArray
    """gamma times xi, for the occupied states."""
    composition_concentration: float
    subgroup_concentration: float
    mean_centre: float
    mean_variance: float
    variance_shape: float
    variance_scale: float


class SubgroupWalk(NamedTuple):
    """A subject's row holds its cells per state, its information per gene, then its score at zero.

    Its surrogate log likelihood for effects b is the sum of score * b - information * b^2 / 2.
    """

    subjects: NDArray
    labels: NDArray
    variance: NDArray
    """One number: that of the subgroup effects."""
    priors: WalkPriors
    subgroups: NDArray
    """Sums of the subjects' rows."""
    sizes: NDArray
    terms: NDArray
    """Per subgroup: its log evidence at a mean of zero, and the mean's score and information."""
    members: NDArray
    """Work array: the subjects of a split, in random order."""
    saved: NDArray
    """Work array: the labels before the step."""


@lean_kernel
def walk_subgroups(walk: SubgroupWalk, n_steps: int, rng: np.random.Generator) -> None:
    """Take steps of randomly chosen kinds, which makes the whole walk reversible."""
    labels, n_slots = walk.labels, len(walk.sizes)
    for slot in range(n_slots):
        _refresh(walk, slot)
    current = _log_target(walk)
    for _ in range(n_steps):
        for subject in range(len(labels)):
            walk.saved[subject] = labels[subject]
        kind, subject = rng.random(), int(rng.random() * len(labels))
        a, b, variance = labels[subject], int(rng.random() * n_slots), walk.variance[0]
        log_correction = 0.0
        if kind < _VARIANCE_STEPS:
            walk.variance[0] *= math.exp((rng.random() - 0.5) * 10 ** (1 - 2 * rng.random()))
        elif kind < _SWAPS:
            a = int(rng.random() * n_slots)
            for other in range(len(labels)):
                if labels[other] == a or labels[other] == b:
                    _place(walk, other, a + b - labels[other])
        elif kind < _SPLIT_MERGES:
            b, log_correction = _split_or_merge(walk, subject, b, rng)
        else:
            # Half of the time, follow another subject, since most slots are empty.
            b = labels[int(rng.random() * len(labels))] if rng.random() < 0.5 else b
            if a == b:
                continue
            anywhere = len(labels) / n_slots
            log_correction = math.log((walk.sizes[a] - 1 + anywhere) / (walk.sizes[b] + anywhere))
            _place(walk, subject, b)
        _refresh_changed(walk, a, b, kind < _VARIANCE_STEPS)
        proposed = _log_target(walk)
        if math.log(rng.random()) < proposed - current + log_correction:
            current = proposed
        else:
            walk.variance[0] = variance
            for other in range(len(labels)):
                if labels[other] != walk.saved[other]:
                    _place(walk, other, walk.saved[other])
            _refresh_changed(walk, a, b, kind < _VARIANCE_STEPS)


@routine
def _split_or_merge(
    walk: SubgroupWalk, first: int, slot: int, rng: np.random.Generator
) -> tuple[int, float]:
    """Apply a sequentially allocated split into ``slot``, or a merge (Dahl 2003).

    Returns the other subgroup involved and the log ratio of the proposals.
    """
    labels, second = walk.labels, int(rng.random() * len(walk.labels))
    a, splitting = labels[first], labels[first] == labels[second]
    b = slot if splitting else labels[second]
    if first == second or (splitting and walk.sizes[b] > 0):
        return b, -np.inf
    n_members = 0
    for subject in range(len(labels)):
        if (labels[subject] == a or labels[subject] == b) and subject != first:
            _place(walk, subject, b if subject == second else -1)
            if subject != second:
                at = int(rng.random() * (n_members + 1))
                walk.members[n_members] = walk.members[at]
                walk.members[at] = subject
                n_members += 1
    log_proposal = -math.log(len(walk.sizes))
    for subject in walk.members[:n_members]:
        log_odds = _try_place(walk, subject, b, a) - _try_place(walk, subject, a, b)
        log_stay = -max(log_odds, 0.0) - math.log1p(math.exp(-abs(log_odds)))
        leaves = math.log(rng.random()) > log_stay if splitting else walk.saved[subject] == b
        log_proposal += log_stay + (log_odds if leaves else 0.0)
        _place(walk, subject, b if leaves else a)
    if splitting:
        return b, -log_proposal
    for subject in range(len(labels)):
        if labels[subject] == b:
            _place(walk, subject, a)
    return b, log_proposal


@routine
def _try_place(walk: SubgroupWalk, subject: int, slot: int, other: int) -> float:
    _place(walk, subject, slot)
    _refresh(walk, slot)
    _refresh(walk, other)
    return _log_target(walk)


@routine
def _place(walk: SubgroupWalk, subject: int, slot: int) -> None:
    """Move a subject; slot -1 holds it out."""
    row = walk.subjects[subject]
    for target, sign in ((walk.labels[subject], -1), (slot, 1)):
        if target >= 0:
            walk.sizes[target] += sign
            total = walk.subgroups[target]
            for index in range(len(row)):
                total[index] += sign * row[index]
    walk.labels[subject] = slot


@routine
def _refresh_changed(walk: SubgroupWalk, a: int, b: int, every: bool) -> None:
    for slot in range(len(walk.sizes)):
        if every or slot in (a, b):
            _refresh(walk, slot)


@routine
def _refresh(walk: SubgroupWalk, slot: int) -> None:
    row, n_states, variance = walk.subgroups[slot], len(walk.priors.state_shape), walk.variance[0]
    evidence = mean_score = mean_information = n_cells = 0.0
    if walk.sizes[slot] > 0:
        for state, shape in enumerate(walk.priors.state_shape):
            evidence += math.lgamma(shape + row[state]) - math.lgamma(shape)
            n_cells += row[state]
        gamma = walk.priors.composition_concentration
        evidence += math.lgamma(gamma) - math.lgamma(gamma + n_cells)
    if walk.sizes[slot] > 0 and slot > 0:
        n_genes = (len(row) - n_states) // 2
        information, score = row[n_states : n_states + n_genes], row[n_states + n_genes :]
        for gene in range(n_genes):
            shrink = 1 / (1 + variance * information[gene])
            evidence += variance * score[gene] ** 2 * shrink / 2
            mean_score += score[gene] * shrink
            mean_information += information[gene] * shrink
        for start in range(0, n_genes, 16):  # One log for many genes.
            product = 1.0
            for gene in range(np.uint64(start), np.uint64(min(start + 16, n_genes))):
                product *= 1 + variance * information[gene]
            evidence -= math.log(product) / 2
    walk.terms[slot, 0], walk.terms[slot, 1] = evidence, mean_score
    walk.terms[slot, 2] = mean_information


@routine
def _log_target(walk: SubgroupWalk) -> float:
    priors, variance = walk.priors, walk.variance[0]
    total = log_stick_prior(walk.sizes, priors.subgroup_concentration)
    total -= priors.variance_shape * math.log(variance) + priors.variance_scale / variance
    score, information = priors.mean_centre / priors.mean_variance, 1 / priors.mean_variance
    for terms in walk.terms:
        total, score, information = total + terms[0], score + terms[1], information + terms[2]
    return total + (score**2 / information - math.log(information)) / 2
