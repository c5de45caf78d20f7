"""Weights when Psi is constant within blocks and zero between them, for any alpha.

With odds = psi / (1 - psi), the prior is a hierarchy: each block has a *shared* mass
Gamma(alpha, scale odds) per component, each group draws Poisson counts j from those masses, and
its weights are Dirichlet(alpha + j). The moves here integrate out j and the weights.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.mixture import absorb, is_empty
from scsc._wdmp.series import draw_borrowed, draw_shape, log_laguerre
from scsc._wdmp.state import MAX_COMPONENTS, MixtureModel, MixtureState
from scsc._wdmp.variates import TINY, draw_gamma, draw_poisson, log_uniform

_MAX_ODDS = 999.0  # A learnt psi stays below 0.999.


class BlockState(NamedTuple):
    """The latent variables behind the weights."""

    shared: NDArray
    """Components x blocks; zero where the odds are."""
    odds: NDArray
    """Per block, psi / (1 - psi)."""
    scaled_rates: NDArray
    """Per group, its auxiliary rate u times its block's total mass, M alpha + sum(shared).

    Unlike u, this hardly depends on the masses, so the moves hold it fixed.
    """


def start_blocks(model: MixtureModel, mixture: MixtureState, psi: NDArray) -> BlockState:
    """Give each block its expected total mass, in the proportions of its counts."""
    size, odds = mixture.size[0], psi / (1 - psi)
    shared = np.zeros((MAX_COMPONENTS, len(psi)))
    counts = model.alpha + np.array([np.bincount(model.block, n) for n in mixture.counts[:size]])
    shared[:size] = size * model.alpha * odds * counts / counts.sum(axis=0)
    return BlockState(shared, odds, mixture.counts.sum(axis=0))


@kernel
def log_counts(
    model: MixtureModel, counts: NDArray, shared: NDArray, scaled_rates: NDArray
) -> NDArray:
    """Per block, the log probability of the counts and of ``scaled_rates``, up to a constant."""
    size = len(counts)
    masses, out = _masses(model, shared), np.zeros(shared.shape[1])
    for group, block in enumerate(model.block):
        rate, n_items = scaled_rates[group] / masses[block], 0.0
        for m in range(size):
            n_items += counts[m, group]
            out[block] += log_laguerre(counts[m, group], shared[m, block] / (1 + rate), model.alpha)
        out[block] -= n_items * math.log1p(1 / rate) + size * model.alpha * math.log1p(rate)
        out[block] -= (masses[block] - size * model.alpha) * rate / (1 + rate)
    return out


@inline
def _masses(model: MixtureModel, shared: NDArray) -> NDArray:
    masses = np.zeros(shared.shape[1])
    for m in range(len(shared)):
        for block in range(len(masses)):
            masses[block] += model.alpha + shared[m, block]
    return masses


@kernel
def rescale_masses(
    model: MixtureModel,
    mixture: MixtureState,
    state: BlockState,
    psi_prior: NDArray,
    rng: Generator,
) -> None:
    """Random walks on each block's total mass, and on psi if ``psi_prior`` has two Beta shapes."""
    size, odds = mixture.size[0], state.odds
    counts, shared = mixture.counts[:size], state.shared[:size]
    shape = size * model.alpha
    current = log_counts(model, counts, shared, state.scaled_rates)
    steps, proposed = np.empty(len(odds)), np.empty(shared.shape)
    # First each block by itself, then all blocks together with the odds.
    for attempt in range(4 if len(psi_prior) else 1):
        together = attempt > 0
        for block in range(len(odds)):
            steps[block] = steps[0] if together and block else _random_step(rng)
            for m in range(size):
                proposed[m, block] = shared[m, block] * math.exp(steps[block])
        new = log_counts(model, counts, proposed, state.scaled_rates)
        masses, accept = _masses(model, shared), False
        if together:
            gain = _psi_gain(_largest(odds), steps[0], psi_prior)
            accept = log_uniform(rng) < gain + new.sum() - current.sum()
        for block in range(len(odds)):
            if not together and odds[block] > 0:
                gain = new[block] - current[block] + shape * steps[block]
                gain -= (masses[block] - shape) * math.expm1(steps[block]) / odds[block]
                accept = log_uniform(rng) < gain
            if accept and odds[block] > 0:
                current[block] = new[block]
                odds[block] *= math.exp(steps[block] * together)
                for m in range(size):
                    shared[m, block] = max(proposed[m, block], TINY)
    if len(psi_prior):
        _update_psi(shape, shared.sum(), odds, psi_prior, rng)


@inline
def _update_psi(
    shape: float, total: float, odds: NDArray, psi_prior: NDArray, rng: Generator
) -> None:
    """Random walks on the odds, given the total of the shared masses."""
    shapes = 0.0
    for value in odds:
        shapes += shape * (value > 0)
    for _ in range(5):
        step, now = rng.standard_normal() * 2 / math.sqrt(1 + shapes), _largest(odds)
        gain = _psi_gain(now, step, psi_prior) - shapes * step - total / now * math.expm1(-step)
        if log_uniform(rng) < gain:
            for block in range(len(odds)):
                odds[block] *= math.exp(step)


@inline
def _psi_gain(odds: float, step: float, psi_prior: NDArray) -> float:
    """Change in the log prior density of log(odds) when ``step`` is added."""
    new = odds * math.exp(step)
    if new > _MAX_ODDS:
        return -math.inf
    return psi_prior[0] * step - (psi_prior[0] + psi_prior[1]) * math.log((1 + new) / (1 + odds))


@inline
def _largest(values: NDArray) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, value)
    return largest


@inline
def _random_step(rng: Generator) -> float:
    """A step of random size, since the right one varies fiftyfold with the data."""
    return rng.standard_normal() * 10 ** (0.3 - 1.7 * rng.random())


@kernel
def draw_block_weights(
    model: MixtureModel, mixture: MixtureState, state: BlockState, rng: Generator
) -> NDArray:
    """Redraw the empty components, masses and rates; return components x groups weights."""
    alpha, shared, odds, counts = model.alpha, state.shared, state.odds, mixture.counts
    n_groups = len(model.block)
    masses = _masses(model, shared[: mixture.size[0]])
    rates, exposure = np.empty(n_groups), np.zeros(len(odds))
    log_stays_empty = 0.0
    for group, block in enumerate(model.block):
        rates[group] = state.scaled_rates[group] / masses[block]
        exposure[block] += rates[group] / (1 + rates[group])
        log_stays_empty -= alpha * math.log1p(rates[group])
    for block in range(len(odds)):
        log_stays_empty -= alpha * math.log1p(odds[block] * exposure[block])
    _redraw_empties(mixture, shared, model.extra_components * math.exp(log_stays_empty), rng)

    size = mixture.size[0]
    weights, borrowed = np.empty((size, n_groups)), np.empty(n_groups)
    shapes = np.zeros(n_groups)
    for m in range(size):
        lent = np.zeros(len(odds))
        for group, block in enumerate(model.block):
            x = shared[m, block] / (1 + rates[group])
            borrowed[group] = draw_borrowed(counts[m, group], x, alpha, rng)
            lent[block] += borrowed[group]
        for block in range(len(odds)):
            scale = odds[block] / (1 + odds[block] * exposure[block])
            shared[m, block] = draw_gamma(alpha + lent[block], rng) * scale
        for group, block in enumerate(model.block):
            shape = draw_shape(borrowed[group], shared[m, block] / (1 + rates[group]), alpha, rng)
            shapes[group] += shape
            weights[m, group] = draw_gamma(shape + counts[m, group], rng)
    masses = _masses(model, shared[:size])
    for group, block in enumerate(model.block):
        n_items = total = 0.0
        for m in range(size):
            n_items += counts[m, group]
            total += weights[m, group]
        for m in range(size):
            weights[m, group] /= total
        rate = draw_gamma(n_items, rng) / max(draw_gamma(shapes[group], rng), 1e-100)
        state.scaled_rates[group] = rate * masses[block]
    return weights


@inline
def _redraw_empties(mixture: MixtureState, shared: NDArray, mean: float, rng: Generator) -> None:
    for m in range(mixture.size[0] - 1, -1, -1):
        if is_empty(mixture, m):
            absorb(mixture, m, m, shared)
    occupied = mixture.size[0]
    while True:
        size = occupied + int(draw_poisson(mean, rng)) + (rng.random() * (occupied + mean) < mean)
        if size <= MAX_COMPONENTS:
            mixture.size[0] = size
            return
