"""Splits and merges when Psi has blocks."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.block_weights import BlockState, log_counts
from scsc._wdmp.mixture import absorb
from scsc._wdmp.split_merge import apply_split, is_accepted, pick_pair, propose_halves
from scsc._wdmp.state import Items, MixtureModel, MixtureState
from scsc._wdmp.variates import TINY, draw_gamma


@kernel
def split_merge_blocks(
    model: MixtureModel,
    items: Items,
    mixture: MixtureState,
    state: BlockState,
    n_attempts: int,
    rng: Generator,
) -> None:
    """Split or merge components. A split divides each block's mass, and a merge adds it up."""
    size, n_blocks = mixture.size[0], len(state.odds)
    current = log_counts(
        model, mixture.counts[:size], state.shared[:size], state.scaled_rates
    ).sum()
    whole, pseudocounts = np.empty(n_blocks), np.empty(n_blocks)
    for _ in range(n_attempts):
        pair = pick_pair(items, rng)
        first, second = np.intp(mixture.labels[pair[0]]), np.intp(mixture.labels[pair[1]])
        for block in range(n_blocks):
            whole[block] = (
                state.shared[first, block] + (first != second) * state.shared[second, block]
            )
            pseudocounts[block] = whole[block] / 2
        halves = propose_halves(model, items, mixture, pair, pseudocounts, rng)
        parts = np.empty((2, n_blocks))
        for block in range(n_blocks):
            parts[0, block], parts[1, block] = (
                state.shared[first, block],
                state.shared[second, block],
            )
        log_gain = _divide_masses(
            model, state.odds, whole, halves.counts, parts, halves.is_split, rng
        )

        size = mixture.size[0]
        counts = _proposed(mixture.counts[:size], first, second, halves.counts)
        shared = _proposed(state.shared[:size], first, second, parts)
        new = log_counts(model, counts, shared, state.scaled_rates).sum()
        log_gain += new - current if halves.is_split else current - new
        if is_accepted(model, items, mixture, pair, pseudocounts, halves, log_gain, rng):
            if halves.is_split:
                apply_split(mixture, halves)
            else:
                absorb(mixture, first, second, state.shared)
            current = new
            for m in range(len(shared)):
                for block in range(n_blocks):
                    state.shared[m, block] = shared[m, block]


@inline
def _divide_masses(
    model: MixtureModel,
    odds: NDArray,
    whole: NDArray,
    counts: NDArray,
    parts: NDArray,
    draw: bool,
    rng: Generator,
) -> float:
    """Draw ``parts`` of the masses, or keep them; return log(prior ratio * Jacobian / proposal)."""
    alpha = model.alpha
    shapes = np.zeros(parts.shape)
    for group, block in enumerate(model.block):
        discount = whole[block] / (
            whole[block] + 3 * (counts[0, group] + counts[1, group]) + 4 * alpha
        )
        for side in range(2):
            shapes[side, block] += discount * counts[side, group]
    total = 0.0
    for block in range(len(odds)):
        if odds[block] == 0:
            continue
        first, second = alpha + shapes[0, block], alpha + shapes[1, block]
        if draw:
            left, right = draw_gamma(first, rng), draw_gamma(second, rng)
            parts[0, block] = max(left / (left + right) * whole[block], TINY)
            parts[1, block] = max(right / (left + right) * whole[block], TINY)
        total += alpha * math.log(whole[block] / odds[block]) - math.lgamma(alpha)
        total += math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)
        for side in range(2):
            total -= shapes[side, block] * math.log(parts[side, block] / whole[block])
    return total


@inline
def _proposed(rows: NDArray, first: int, second: int, halves: NDArray) -> NDArray:
    """A table with a row per component, as ``apply_split`` or ``absorb`` would leave it."""
    is_split, last = first == second, len(rows) - 1
    out = np.empty((last + 2, rows.shape[1]))
    for column in range(rows.shape[1]):
        for m in range(len(rows)):
            out[m, column] = rows[m, column]
        if is_split:
            out[first, column], out[last + 1, column] = halves[0, column], halves[1, column]
        else:
            out[first, column] = halves[0, column] + halves[1, column]
            out[second, column] = out[last, column]
    return out if is_split else out[:last]
