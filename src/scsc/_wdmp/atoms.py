"""Gaussian atoms under a normal-inverse-Wishart prior.

Everything is a lower-triangular matrix over (1, y). Adding the moments of some data to those of
the prior gives the posterior, and one Cholesky factor of that holds its count, mean and scale.
An atom is the matrix whose rows 1, 2, ... turn (1, y) into independent standard normals.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel, lean_kernel
from scsc._wdmp.state import Items, MixtureModel
from scsc._wdmp.variates import draw_gamma


def prior_moments(mean: NDArray, mean_weight: float, scale: NDArray) -> NDArray:
    """The prior as moments, from its mean, its weight and its scale matrix."""
    centre = np.r_[1.0, mean]
    return np.tril(mean_weight * np.outer(centre, centre) + np.pad(scale, (1, 0)))


def mean_and_scatter(moments: NDArray) -> tuple[NDArray, NDArray]:
    """Per set of moments, the mean and the matrix of sums of squares about it."""
    means = moments[:, 1:, 0] / moments[:, :1, 0]
    squares = moments[:, 1:, 1:] + np.tril(moments[:, 1:, 1:], -1).mT
    return means, squares - moments[:, 1:, :1] * means[:, None]


@inline
def add_item(moments: NDArray, component: int, items: Items, item: int, sign: float) -> None:
    """Add an item to a component's moments, or with ``sign=-1`` take it out."""
    values = items.values
    weight = sign * items.replicates[item]
    moments[component, 0, 0] += weight
    moments[component, 1, 1] += sign * items.scatter[item]
    for p in range(values.shape[1]):
        weighted = weight * values[item, p]
        moments[component, p + 1, 0] += weighted
        for q in range(np.uintp(p + 1)):  # Unsigned indices let the loop vectorise.
            moments[component, p + 1, q + np.uintp(1)] += weighted * values[item, q]


@lean_kernel
def factorise(first: NDArray, second: NDArray, factor: NDArray) -> float:
    """Write the Cholesky factor of ``first + second``; return the log determinant of its y part."""
    log_determinant = 0.0
    for p in range(len(factor)):
        for q in range(p + 1):
            rest = first[p, q] + second[p, q]
            for r in range(q):
                rest -= factor[p, r] * factor[q, r]
            factor[p, q] = rest / factor[q, q] if q < p else math.sqrt(max(rest, 1e-300))
        if p:
            log_determinant += 2 * math.log(factor[p, p])
    return log_determinant


@kernel
def log_evidence(model: MixtureModel, moments: NDArray) -> float:
    """Log marginal likelihood of the data behind ``moments``, plus that of no data at all."""
    n_dims = len(moments) - 1
    factor = np.empty(moments.shape)
    dof = model.base_dof + moments[0, 0]
    total = -0.5 * dof * factorise(model.base_moments, moments, factor)
    total -= n_dims * (math.log(factor[0, 0]) + 0.5 * moments[0, 0] * math.log(math.pi))
    for p in range(n_dims):
        total += math.lgamma(0.5 * (dof - p))
    return total


@kernel
def split_evidence(model: MixtureModel, first: NDArray, second: NDArray) -> float:
    """Log Bayes factor of an atom for each of two sets of moments, against one for both."""
    both = np.zeros(first.shape)
    total = log_evidence(model, first) + log_evidence(model, second) - log_evidence(model, both)
    for p in range(len(both)):
        for q in range(p + 1):
            both[p, q] = first[p, q] + second[p, q]
    return total - log_evidence(model, both)


@kernel
def pooled_evidence(model: MixtureModel, moments: NDArray, one: int, others: NDArray) -> NDArray:
    """``log_evidence`` of one set together with each of the others."""
    both, out = np.zeros(moments.shape[1:]), np.empty(len(others))
    for index, other in enumerate(others):
        for p in range(len(both)):
            for q in range(p + 1):
                both[p, q] = moments[one, p, q] + moments[other, p, q]
        out[index] = log_evidence(model, both)
    return out


@kernel
def predictive_atom(model: MixtureModel, moments: NDArray, atom: NDArray) -> None:
    """Write the Gaussian with the location and scale of the posterior predictive."""
    _whitener(model, moments, atom)
    dof = model.base_dof + moments[0, 0] - (len(atom) - 2)
    stretch = math.sqrt(dof / (1 + atom[0, 0] ** 2))
    for p in range(1, len(atom)):
        for q in range(p + 1):
            atom[p, q] *= stretch


@kernel
def draw_atoms(model: MixtureModel, moments: NDArray, rng: Generator) -> NDArray:
    """Draw each component's atom from its posterior, by Bartlett's decomposition."""
    atoms = np.zeros(moments.shape)
    n_dims = len(model.base_moments) - 1
    for component in range(len(atoms)):
        atom = atoms[component]
        _whitener(model, moments[component], atom)
        for p in range(n_dims, 0, -1):
            dof = model.base_dof + moments[component, 0, 0] - (n_dims - p)
            stretch = math.sqrt(2 * draw_gamma(0.5 * dof, rng))
            for q in range(p + 1):
                atom[p, q] *= stretch
            for r in range(p):  # Row 0 moves the mean.
                noise = rng.standard_normal()
                for q in range(r + 1):
                    atom[p, q] += noise * atom[r, q]
        atom[0, 0] = 1.0
    return atoms


def means_and_variances(atoms: NDArray) -> tuple[NDArray, NDArray]:
    """Of drawn atoms, in each dimension."""
    inverse = np.linalg.inv(atoms)
    return inverse[:, 1:, 0].copy(), np.square(inverse[:, 1:, 1:]).sum(axis=2)


@inline
def _whitener(model: MixtureModel, moments: NDArray, out: NDArray) -> None:
    """Write the inverse of the posterior's Cholesky factor."""
    factorise(model.base_moments, moments, out)
    for p in range(len(out)):
        out[p, p] = 1 / out[p, p]
        for q in range(p):
            total = 0.0
            for r in range(q, p):
                total += out[p, r] * out[r, q]
            out[p, q] = -total * out[p, p]
