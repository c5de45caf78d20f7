"""Metropolis-Hastings updates of the genes' variances and dropout, and of the level of dropout."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from scsc._mcmc.metropolis import accepts, log_normal
from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.count_table import MAX_VARIANCE, MIN_VARIANCE
from scsc._wu_luo.likelihood.groups import CellGroups
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.laplace import sum_over_states
from scsc._wu_luo.moves.noise_laplace import (
    NoiseLaplace,
    dropout_centre,
    dropout_precision,
    noise_rows,
)
from scsc._wu_luo.moves.student import propose_near_student
from scsc._wu_luo.position import GeneParameters, Position

_FEWEST_DOF, _MOST_DOF = 6, 30


class NoiseMoves:
    """The moves of one sweep, which share the current log likelihood by gene."""

    def __init__(
        self,
        position: Position,
        likelihood: CountLikelihood,
        groups: CellGroups,
        priors: TwoLevelPriors,
        current: NDArray,
    ) -> None:
        self._position, self._likelihood, self._groups = position, likelihood, groups
        self._priors, self._current, self._rng = priors, current.copy(), likelihood.rng

    def update_genes(self, laplace: NoiseLaplace) -> float:
        """Propose each gene's variance and dropout together; returns the share accepted."""
        level, noise = self._position.dropout_level, noise_rows(self._position.genes)
        mean, covariance = laplace.given_level(level, self._priors)
        # The less a gene's counts say about its variance, the less normal is its posterior.
        dof = np.clip(2 / covariance[:, 0, 0], _FEWEST_DOF, _MOST_DOF)
        proposed, log_proposals = propose_near_student(noise, mean, covariance, dof, self._rng)
        allowed = _is_allowed(proposed)
        genes = laplace.move(self._position.genes, np.where(allowed[:, None], proposed, noise))
        total, log_ratio = self._compare(genes, level)
        accepted = allowed & accepts(log_ratio + log_proposals, self._rng)
        self._keep(genes, total, accepted)
        return accepted.mean()

    def shift_level(self, laplace: NoiseLaplace) -> bool:
        """Move the level together with the genes; returns whether that was accepted."""
        if self._rng.random() < laplace.plateau_share:
            laplace = laplace.on_plateau()
        level, (mean, covariance, _) = self._position.dropout_level, laplace.of_level(self._priors)
        proposed, log_proposals = propose_near_student(
            level, mean, covariance, _FEWEST_DOF, self._rng
        )
        gain, genes, total = self.try_level(laplace, proposed)
        if not accepts(gain + log_proposals, self._rng):
            return False
        self._keep(genes, total, np.ones(len(total), bool))
        level[:] = proposed
        return True

    def try_level(
        self, laplace: NoiseLaplace, proposed: NDArray
    ) -> tuple[float, GeneParameters, NDArray]:
        """The gain in log posterior, the genes and their log likelihood, at another level.

        The genes follow the level as far as their counts leave them free to.
        """
        genes, level = self._position.genes, self._position.dropout_level
        noise = noise_rows(genes) + laplace.of_level(self._priors)[2] @ (proposed - level)
        if not _is_allowed(noise).all():
            return -np.inf, genes, self._current
        genes = laplace.move(genes, noise)
        total, gains = self._compare(genes, proposed)
        log_priors = self._log_level_prior(proposed) - self._log_level_prior(level)
        return gains.sum() + log_priors, genes, total

    def redraw_level(self) -> None:
        """Draw the level given the genes: Gibbs, but for the truncation of their slopes."""
        priors, dropout = self._priors, self._position.genes.dropout
        assert priors.dropout_level_variance is not None
        precision = len(dropout) * dropout_precision(priors) + 1 / priors.dropout_level_variance
        score = dropout.sum(axis=0) * dropout_precision(priors)
        score += dropout_centre(priors) / priors.dropout_level_variance
        level, proposed = self._position.dropout_level, self._rng.normal(score, np.sqrt(precision))
        proposed /= precision
        if accepts(self._log_truncation(proposed) - self._log_truncation(level), self._rng):
            level[:] = proposed

    def _compare(self, genes: GeneParameters, level: NDArray) -> tuple[NDArray, NDArray]:
        """By gene: the proposal's log likelihood, and its gain in log posterior."""
        total, position = self._likelihood.by_gene(self._groups, genes), self._position
        before = self._current + self._log_prior(position.genes, position.dropout_level)
        return total, total + self._log_prior(genes, level) - before

    def _keep(self, genes: GeneParameters, total: NDArray, accepted: NDArray) -> None:
        for old, new in zip((*self._position.genes, self._current), (*genes, total), strict=True):
            old[accepted] = new[accepted]

    def _log_prior(self, genes: GeneParameters, level: NDArray) -> NDArray:
        effects = log_normal(genes.state_effects, *self._position.state_prior)
        return (
            sum_over_states(effects, self._groups, genes.is_marker)
            + log_variance_prior(genes.variance, self._priors)
            - np.square(genes.dropout - level) @ dropout_precision(self._priors) / 2
        )

    def _log_level_prior(self, level: NDArray) -> float:
        return log_level_prior(level, self._priors) + self._log_truncation(level)

    def _log_truncation(self, level: NDArray) -> float:
        """The slopes' prior is cut off at zero, so its normalising constant has the level in it."""
        spread = np.sqrt(self._priors.dropout_slope_variance)
        return -len(self._current) * log_ndtr(-level[1] / spread)


def log_variance_prior(variance: NDArray, priors: TwoLevelPriors) -> NDArray:
    """The density of the log variance."""
    return -priors.variance_shape * np.log(variance) - priors.variance_scale / variance


def log_level_prior(level: NDArray, priors: TwoLevelPriors) -> float:
    assert priors.dropout_level_variance is not None
    return log_normal(level, dropout_centre(priors), priors.dropout_level_variance).sum()


def _is_allowed(noise: NDArray) -> NDArray:
    log_variance, slope = noise[:, 0], noise[:, 2]
    return (
        (log_variance > np.log(MIN_VARIANCE)) & (log_variance < np.log(MAX_VARIANCE)) & (slope < 0)
    )
