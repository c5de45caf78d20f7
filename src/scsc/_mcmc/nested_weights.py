"""Weights of states that groups of cells share, as in a hierarchical Dirichlet process."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from scsc._mcmc.jit import lean_kernel
from scsc._mcmc.metropolis import walk_positive

_LEAST_WEIGHT = 1e-250


@dataclass
class StateWeights:
    """The shared weights of the states. Each group's own proportions are integrated out."""

    shared: NDArray
    """xi, by state."""
    stick_order: NDArray
    """The states in the order in which they break the stick."""
    alpha: float
    concentration: float
    """gamma."""


class ConcentrationPriors(Protocol):
    """Gamma priors on alpha and gamma; a ``composition_concentration`` fixes gamma."""

    @property
    def state_concentration_shape(self) -> float: ...
    @property
    def state_concentration_rate(self) -> float: ...
    @property
    def composition_concentration(self) -> float | None: ...
    @property
    def composition_concentration_shape(self) -> float: ...
    @property
    def composition_concentration_rate(self) -> float: ...


def log_gamma_draws(shape: NDArray, rng: np.random.Generator) -> NDArray:
    """Logs of gamma draws, which themselves underflow at small shapes."""
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


@lean_kernel
def log_stick_prior(counts: NDArray, concentration: float) -> float:
    """Log probability of labels with these counts, under truncated stick breaking."""
    total, later = 0.0, counts[-1]
    for stick in range(len(counts) - 2, -1, -1):
        total += math.log(concentration) + math.lgamma(1.0 + counts[stick])
        total += math.lgamma(concentration + later)
        later += counts[stick]
        total -= math.lgamma(1 + concentration + later)
    return total


def log_label_prior(composition: NDArray, shared: NDArray, concentration: float) -> float:
    """Log probability of cell labels with this groups x states table."""
    shape = concentration * shared
    within = gammaln(shape + composition) - gammaln(shape)
    return (
        within.sum() + (gammaln(concentration) - gammaln(concentration + composition.sum(1))).sum()
    )


def update_weights(
    weights: StateWeights,
    composition: NDArray,
    priors: ConcentrationPriors,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Updates through the table counts of the Chinese restaurant franchise (Teh et al. 2006).

    Returns the acceptance rates of the concentrations.
    """
    rates = {}
    if priors.composition_concentration is None:
        weights.concentration, rates["gamma"] = walk_positive(
            weights.concentration,
            lambda value: (
                log_label_prior(composition, weights.shared, value)
                + (priors.composition_concentration_shape - 1) * np.log(value)
                - priors.composition_concentration_rate * value
            ),
            rng,
        )
    tables = _draw_tables(composition, weights.concentration * weights.shared, rng)
    order = weights.stick_order
    pairs, thresholds = rng.integers(len(order), size=(len(order), 2)), rng.random(len(order))
    _swap_sticks(order, tables[order], weights.alpha, pairs, thresholds)
    tables = tables[order]
    weights.alpha, rates["alpha"] = walk_positive(
        weights.alpha,
        lambda value: (
            log_stick_prior(tables, value)
            + (priors.state_concentration_shape - 1) * np.log(value)
            - priors.state_concentration_rate * value
        ),
        rng,
    )
    later = tables.sum() - np.cumsum(tables)
    taken, left = log_gamma_draws(np.array([1.0 + tables, weights.alpha + later])[:, :-1], rng)
    whole = np.logaddexp(taken, left)
    log_shared = np.append(taken - whole, 0) + np.append(0, np.cumsum(left - whole))
    weights.shared[order] = np.maximum(np.exp(log_shared), _LEAST_WEIGHT)
    return rates


def _draw_tables(composition: NDArray, shape: NDArray, rng: np.random.Generator) -> NDArray:
    tables = np.zeros(len(shape), np.int64)
    _seat_cells(tables, composition, shape, rng.random(composition.sum()))
    return tables


@lean_kernel
def _seat_cells(tables: NDArray, composition: NDArray, shape: NDArray, uniform: NDArray) -> None:
    cell = 0
    for counts in composition:
        for state, count in enumerate(counts):
            for seated in range(count):
                tables[state] += uniform[cell] * (shape[state] + seated) < shape[state]
                cell += 1


@lean_kernel
def _swap_sticks(
    order: NDArray, tables: NDArray, alpha: float, pairs: NDArray, uniform: NDArray
) -> None:
    current = log_stick_prior(tables, alpha)
    for attempt in range(len(pairs)):
        a, b = pairs[attempt, 0], pairs[attempt, 1]
        tables[a], tables[b] = tables[b], tables[a]
        proposed = log_stick_prior(tables, alpha)
        if uniform[attempt] < math.exp(proposed - current):
            order[a], order[b], current = order[b], order[a], proposed
        else:
            tables[a], tables[b] = tables[b], tables[a]
