"""The standardised data."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scsc._wdmp.scaling import is_wild, standardise
from scsc._wdmp.state import Items
from scsc._wdmp.ties import spread_ties


@dataclass(frozen=True)
class Measurements:
    """Values with their covariates. Several measurements may be replicates of one item."""

    values: NDArray
    """Measurements x dimensions, standardised."""
    design: NDArray
    """Measurements x covariates, standardised; there may be none."""
    item: NDArray | None
    """Per measurement, its item (one dimension only); ``None`` if each is its own."""
    group: NDArray
    """Per item, its group."""
    centre: NDArray
    scale: NDArray
    """Per dimension, what takes ``values`` back to the units of the data."""
    design_scale: NDArray
    """Per covariate, its standard deviation."""
    rounding: NDArray
    """Per dimension, the variance that the spreading of ties has added to ``values``."""
    total_deviation: float = 1.0
    """The root of the summed variances of ``values``, without wild ones."""
    is_embedding: bool = False

    def pooled(self, pool: NDArray) -> "Measurements":
        """The same data, with each group replaced by its pool."""
        return replace(self, group=pool[self.group])

    def least_squares(self) -> NDArray:
        """Covariates x dimensions coefficients that ignore the clusters and the wild values."""
        if not self.design.size:
            return np.empty((0, self.values.shape[1]))
        tame = ~is_wild(self.values)
        design = np.c_[np.ones(tame.sum()), self.design[tame]]
        return np.linalg.lstsq(design, self.values[tame])[0][1:]

    def residuals(self, coefficients: NDArray) -> NDArray:
        """The values as they would be at average covariates."""
        return self.values - self.design @ coefficients if len(coefficients) else self.values

    def items(self, coefficients: NDArray) -> Items:
        """What the mixture sees, once the covariates' effects are taken out."""
        values = self.residuals(coefficients)
        if self.item is None:
            ones = np.ones(len(values), np.float32)
            return Items(_single(values), self.group, ones, np.zeros_like(ones))
        replicates = np.bincount(self.item)
        means = np.bincount(self.item, values[:, 0]) / replicates
        scatter = np.bincount(self.item, np.square(values[:, 0] - means[self.item]))
        return Items(_single(means[:, None]), self.group, _single(replicates), _single(scatter))


def of_observations(
    values: NDArray,
    group: NDArray,
    design: NDArray,
    rng: np.random.Generator,
    is_embedding: bool = False,
) -> Measurements:
    """Each row of observations x dimensions values is an item.

    An embedding keeps its proportions, which tell the search where clusters are likely to lie.
    """
    spread = spread_ties(values, rng)
    standardised, centre, scale = standardise(spread)
    deviations = scale / scale.max() if is_embedding else np.ones_like(scale)
    standardised, scale = standardised * deviations, scale / deviations
    total = float(np.linalg.norm(deviations))
    design, _, design_scale = standardise(design)
    rounding = np.square((spread - values) / scale).mean(axis=0, where=~is_wild(spread)[:, None])
    return Measurements(
        standardised,
        design,
        None,
        group,
        centre,
        scale,
        design_scale,
        rounding,
        total,
        is_embedding,
    )


def of_genes(
    values: NDArray, group: NDArray, design: NDArray, rng: np.random.Generator
) -> Measurements:
    """Each (group, gene) pair of arrays x genes values is an item, in that order."""
    n_genes = values.shape[1]
    design, _, design_scale = standardise(design)
    return Measurements(
        standardise(spread_ties(values, rng))[0].reshape(-1, 1),
        np.repeat(design, n_genes, axis=0),
        (group[:, None] * n_genes + np.arange(n_genes)).ravel(),
        np.repeat(np.arange(group.max() + 1), n_genes),
        np.zeros(1),
        np.ones(1),
        design_scale,
        np.zeros(1),
    )


def _single(array: NDArray) -> NDArray:
    return np.ascontiguousarray(array, np.float32)
