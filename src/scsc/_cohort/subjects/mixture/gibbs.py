"""A Gibbs sweep that keeps the number of components."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._cohort.subjects.mixture.evidence import (
    Mixture,
    Partition,
    back_substitute,
    factorise,
    log_terms,
    products,
)
from scsc._mcmc.jit import inline, kernel


class Conditionals(NamedTuple):
    """The probabilities from which a sweep drew."""

    labels: NDArray  # subjects x components
    levels: NDArray  # components x levels of tightness


@inline
def normalise(values: NDArray) -> None:
    """Turn log weights into probabilities."""
    top, total = -np.inf, 0.0
    for value in values:
        top = max(top, value)
    for index in range(len(values)):
        values[index] = np.exp(values[index] - top)
        total += values[index]
    for index in range(len(values)):
        values[index] /= total


@inline
def choose(probabilities: NDArray, uniform: float) -> int:
    for index in range(len(probabilities) - 1):
        uniform -= probabilities[index]
        if uniform < 0:
            return index
    return len(probabilities) - 1


@kernel
def _draw_misfits(mixture: Mixture, state: Partition, rng: Generator) -> tuple[NDArray, int]:
    """Draw the parameters; return squared distances (subjects x components), and ``d``.

    By Bartlett's decomposition, each axis gives one combination of the columns that is standard
    normal for a subject of weight one.
    """
    design, scores, n_components = mixture.design, mixture.scores, len(state.levels)
    (n, n_fixed), n_axes = design.shape, scores.shape[1]
    matrix = products(mixture, state)
    terms = log_terms(mixture, state, matrix)
    normalise(terms)
    ratio, last = divmod(choose(terms, rng.random()), n_axes)
    root = factorise(matrix, n_fixed, mixture.ratios[ratio], mixture.scatter)
    first, misfits = n_fixed + n_components, np.zeros((n, n_components))
    for axis in range(last + 1):
        weights = np.empty(first + axis + 1)
        for a in range(first + axis):
            weights[a] = rng.standard_normal()
        weights[-1] = np.sqrt(2 * rng.standard_gamma((mixture.dof + n - n_fixed) / 2))
        back_substitute(root, weights)
        for subject in range(n):
            value = 0.0
            for a in range(n_fixed):
                value += design[subject, a] * weights[a]
            for a in range(axis + 1):
                value += scores[subject, a] * weights[first + a]
            for label in range(n_components):
                misfits[subject, label] += (value + weights[n_fixed + label]) ** 2
    return misfits, last + 1


@kernel
def sweep(mixture: Mixture, state: Partition, rng: Generator) -> Conditionals:
    """Draw the parameters, then the tightness and the labels in place."""
    labels, levels, precision = state.labels, state.levels, mixture.precision
    tightness, n_components = mixture.tightness, len(state.levels)
    misfits, n_axes = _draw_misfits(mixture, state, rng)
    sizes, totals = np.zeros(n_components), np.zeros(n_components)
    for subject, label in enumerate(labels):
        sizes[label] += 1
        totals[label] += precision[subject] * misfits[subject, label]

    of_levels, heights = np.empty((n_components, len(tightness))), np.empty(n_components)
    for label in range(n_components):
        for level, value in enumerate(tightness):
            fit = sizes[label] * n_axes * np.log(value) - value * totals[label]
            of_levels[label, level] = fit / 2
        normalise(of_levels[label])
        levels[label] = choose(of_levels[label], rng.random())
        share = rng.standard_gamma(mixture.balance + sizes[label])
        heights[label] = np.log(share) + n_axes * np.log(tightness[levels[label]]) / 2

    of_labels = np.empty_like(misfits)
    for subject in range(len(labels)):
        for label in range(n_components):
            weight = precision[subject] * tightness[levels[label]]
            of_labels[subject, label] = heights[label] - weight * misfits[subject, label] / 2
        normalise(of_labels[subject])
        if sizes[labels[subject]] > 1:
            sizes[labels[subject]] -= 1
            labels[subject] = choose(of_labels[subject], rng.random())
            sizes[labels[subject]] += 1
    return Conditionals(of_labels, of_levels)
