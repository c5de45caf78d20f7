"""Splits and merges for any Psi."""

import math

import numpy as np
from numpy.random import Generator

from scsc._mcmc.jit import kernel
from scsc._wdmp.factors import assign, factors_in_turn
from scsc._wdmp.matrix_weights import MatrixState, energy
from scsc._wdmp.mixture import absorb
from scsc._wdmp.split_merge import apply_split, is_accepted, pick_pair, propose_halves
from scsc._wdmp.state import MAX_COMPONENTS, Items, MixtureModel, MixtureState


@kernel
def split_merge_matrix(
    model: MixtureModel,
    items: Items,
    mixture: MixtureState,
    state: MatrixState,
    n_attempts: int,
    rng: Generator,
) -> None:
    """Split or merge components, drawing the factors of the new ones afresh.

    One more component means a larger total weight, so a split also stretches the other
    components and shrinks u.
    """
    factors, n_groups = state.factors, len(model.block)
    pseudocounts, members = np.zeros(n_groups), np.zeros(n_groups)
    mean_variance = 0.0
    for group, block in enumerate(model.block):
        members[block] += 1
        excess = model.alpha * (state.precision[group, group] - 1) / 2
        pseudocounts[block] += (max(excess, 0.0) - pseudocounts[block]) / members[block]
        mean_variance += 1 / (state.precision[group, group] * n_groups)
    fresh = np.empty((2, *factors.shape[1:]))
    rates, merged = np.empty(n_groups), np.empty(n_groups)
    for _ in range(n_attempts):
        pair = pick_pair(items, rng)
        first, second = np.intp(mixture.labels[pair[0]]), np.intp(mixture.labels[pair[1]])
        halves = propose_halves(model, items, mixture, pair, pseudocounts, rng)
        size, is_split = mixture.size[0], halves.is_split
        n_merged = size - (not is_split)
        stretch = (1 + mean_variance / n_merged) ** (1.0 if is_split else -1.0)
        for group in range(n_groups):
            rates[group] = state.rates[group] / stretch
            merged[group] = halves.counts[0, group] + halves.counts[1, group]

        change = ((n_merged - 1) * n_groups * model.alpha - merged.sum()) * math.log(stretch)
        for m in range(size):
            if m in (first, second):
                change -= factors_in_turn(
                    state.root, state.rates, mixture.counts[m], factors[m], False, rng
                )
            else:
                change -= (stretch - 1) * energy(model, state, m).sum()
        for side in range(1 + is_split):
            counts = halves.counts[side] if is_split else merged
            change += factors_in_turn(state.root, rates, counts, fresh[side], True, rng)
        log_gain = change if is_split else -change
        if is_accepted(model, items, mixture, pair, pseudocounts, halves, log_gain, rng):
            for m in range(size):
                assign(factors[m], factors[m], math.sqrt(stretch))
            for group in range(n_groups):
                state.rates[group] = rates[group]
            assign(factors[first], fresh[0], 1.0)
            if is_split:
                assign(factors[size], fresh[1], 1.0)
                apply_split(mixture, halves)
            else:
                absorb(mixture, first, second, factors.reshape(MAX_COMPONENTS, -1))
