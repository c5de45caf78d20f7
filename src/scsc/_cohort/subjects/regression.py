"""One axis given the components: a weighted regression with its parameters integrated out.

    score = regressors @ coefficients + mean[component] + Normal(0, variance / weight)

The coefficients are flat, the variance is inverse gamma, and the means are
Normal(0, spread * variance). A spread of zero says that the components do not differ on the axis.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import kernel


class Regression(NamedTuple):
    """An axis under the current weights."""

    columns: NDArray  # subjects x (regressors, then the scores)
    weights: NDArray
    root: NDArray  # upper Cholesky factor of the columns' weighted products
    n_regressors: int
    floor: float
    dof: float  # of the variance's posterior


@kernel
def factorise(matrix: NDArray, size: int) -> None:
    """Overwrite the upper triangle with its Cholesky factor.

    Skipping zeros makes indicator columns nearly free, and spares LAPACK's overhead per call.
    """
    for a in range(size):
        pivot = np.sqrt(max(matrix[a, a], 1e-300))
        matrix[a, a] = pivot
        for b in range(a + 1, size):
            matrix[a, b] /= pivot
        for b in range(a + 1, size):
            entry = matrix[a, b]
            if entry != 0:
                for c in range(b, size):
                    matrix[b, c] -= entry * matrix[a, c]


@kernel
def _back_substitute(root: NDArray, values: NDArray) -> None:
    for a in range(len(values) - 1, -1, -1):
        for b in range(a + 1, len(values)):
            values[a] -= root[a, b] * values[b]
        values[a] /= root[a, a]


@kernel
def weigh(columns: NDArray, weights: NDArray, root: NDArray, size: int) -> None:
    """Fill ``root`` for new weights, from the first ``size`` columns."""
    for a in range(size):
        for b in range(size):
            root[a, b] = 0
    for subject in range(len(weights)):
        for a in range(size):
            entry = weights[subject] * columns[subject, a]
            if entry != 0:
                for b in range(a, size):
                    root[a, b] += entry * columns[subject, b]
    factorise(root, size)


@kernel
def summarise(axis: Regression, labels: NDArray, n_components: int) -> tuple[NDArray, NDArray]:
    """Products of the component indicators and the scores, once the regressors are removed.

    Also the indicators' products with the orthonormalised columns.
    """
    columns, weights, root = axis.columns, axis.weights, axis.root
    last = axis.n_regressors
    cross = np.zeros((n_components, last + 1))
    products = np.zeros((n_components + 1, n_components + 1))
    for subject in range(len(labels)):
        label, weight = labels[subject], weights[subject]
        products[label, label] += weight
        for a in range(last + 1):
            cross[label, a] += weight * columns[subject, a]
    for label in range(n_components):
        for a in range(last):
            entry = cross[label, a] / root[a, a]
            cross[label, a] = entry
            if entry != 0:
                for b in range(a + 1, last + 1):
                    cross[label, b] -= entry * root[a, b]
                for other in range(label + 1):
                    products[other, label] -= entry * cross[other, a]
        products[label, n_components] = cross[label, last]
    products[n_components, n_components] = root[last, last] ** 2 + axis.floor
    return products, cross


@kernel
def log_bayes_factor(products: NDArray, spread: float, dof: float, root: NDArray) -> float:
    """Evidence for means of this spread against equal means. Leaves their posterior in ``root``."""
    last = len(products) - 1
    for a in range(last + 1):
        for b in range(a, last + 1):
            root[a, b] = products[a, b]
        if a < last:
            root[a, a] += 1 / spread
    factorise(root, last + 1)
    volume = 0.0
    for a in range(last):
        volume += np.log(root[a, a] ** 2 * spread)
    return -(volume + dof * np.log(root[last, last] ** 2 / products[last, last])) / 2


@kernel
def fit_axis(
    axis: Regression,
    labels: NDArray,
    spread: float,
    chi_square: float,
    normals: NDArray,
    means: NDArray,
    adjusted: NDArray,
) -> float:
    """Fill the components' means and the scores less their regressors; return the noise's scale.

    Given a chi-square variate and one standard normal per mean and regressor, this is a draw from
    the posterior. Given the degrees of freedom and zeros, it is the posterior's centre.
    """
    n_components, last = len(means), axis.n_regressors
    products, cross = summarise(axis, labels, n_components)
    root = np.empty((n_components + 1, n_components + 1))
    log_bayes_factor(products, max(spread, 1e-100), axis.dof, root)
    scale = root[n_components, n_components] / np.sqrt(chi_square)
    for label in range(n_components):
        means[label] = root[label, n_components] + scale * normals[last + label]
    _back_substitute(root, means)
    coefficients = np.empty(last)
    for a in range(last):
        coefficients[a] = axis.root[a, last] + scale * normals[a]
        for label in range(n_components):
            coefficients[a] -= cross[label, a] * means[label]
    _back_substitute(axis.root, coefficients)
    columns = axis.columns
    for subject in range(len(labels)):
        value = columns[subject, last]
        for a in range(last):
            value -= columns[subject, a] * coefficients[a]
        adjusted[subject] = value
    return scale
