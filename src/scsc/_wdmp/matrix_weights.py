"""Weights for any Psi, when 2 alpha is whole.

A component's unnormalised weight in a group is half the squared length of its *factors*: 2 alpha
normals that are correlated across the groups through Psi.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.factors import assign, dot, draw_factors, elliptical_slice, factors_in_turn
from scsc._wdmp.mixture import absorb, is_empty
from scsc._wdmp.state import MAX_COMPONENTS, MixtureModel, MixtureState
from scsc._wdmp.variates import TINY, draw_gamma, draw_index, log_uniform

_SLICE_STEPS = 4


class MatrixState(NamedTuple):
    """The latent variables behind the weights, and Psi in the forms that the moves need."""

    factors: NDArray
    """Components x 2 alpha x groups."""
    rates: NDArray
    """Per group, the auxiliary u."""
    root: NDArray
    """The Cholesky factor of Psi."""
    precision: NDArray
    """The inverse of Psi."""


def start_matrix(
    model: MixtureModel, mixture: MixtureState, psi: NDArray, rng: Generator
) -> MatrixState:
    """Draw factors that fit the counts."""
    size = mixture.size[0]
    state = MatrixState(
        np.zeros((MAX_COMPONENTS, round(2 * model.alpha), len(psi))),
        mixture.counts.sum(axis=0) / (size * model.alpha),
        np.linalg.cholesky(psi),
        np.linalg.inv(psi),
    )
    for m in range(size):
        factors_in_turn(state.root, state.rates, mixture.counts[m], state.factors[m], True, rng)
    return state


@kernel
def energy(model: MixtureModel, state: MatrixState, component: int) -> NDArray:
    """Per block, minus the log prior density of a component's factors."""
    out = np.zeros(len(model.block))
    for column in state.factors[component]:
        for group, block in enumerate(model.block):
            out[block] += 0.5 * column[group] * dot(state.precision[group], column, len(column))
    return out


@inline
def _weight(factors: NDArray, component: int, group: int) -> float:
    total = 0.0
    for p in range(factors.shape[1]):
        total += factors[component, p, group] ** 2
    return max(0.5 * total, TINY)


@kernel
def draw_matrix_weights(
    model: MixtureModel, mixture: MixtureState, state: MatrixState, rng: Generator
) -> NDArray:
    """Update the empty components, the factors and u; return components x groups weights."""
    for _ in range(3):
        _birth_or_death(model, mixture, state, rng)
    size, factors = mixture.size[0], state.factors
    fresh = np.empty(factors.shape[1:])
    for m in range(size):
        new = factors_in_turn(state.root, state.rates, mixture.counts[m], fresh, True, rng)
        old = factors_in_turn(state.root, state.rates, mixture.counts[m], factors[m], False, rng)
        if log_uniform(rng) < new - old:
            assign(factors[m], fresh, 1.0)
        for _ in range(_SLICE_STEPS):
            elliptical_slice(state.root, state.rates, mixture.counts[m], factors[m], rng)
    for group in range(len(model.block)):
        _update_group(mixture, state, group, rng)
    _rescale_blocks(model, mixture, state, rng)
    weights = np.empty((size, len(model.block)))
    for group in range(len(model.block)):
        n_items = total = 0.0
        for m in range(size):
            n_items += mixture.counts[m, group]
            total += _weight(factors, m, group)
        for m in range(size):
            weights[m, group] = _weight(factors, m, group) / total
        state.rates[group] = draw_gamma(n_items, rng) / total
    return weights


@inline
def _birth_or_death(
    model: MixtureModel, mixture: MixtureState, state: MatrixState, rng: Generator
) -> None:
    """Add an empty component from the prior, or remove one."""
    size, factors, n_groups = mixture.size[0], state.factors, len(state.rates)
    empties, n_empty = np.empty(size, np.intp), 0
    for m in range(size):
        empties[n_empty] = m
        n_empty += is_empty(mixture, m)
    is_birth = rng.random() < 0.5
    if size == MAX_COMPONENTS if is_birth else n_empty == 0:
        return
    component = size if is_birth else empties[draw_index(n_empty, rng)]
    if is_birth:
        zeros = np.zeros(n_groups)
        factors_in_turn(state.root, zeros, zeros, factors[component], True, rng)
    larger = size + is_birth
    gain = math.log(model.extra_components * larger / ((larger - 1) * (n_empty + is_birth)))
    for group in range(n_groups):
        gain -= state.rates[group] * _weight(factors, component, group)
    if log_uniform(rng) < (gain if is_birth else -gain):
        if is_birth:
            mixture.size[0] += 1
        else:
            absorb(mixture, component, component, factors.reshape(MAX_COMPONENTS, -1))


@inline
def _update_group(mixture: MixtureState, state: MatrixState, group: int, rng: Generator) -> None:
    """Draw a group's factors given the other groups, then rescale them against u."""
    size, factors, precision = mixture.size[0], state.factors, state.precision[group]
    n_factors, variance = factors.shape[1], 1 / precision[group]
    mean, row = np.empty(n_factors), np.empty(n_factors)
    squares = products = 0.0
    for m in range(size):
        for p in range(n_factors):
            mean[p] = factors[m, p, group] - variance * dot(
                precision, factors[m, p], len(precision)
            )
        draw_factors(mixture.counts[m, group], state.rates[group], mean, variance, row, rng)
        squares += dot(row, row, n_factors)
        products += dot(row, mean, n_factors)
        for p in range(n_factors):
            factors[m, p, group] = row[p]
    scale, n_values = 1.0, size * n_factors
    for _ in range(5):
        step = rng.standard_normal() * 1.5 * math.sqrt(variance / n_values)
        new = scale * math.exp(step)
        gain = (new - scale) * (products - 0.5 * (new + scale) * squares) / variance
        if log_uniform(rng) < gain + n_values * step:
            scale = new
    state.rates[group] /= scale**2
    for m in range(size):
        for p in range(n_factors):
            factors[m, p, group] *= scale


@inline
def _rescale_blocks(
    model: MixtureModel, mixture: MixtureState, state: MatrixState, rng: Generator
) -> None:
    """Gibbs steps on the scale of each component in a block, then on that of the whole block."""
    size, n_groups = mixture.size[0], len(model.block)
    totals, prior_shapes = np.zeros(n_groups), np.zeros(n_groups)
    scales = np.empty((size, n_groups))
    for block in model.block:
        prior_shapes[block] += model.alpha
    for m in range(size):
        energies, counts, loads = energy(model, state, m), np.zeros(n_groups), np.zeros(n_groups)
        for group, block in enumerate(model.block):
            counts[block] += mixture.counts[m, group]
            loads[block] += state.rates[group] * _weight(state.factors, m, group)
        for block in range(n_groups):
            if prior_shapes[block]:
                shape = prior_shapes[block] + counts[block]
                scales[m, block] = draw_gamma(shape, rng) / (energies[block] + loads[block])
                totals[block] += energies[block] * scales[m, block]
    for block in range(n_groups):
        if prior_shapes[block]:
            totals[block] /= draw_gamma(size * prior_shapes[block], rng)
    for m in range(size):
        for group, block in enumerate(model.block):
            for p in range(state.factors.shape[1]):
                state.factors[m, p, group] *= math.sqrt(scales[m, block] / totals[block])
