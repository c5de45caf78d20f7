"""The part of a split or merge that concerns items and atoms: sequential allocation (Dahl 2003).

A sampler of the weights picks a pair, calls ``propose_halves``, proposes its own parameters for the
new partition, and hands their share of the acceptance ratio to ``is_accepted``.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.atoms import add_item, predictive_atom, split_evidence
from scsc._wdmp.likelihood import load_item, log_densities, new_batch, prepare_atoms
from scsc._wdmp.state import BATCH, MAX_COMPONENTS, Items, MixtureModel, MixtureState
from scsc._wdmp.variates import draw_index, log_uniform

_CANDIDATES = 16


class Halves(NamedTuple):
    """A cluster and its two halves. One of the two states is current, the other proposed."""

    is_split: bool
    members: NDArray
    """The cluster's items, starting with the pair that seeds the halves."""
    sides: NDArray
    """Per member, its half."""
    counts: NDArray
    """Halves x groups."""
    moments: NDArray
    """Per half."""
    log_proposal: float
    """Log probability of proposing these halves; left at 0 for a merge until it is needed."""


@kernel
def pick_pair(items: Items, rng: Generator) -> tuple[int, int]:
    """Two distinct items, often close ones, which wastes fewer attempts on hopeless merges.

    The choice does not depend on the state, so it drops out of the acceptance ratio.
    """
    n_items, n_dims = items.values.shape
    first = second = draw_index(n_items, rng)
    nearest = math.inf
    for _ in range(1 + draw_index(_CANDIDATES, rng)):
        other = (first + 1 + draw_index(n_items - 1, rng)) % n_items
        distance = 0.0
        for p in range(n_dims):
            distance += (items.values[first, p] - items.values[other, p]) ** 2
        if distance < nearest:
            second, nearest = other, distance
    return first, second


@inline
def propose_halves(
    model: MixtureModel,
    items: Items,
    mixture: MixtureState,
    pair: tuple[int, int],
    pseudocounts: NDArray,
    rng: Generator,
) -> Halves:
    """Propose halves if the pair shares a component, else take its two components as halves.

    ``pseudocounts`` says, per block, how many items the block's proportions are worth to a group.
    """
    first, second = mixture.labels[pair[0]], mixture.labels[pair[1]]
    if first == second:
        return _allocate_in_turn(model, items, mixture, pair, pseudocounts, -math.inf, rng)
    counts = np.empty((2, mixture.counts.shape[1]))
    moments = np.empty((2, *model.base_moments.shape))
    for side, component in enumerate((first, second)):
        for group in range(counts.shape[1]):
            counts[side, group] = mixture.counts[component, group]
        _copy(mixture.moments[component], moments[side])
    return Halves(False, np.empty(0, np.intp), np.empty(0, np.uint8), counts, moments, 0.0)


@inline
def is_accepted(
    model: MixtureModel,
    items: Items,
    mixture: MixtureState,
    pair: tuple[int, int],
    pseudocounts: NDArray,
    halves: Halves,
    log_gain: float,
    rng: Generator,
) -> bool:
    """Decide on a move. ``log_gain`` is the weights' share of the ratio, split over merged."""
    n_merged = mixture.size[0] - (not halves.is_split)
    log_gain += math.log(model.extra_components * (n_merged + 1) / n_merged)
    log_gain += split_evidence(model, halves.moments[0], halves.moments[1])
    if halves.is_split:
        return (
            mixture.size[0] < MAX_COMPONENTS and log_uniform(rng) < log_gain - halves.log_proposal
        )
    needed = log_uniform(rng) + log_gain
    if not needed < 0:
        return False
    return (
        _allocate_in_turn(model, items, mixture, pair, pseudocounts, needed, rng).log_proposal
        > needed
    )


@kernel
def apply_split(mixture: MixtureState, halves: Halves) -> None:
    """Leave the first half where it is, and make the second a new last component."""
    old, new = np.intp(mixture.labels[halves.members[0]]), mixture.size[0]
    mixture.size[0] += 1
    for position in range(len(halves.members)):
        if halves.sides[position]:
            mixture.labels[halves.members[position]] = new
    for side, component in enumerate((old, new)):
        for group in range(halves.counts.shape[1]):
            mixture.counts[component, group] = halves.counts[side, group]
        _copy(halves.moments[side], mixture.moments[component])


@kernel
def _allocate_in_turn(
    model: MixtureModel,
    items: Items,
    mixture: MixtureState,
    pair: tuple[int, int],
    pseudocounts: NDArray,
    floor: float,
    rng: Generator,
) -> Halves:
    """Allocate the pair's clusters to two halves in random order, each item given those before it.

    For a merge the halves are the present clusters, and only the probability counts: the pass
    stops once its log falls below ``floor``.
    """
    labels, alpha = mixture.labels, model.alpha
    is_split = labels[pair[0]] == labels[pair[1]]
    members = _members(labels, pair)
    sides = np.empty(len(members), np.uint8)
    counts, block_counts = np.zeros((2, len(model.block))), np.zeros((2, len(pseudocounts)))
    moments = np.zeros((2, *model.base_moments.shape))
    atoms, prepared = np.empty(moments.shape), np.empty((0, 0, 0), np.float32)
    batch, scores = new_batch(items), np.empty((2, BATCH), np.float32)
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
                load_item(batch, i - start, items, members[i])
            log_densities(batch, n, prepared, scores)
        probability = 1.0
        for i in range(n):
            item, side = members[start + i], i
            group = np.uintp(items.group[item])
            block = np.uintp(model.block[group])
            if start:
                in_first, in_second = alpha + block_counts[0, block], alpha + block_counts[1, block]
                in_block = in_first + in_second
                stay = (alpha + counts[0, group]) * in_block + pseudocounts[block] * in_first
                leave = (alpha + counts[1, group]) * in_block + pseudocounts[block] * in_second
                leave *= math.exp(min(max(scores[1, i] - scores[0, i], -40.0), 40.0))
                if is_split:
                    side = int(rng.random() * (stay + leave) < leave)
                else:
                    side = int(labels[item] == labels[pair[1]])
                probability *= (leave if side else stay) / (stay + leave)
                if probability < 1e-200:
                    log_proposal, probability = log_proposal + math.log(probability), 1.0
            sides[start + i] = side
            counts[side, group] += 1
            block_counts[side, block] += 1
            add_item(moments, side, items, item, 1.0)
        log_proposal += math.log(probability)
        start += n
    return Halves(is_split, members, sides, counts, moments, log_proposal)


@inline
def _members(labels: NDArray, pair: tuple[int, int]) -> NDArray:
    """The pair, then the other items of its clusters."""
    members = np.empty(len(labels) + 1, np.intp)
    members[0], members[1] = pair
    first, second, n = labels[pair[0]], labels[pair[1]], 2
    for item in range(len(labels)):
        members[np.uintp(n)] = item
        is_member = (labels[item] == first) | (labels[item] == second)
        n += is_member & (item != pair[0]) & (item != pair[1])
    return members[:n]


@inline
def _copy(source: NDArray, target: NDArray) -> None:
    # Assigning to a slice takes numba a second to compile.
    for p in range(len(source)):
        for q in range(p + 1):
            target[p, q] = source[p, q]
