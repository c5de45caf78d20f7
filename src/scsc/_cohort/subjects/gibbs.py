"""Gibbs updates: the parameters of the axes, the subjects' components, and the weights."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._cohort.subjects.regression import fit_axis, weigh
from scsc._cohort.subjects.state import (
    Axes,
    Prior,
    State,
    component_sizes,
    log_add,
    regression,
)
from scsc._mcmc.jit import inline, kernel


@inline
def _choose(log_weights: NDArray, count: int, uniform: float) -> int:
    top, total = -np.inf, 0.0
    for index in range(count):
        top = max(top, log_weights[index])
    for index in range(count):
        total += np.exp(log_weights[index] - top)
        log_weights[index] = total
    for index in range(count):
        if uniform * total < log_weights[index]:
            return index
    return count - 1


@kernel
def draw_parameters(
    axes: Axes, prior: Prior, state: State, log_odds: NDArray, rng: Generator
) -> None:
    """Draw all parameters jointly, given the partition (and its ``log_odds``) and the weights."""
    n_axes, n_spreads = len(prior.odds), len(prior.spreads)
    n_components = component_sizes(state.labels, prior.max_components)[1]
    # Components must differ on some axis: draw the first such axis, then the later ones freely.
    log_first, later = np.empty(n_axes), 0.0
    for index in range(n_axes - 1, -1, -1):
        log_first[index] = log_odds[index, n_spreads] + later
        later += log_add(0.0, log_odds[index, n_spreads])
    first = _choose(log_first, n_axes, rng.random())
    normals = np.empty(axes.columns.shape[2] + n_components)
    for index in range(n_axes):
        state.spread[index] = 0
        chance = 1 / (1 + np.exp(-log_odds[index, n_spreads]))
        if index == first or (index > first and rng.random() < chance):
            state.spread[index] = prior.spreads[_choose(log_odds[index], n_spreads, rng.random())]
        axis = regression(axes, prior, state, index)
        for entry in range(axis.n_regressors + n_components):
            normals[entry] = rng.standard_normal()
        state.scale[index] = fit_axis(
            axis,
            state.labels,
            state.spread[index],
            2 * rng.standard_gamma(axis.dof / 2),
            normals,
            state.means[index, :n_components],
            state.adjusted[index],
        )


@kernel
def draw_labels(axes: Axes, prior: Prior, state: State, rng: Generator) -> None:
    """Neal's (2000) algorithm 8, with the weights integrated out; redraw them next."""
    labels, means, spread, scale = state.labels, state.means, state.spread, state.scale
    adjusted, precision, dof = state.adjusted, axes.precision, prior.tail_dof
    sizes, n_components = component_sizes(labels, prior.max_components)
    log_weights = np.empty(prior.max_components)
    for subject in range(len(labels)):
        old = labels[subject]
        sizes[old] -= 1
        n_choices = n_components
        if sizes[old] > 0 and n_components < prior.max_components:
            n_choices += 1
            for axis in range(len(spread)):
                normal = rng.standard_normal() if spread[axis] > 0 else 0.0
                means[axis, n_components] = scale[axis] * np.sqrt(spread[axis]) * normal
        for label in range(n_choices):
            misfit = 1.0
            for axis in range(len(spread)):
                if spread[axis] > 0:
                    distance = (adjusted[axis, subject] - means[axis, label]) / scale[axis]
                    misfit *= 1 + precision[axis, subject] * distance**2 / dof
            popularity = sizes[label] if sizes[label] > 0 else prior.concentration
            log_weights[label] = np.log(popularity) - (dof + 1) / 2 * np.log(misfit)
        new = _choose(log_weights, n_choices, rng.random())
        labels[subject] = new
        sizes[new] += 1
        n_components = max(n_components, new + 1)
        if sizes[old] == 0:
            n_components -= 1
            rename(labels, n_components, old)
            sizes[old], sizes[n_components] = sizes[n_components], 0
            for axis in range(len(spread)):
                means[axis, old] = means[axis, n_components]


@kernel
def rename(labels: NDArray, old: int, new: int) -> None:
    for subject in range(len(labels)):
        if labels[subject] == old:
            labels[subject] = new


@kernel
def draw_weights(axes: Axes, prior: Prior, state: State, rng: Generator) -> None:
    """Draw the gamma weights of the Student noise, which let single subjects stray."""
    labels, weights, means, adjusted = state.labels, state.weights, state.means, state.adjusted
    precision, dof = axes.precision, prior.tail_dof
    for axis in range(len(weights)):
        for subject in range(len(labels)):
            distance = (adjusted[axis, subject] - means[axis, labels[subject]]) / state.scale[axis]
            rate = (dof / precision[axis, subject] + distance**2) / 2
            weights[axis, subject] = rng.standard_gamma((dof + 1) / 2) / rate
        weigh(axes.columns[axis], weights[axis], state.roots[axis], axes.n_regressors[axis] + 1)
