"""The linear effects of covariates, which all components share."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from scsc._wdmp.measurements import Measurements
from scsc._wdmp.state import MixtureModel


def draw_coefficients(
    data: Measurements,
    model: MixtureModel,
    labels: NDArray,
    atoms: NDArray,
    prior_variance: float,
    rng: np.random.Generator,
) -> NDArray:
    """Draw covariates x dimensions coefficients given the labels and the atoms' covariances.

    The atoms' means are integrated out; given them, a covariate that differs between clusters
    would hardly move.
    """
    labels = labels if data.item is None else labels[data.item]
    n_covariates, n_dims = data.design.shape[1], data.values.shape[1]
    precisions = atoms[:, 1:, 1:].mT @ atoms[:, 1:, 1:]
    grams = np.empty((len(atoms), n_covariates, n_covariates))
    target = np.zeros((n_covariates, n_dims))
    for component, precision in enumerate(precisions):
        rows = np.flatnonzero(labels == component)
        design, values = data.design[rows], data.values[rows]
        weight, totals = model.base_moments[0, 0] + len(rows), design.sum(axis=0)
        mean = (model.base_moments[1:, 0] + values.sum(axis=0)) / weight
        grams[component] = design.T @ design - np.outer(totals, totals) / weight
        target += (design.T @ values - np.outer(totals, mean)) @ precision
    information = np.tensordot(grams, precisions, (0, 0)).transpose(0, 2, 1, 3)
    information = information.reshape(target.size, -1) + np.eye(target.size) / prior_variance
    root = np.linalg.cholesky(information)
    whitened = solve_triangular(root, target.ravel(), lower=True) + rng.normal(size=target.size)
    return solve_triangular(root.T, whitened).reshape(target.shape)
