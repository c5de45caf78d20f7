"""A normal approximation of each gene's noise, with its state effects integrated out.

A gene's noise is a row of (log variance, dropout intercept, dropout slope). The three trade off
against each other and against the effects, so proposals must follow those ridges.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._priors import TwoLevelPriors
from scsc._wu_luo.position import GeneParameters


class NoiseLaplace(NamedTuple):
    """The log posterior of noise x is about ``score @ x - x @ information @ x / 2``.

    That leaves out the prior of dropout, whose level moves.
    """

    score: NDArray
    information: NDArray
    effect_slope: NDArray
    """Genes x states x 3: how the best effects follow the variance, the intercept and the slope."""
    level_correction: NDArray | float = 0.0
    """To the mean of the level, in which the small errors of all genes add up."""
    plateau_share: float = 0.2
    """Of the level's proposals, those made ``on_plateau``."""

    def given_level(self, level: NDArray, priors: TwoLevelPriors) -> tuple[NDArray, NDArray]:
        """The genes' means and covariances."""
        precision = np.append(0, dropout_precision(priors))
        covariance = np.linalg.inv(self.information + np.diag(precision))
        return times(covariance, self.score + precision * np.append(0, level)), covariance

    def of_level(self, priors: TwoLevelPriors) -> tuple[NDArray, NDArray, NDArray]:
        """The level's mean and covariance, and genes x 3 x 2: how the noise follows the level."""
        assert priors.dropout_level_variance is not None
        precision = dropout_precision(priors)
        at_zero, covariances = self.given_level(np.zeros(2), priors)
        follows = covariances[..., 1:] * precision
        information = precision[:, None] * (np.eye(2) - follows[:, 1:]).sum(axis=0)
        covariance = np.linalg.inv(information + np.eye(2) / priors.dropout_level_variance)
        score = precision * at_zero[:, 1:].sum(axis=0)
        score += dropout_centre(priors) / priors.dropout_level_variance
        return covariance @ score + self.level_correction, covariance, follows

    def on_plateau(self) -> "NoiseLaplace":
        """The approximation where dropout has vanished, and the counts say nothing of it.

        That plateau ends in a cliff, and proposals that were fitted near the cliff never cross it.
        """
        kept = np.array([1, 0, 0])
        information = self.information * np.outer(kept, kept)
        return NoiseLaplace(self.score * kept, information, self.effect_slope * kept)

    def move(self, genes: GeneParameters, noise: NDArray) -> GeneParameters:
        """The genes with this noise, and with effects that keep their fit. It keeps volume."""
        # Rare counts fix the mean, exp(effect + variance / 2), so effects are linear in variance.
        variance, dropout = np.exp(noise[:, 0]), noise[:, 1:].copy()
        change = np.column_stack([variance - genes.variance, dropout - genes.dropout])
        shift = times(self.effect_slope, change)
        shift = np.where(genes.is_marker[:, None], shift, shift.mean(axis=1, keepdims=True))
        effects = genes.state_effects + shift
        return genes._replace(state_effects=effects, variance=variance, dropout=dropout)


def noise_rows(genes: GeneParameters) -> NDArray:
    return np.column_stack([np.log(genes.variance), genes.dropout])


def dropout_centre(priors: TwoLevelPriors) -> NDArray:
    return np.array([priors.dropout_intercept_centre, priors.dropout_slope_centre], float)


def dropout_precision(priors: TwoLevelPriors) -> NDArray:
    return 1 / np.array([priors.dropout_intercept_variance, priors.dropout_slope_variance])


def times(matrices: NDArray, vectors: NDArray) -> NDArray:
    """Each matrix times its vector."""
    return np.einsum("...ij,...j->...i", matrices, vectors)
