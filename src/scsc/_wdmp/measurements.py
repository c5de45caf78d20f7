"""The standardised data, and the regression that all components share."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from scsc._wdmp.state import Model, Units


@dataclass(frozen=True)
class Measurements:
    """Values with their covariates. Several measurements may be replicates of one unit."""

    values: NDArray
    """Measurements x dimensions, standardised."""
    design: NDArray
    """Measurements x covariates, standardised; there may be none."""
    unit: NDArray | None
    """Per measurement, its unit (one dimension only); ``None`` if each is its own."""
    group: NDArray
    """Per unit, its group."""
    centre: NDArray
    scale: NDArray
    """Per dimension, what takes ``values`` back to the units of the data."""

    def pooled(self, pool: NDArray) -> "Measurements":
        """The same data, with each group replaced by its pool."""
        return replace(self, group=pool[self.group])

    def least_squares(self) -> NDArray:
        """Covariates x dimensions coefficients that ignore the clusters."""
        return np.linalg.solve(self.design.T @ self.design, self.design.T @ self.values)

    def residuals(self, coefficients: NDArray) -> NDArray:
        """The values as they would be at average covariates."""
        return self.values - self.design @ coefficients if len(coefficients) else self.values

    def units(self, coefficients: NDArray) -> Units:
        """What the mixture sees, once the covariates' effects are taken out."""
        values = self.residuals(coefficients)
        if self.unit is None:
            ones = np.ones(len(values), np.float32)
            return Units(_single(values), self.group, ones, np.zeros_like(ones))
        replicates = np.bincount(self.unit)
        means = np.bincount(self.unit, values[:, 0]) / replicates
        scatter = np.bincount(self.unit, np.square(values[:, 0] - means[self.unit]))
        return Units(_single(means[:, None]), self.group, _single(replicates), _single(scatter))


def of_observations(
    values: NDArray, group: NDArray, design: NDArray, is_embedding: bool = False
) -> Measurements:
    """Each row of observations x dimensions values is a unit.

    An embedding keeps its proportions, which tell the search where clusters are likely to lie.
    """
    standardised, centre, scale = standardise(values)
    if is_embedding:
        standardised *= scale / scale.max()
        scale = np.full_like(scale, scale.max())
    return Measurements(standardised, standardise(design)[0], None, group, centre, scale)


def of_genes(values: NDArray, group: NDArray, design: NDArray) -> Measurements:
    """Each (group, gene) pair of arrays x genes values is a unit, in that order."""
    n_genes = values.shape[1]
    return Measurements(
        standardise(values)[0].reshape(-1, 1),
        np.repeat(standardise(design)[0], n_genes, axis=0),
        (group[:, None] * n_genes + np.arange(n_genes)).ravel(),
        np.repeat(np.arange(group.max() + 1), n_genes),
        np.zeros(1),
        np.ones(1),
    )


def standardise(columns: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Z-scores, with their centres and scales. A constant column becomes zero."""
    varies = np.ptp(columns, axis=0) > 0
    centre = np.where(varies, columns.mean(axis=0), columns[0])
    scale = np.where(varies, columns.std(axis=0), 1.0)
    return (columns - centre) / scale, centre, scale


def draw_coefficients(
    data: Measurements,
    model: Model,
    labels: NDArray,
    atoms: NDArray,
    prior_variance: float,
    rng: np.random.Generator,
) -> NDArray:
    """Draw covariates x dimensions coefficients given the labels and the atoms' covariances.

    The atoms' means are integrated out; given them, a covariate that differs between clusters
    would hardly move.
    """
    labels = labels if data.unit is None else labels[data.unit]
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


def _single(array: NDArray) -> NDArray:
    return np.ascontiguousarray(array, np.float32)
