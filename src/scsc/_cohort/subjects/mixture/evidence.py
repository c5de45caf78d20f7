"""The posterior of a partition, with all continuous parameters integrated out.

On the leading ``d`` axes, subject j of component c has the scores

    design[j] @ coefficients + mean[c] + Normal(0, covariance / (precision[j] * tightness[c]))

and on later axes the components do not differ. Coefficients are flat, means are Normal(0, ratio *
covariance), and the covariance is conjugate. Each axis is then a regression on the design, the
components and the earlier axes, so one Cholesky factor gives the evidence for every ``d``.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel


class Mixture(NamedTuple):
    """Data and priors."""

    design: NDArray  # subjects x columns
    scores: NDArray  # subjects x axes
    precision: NDArray  # per subject
    scatter: NDArray  # axes x axes: the prior's sums of products
    dof: float  # the prior's degrees of freedom on each axis
    tightness: NDArray  # equally likely levels; the middle one is 1
    ratios: NDArray  # equally likely
    log_axes: NDArray  # per d: the prior, and the evidence of all axes after the first d
    log_count: NDArray  # per number of components: the part of the prior that sizes do not change
    balance: float  # the parameter of the symmetric Dirichlet prior on the components' shares


class Partition(NamedTuple):
    """The state of a chain."""

    labels: NDArray  # per subject; no component is empty
    levels: NDArray  # per component: its level of tightness


@inline
def log_sum(values: NDArray) -> float:
    top, total = -np.inf, 0.0
    for value in values:
        top = max(top, value)
    for value in values:
        total += np.exp(value - top)
    return top + np.log(total)


@kernel
def eliminate(matrix: NDArray, start: int, stop: int) -> None:
    """Do the steps ``start`` to ``stop`` of an upper Cholesky factorisation, in place.

    Skipping zeros makes indicator columns nearly free.
    """
    size = len(matrix)
    for a in range(start, stop):
        pivot = np.sqrt(max(matrix[a, a], 1e-100))
        matrix[a, a] = pivot
        for b in range(a + 1, size):
            matrix[a, b] /= pivot
        for b in range(a + 1, size):
            entry = matrix[a, b]
            if entry != 0:
                for c in range(b, size):
                    matrix[b, c] -= entry * matrix[a, c]


@kernel
def products(mixture: Mixture, state: Partition) -> NDArray:
    """Weighted products of (design, components, scores), with the design eliminated."""
    design, scores, precision = mixture.design, mixture.scores, mixture.precision
    labels, levels, tightness = state.labels, state.levels, mixture.tightness
    n_fixed, n_axes = design.shape[1], scores.shape[1]
    first = n_fixed + len(levels)
    matrix = np.zeros((first + n_axes, first + n_axes))
    for subject in range(len(labels)):
        weight = precision[subject] * tightness[levels[labels[subject]]]
        own = n_fixed + labels[subject]
        matrix[own, own] += weight
        for a in range(n_fixed):
            entry = weight * design[subject, a]
            if entry != 0:
                for b in range(a, n_fixed):
                    matrix[a, b] += entry * design[subject, b]
                matrix[a, own] += entry
                for b in range(n_axes):
                    matrix[a, first + b] += entry * scores[subject, b]
        for a in range(n_axes):
            entry = weight * scores[subject, a]
            matrix[own, first + a] += entry
            for b in range(a, n_axes):
                matrix[first + a, first + b] += entry * scores[subject, b]
    eliminate(matrix, 0, n_fixed)
    return matrix


@kernel
def factorise(matrix: NDArray, n_fixed: int, ratio: float, scatter: NDArray) -> NDArray:
    """The Cholesky factor of ``products`` once the priors are added."""
    root, first = matrix.copy(), len(matrix) - len(scatter)
    for a in range(n_fixed, first):
        root[a, a] += 1 / ratio
    for a in range(len(scatter)):
        for b in range(a, len(scatter)):
            root[first + a, first + b] += scatter[a, b]
    eliminate(root, n_fixed, len(root))
    return root


@kernel
def back_substitute(root: NDArray, values: NDArray) -> None:
    for a in range(len(values) - 1, -1, -1):
        for b in range(a + 1, len(values)):
            values[a] -= root[a, b] * values[b]
        values[a] /= root[a, a]


@kernel
def log_terms(mixture: Mixture, state: Partition, matrix: NDArray) -> NDArray:
    """The state's log posterior, up to a constant, for each ratio and ``d`` (flattened)."""
    n_components, labels = len(state.levels), state.labels
    n_fixed, n_axes = mixture.design.shape[1], mixture.scores.shape[1]
    first, dof = n_fixed + n_components, mixture.dof + len(labels) - n_fixed
    sizes = np.zeros(n_components)
    for label in labels:
        sizes[label] += 1
    log_prior, shared = mixture.log_count[n_components], 0.0
    for label in range(n_components):
        log_prior += lgamma(mixture.balance + sizes[label])
        shared += sizes[label] * np.log(mixture.tightness[state.levels[label]]) / 2
    for a in range(n_fixed):
        shared -= np.log(matrix[a, a])
    terms = np.empty(len(mixture.ratios) * n_axes)
    for index, ratio in enumerate(mixture.ratios):
        root = factorise(matrix, n_fixed, ratio, mixture.scatter)
        total, volume = log_prior, shared - n_components * np.log(ratio) / 2
        for a in range(n_fixed, first):
            volume -= np.log(root[a, a])
        for axis in range(n_axes):
            log_residual = np.log(root[first + axis, first + axis])
            total += volume - dof * log_residual
            volume -= log_residual
            terms[index * n_axes + axis] = total + mixture.log_axes[axis]
    return terms


@kernel
def log_posterior(mixture: Mixture, state: Partition) -> float:
    return log_sum(log_terms(mixture, state, products(mixture, state)))
