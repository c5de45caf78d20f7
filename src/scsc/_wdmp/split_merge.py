"""The part of a split or merge that concerns units and atoms, by sequential allocation.

A sampler of the weights picks a pair, calls ``begin_move``, proposes its own parameters for the
new partition, and hands their share of the acceptance ratio to ``is_accepted``.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.atoms import add_unit, log_evidence, predictive_atom
from scsc._wdmp.likelihood import load_unit, log_densities, new_batch, prepare_atoms
from scsc._wdmp.state import BATCH, MAX_COMPONENTS, Mixture, Model, Units
from scsc._wdmp.variates import draw_index, log_uniform

_CANDIDATES = 16


class Move(NamedTuple):
    """A cluster and its two halves. One of the two states is current, the other proposed."""

    is_split: bool
    members: NDArray
    """The cluster's units, starting with the pair that seeds the halves."""
    sides: NDArray
    """Per member, its half."""
    counts: NDArray
    """Halves x groups."""
    moments: NDArray
    """Per half."""
    log_proposal: float
    """Log probability of proposing these halves; left at 0 for a merge until it is needed."""


@kernel
def pick_pair(units: Units, rng: Generator) -> tuple[int, int]:
    """Two distinct units, often close ones, which wastes fewer attempts on hopeless merges.

    The choice does not depend on the state, so it drops out of the acceptance ratio.
    """
    n_units, n_dims = units.values.shape
    first = second = draw_index(n_units, rng)
    nearest = math.inf
    for _ in range(1 + draw_index(_CANDIDATES, rng)):
        other = (first + 1 + draw_index(n_units - 1, rng)) % n_units
        distance = 0.0
        for p in range(n_dims):
            distance += (units.values[first, p] - units.values[other, p]) ** 2
        if distance < nearest:
            second, nearest = other, distance
    return first, second


@inline
def begin_move(
    model: Model,
    units: Units,
    mixture: Mixture,
    pair: tuple[int, int],
    pull: NDArray,
    rng: Generator,
) -> Move:
    """Propose halves if the pair shares a component, else take its two components as halves.

    ``pull`` says, per block, how many units' worth a group leans on the block's proportions.
    """
    first, second = mixture.labels[pair[0]], mixture.labels[pair[1]]
    if first == second:
        return _deal(model, units, mixture, pair, pull, -math.inf, rng)
    counts = np.empty((2, mixture.counts.shape[1]))
    moments = np.empty((2, *model.base_moments.shape))
    for side, component in enumerate((first, second)):
        for group in range(counts.shape[1]):
            counts[side, group] = mixture.counts[component, group]
        _copy(mixture.moments[component], moments[side])
    return Move(False, np.empty(0, np.intp), np.empty(0, np.uint8), counts, moments, 0.0)


@inline
def is_accepted(
    model: Model,
    units: Units,
    mixture: Mixture,
    pair: tuple[int, int],
    pull: NDArray,
    move: Move,
    log_gain: float,
    rng: Generator,
) -> bool:
    """Decide on a move. ``log_gain`` is the weights' share of the ratio, split over merged."""
    n_merged = mixture.size[0] - (not move.is_split)
    log_gain += math.log(model.extra_components * (n_merged + 1) / n_merged)
    log_gain += split_evidence(model, move.moments[0], move.moments[1])
    if move.is_split:
        return mixture.size[0] < MAX_COMPONENTS and log_uniform(rng) < log_gain - move.log_proposal
    needed = log_uniform(rng) + log_gain
    if not needed < 0:
        return False
    return _deal(model, units, mixture, pair, pull, needed, rng).log_proposal > needed


@kernel
def apply_split(mixture: Mixture, move: Move) -> None:
    """Leave the first half where it is, and make the second a new last component."""
    old, new = np.intp(mixture.labels[move.members[0]]), mixture.size[0]
    mixture.size[0] += 1
    for position in range(len(move.members)):
        if move.sides[position]:
            mixture.labels[move.members[position]] = new
    for side, component in enumerate((old, new)):
        for group in range(move.counts.shape[1]):
            mixture.counts[component, group] = move.counts[side, group]
        _copy(move.moments[side], mixture.moments[component])


@kernel
def split_evidence(model: Model, first: NDArray, second: NDArray) -> float:
    """Log Bayes factor of an atom for each of two sets of moments, against one for both."""
    both = np.zeros(first.shape)
    total = log_evidence(model, first) + log_evidence(model, second) - log_evidence(model, both)
    for p in range(len(both)):
        for q in range(p + 1):
            both[p, q] = first[p, q] + second[p, q]
    return total - log_evidence(model, both)


@kernel
def _deal(
    model: Model,
    units: Units,
    mixture: Mixture,
    pair: tuple[int, int],
    pull: NDArray,
    floor: float,
    rng: Generator,
) -> Move:
    """Deal the pair's clusters to two halves in random order, each unit given those before it.

    For a merge the halves are the present clusters, and only the probability counts: dealing
    stops once its log falls below ``floor``.
    """
    labels, alpha = mixture.labels, model.alpha
    is_split = labels[pair[0]] == labels[pair[1]]
    members = _members(labels, pair)
    sides = np.empty(len(members), np.uint8)
    counts, block_counts = np.zeros((2, len(model.block))), np.zeros((2, len(pull)))
    moments = np.zeros((2, *model.base_moments.shape))
    atoms, prepared = np.empty(moments.shape), np.empty((0, 0, 0), np.float32)
    batch, scores = new_batch(units), np.empty((2, BATCH), np.float32)
    start, refresh, log_proposal = 0, 2, 0.0
    while start < len(members) and log_proposal > floor:
        n = 2 if start == 0 else min(1 + start // 4, BATCH, len(members) - start)
        if start >= refresh:
            refresh = start + start // 5
            for side in range(2):
                predictive_atom(model, moments[side], atoms[side])
            prepared = prepare_atoms(atoms)
        if start:
            for i in range(start, start + n):
                other = i + draw_index(len(members) - i, rng)
                members[i], members[other] = members[other], members[i]
                load_unit(batch, i - start, units, members[i])
            log_densities(batch, n, prepared, scores)
        probability = 1.0
        for i in range(n):
            unit, side = members[start + i], i
            group = np.uintp(units.group[unit])
            block = np.uintp(model.block[group])
            if start:
                in_first, in_second = alpha + block_counts[0, block], alpha + block_counts[1, block]
                in_block = in_first + in_second
                stay = (alpha + counts[0, group]) * in_block + pull[block] * in_first
                leave = (alpha + counts[1, group]) * in_block + pull[block] * in_second
                leave *= math.exp(min(max(scores[1, i] - scores[0, i], -40.0), 40.0))
                if is_split:
                    side = int(rng.random() * (stay + leave) < leave)
                else:
                    side = int(labels[unit] == labels[pair[1]])
                probability *= (leave if side else stay) / (stay + leave)
                if probability < 1e-200:
                    log_proposal, probability = log_proposal + math.log(probability), 1.0
            sides[start + i] = side
            counts[side, group] += 1
            block_counts[side, block] += 1
            add_unit(moments, side, units, unit, 1.0)
        log_proposal += math.log(probability)
        start += n
    return Move(is_split, members, sides, counts, moments, log_proposal)


@inline
def _members(labels: NDArray, pair: tuple[int, int]) -> NDArray:
    """The pair, then the other units of its clusters."""
    members = np.empty(len(labels) + 1, np.intp)
    members[0], members[1] = pair
    first, second, n = labels[pair[0]], labels[pair[1]], 2
    for unit in range(len(labels)):
        members[np.uintp(n)] = unit
        is_member = (labels[unit] == first) | (labels[unit] == second)
        n += is_member & (unit != pair[0]) & (unit != pair[1])
    return members[:n]


@inline
def _copy(source: NDArray, target: NDArray) -> None:
    # Assigning to a slice takes numba a second to compile.
    for p in range(len(source)):
        for q in range(p + 1):
            target[p, q] = source[p, q]
