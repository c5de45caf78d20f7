"""Metropolis-Hastings updates of the genes' variances and of dropout."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from scsc._priors import TwoLevelPriors
from scsc._two_level.engine import Engine
from scsc._two_level.genes import EffectPriors, Genes
from scsc._two_level.likelihood.count_table import MAX_VARIANCE, MIN_VARIANCE
from scsc._two_level.likelihood.groups import Groups
from scsc._two_level.moves.metropolis import accepts, log_normal
from scsc._two_level.state import State


def log_effect_prior(genes: Genes, priors: EffectPriors, used: NDArray) -> NDArray:
    """By gene, for the occupied states; a shared effect counts once."""
    terms = log_normal(
        genes.effects[:, used], priors.effect_mean[:, None], priors.effect_variance[:, None]
    )
    return np.where(genes.is_marker, terms.sum(axis=1), terms[:, 0])


def log_variance_prior(variance: NDArray, priors: TwoLevelPriors) -> NDArray:
    """The density of the log variance."""
    return -priors.variance_shape * np.log(variance) - priors.variance_scale / variance


def with_variance_change(genes: Genes, change: NDArray, effect_slope: NDArray) -> Genes:
    """Change the log variances, and let the effects follow so that the fit is kept."""
    slope = np.where(genes.is_marker[:, None], effect_slope, effect_slope.mean(axis=1)[:, None])
    variance = np.clip(genes.variance * np.exp(change), MIN_VARIANCE, MAX_VARIANCE)
    return genes._replace(effects=genes.effects + slope * change[:, None], variance=variance)


def update_noise(
    state: State, engine: Engine, groups: Groups, priors: TwoLevelPriors, current: NDArray
) -> NDArray:
    """Propose each gene's variance and dropout together.

    ``current`` is the log likelihood by gene; the new one is returned.
    """
    genes, rng, tuning = state.genes, engine.rng, state.tuning
    change = tuning.variance_step * rng.standard_normal(len(current))
    # An autoregressive step keeps the normal prior of dropout, which so drops out of the ratio.
    reach = 10 ** rng.uniform(-1.5, 0, (len(current), 1))
    dropout = state.dropout_level + np.sqrt(1 - reach**2) * (genes.dropout - state.dropout_level)
    dropout += reach * np.sqrt(_dropout_variances(priors)) * rng.standard_normal(dropout.shape)
    proposed = with_variance_change(genes, change, tuning.effect_slope)._replace(dropout=dropout)
    allowed = (dropout[:, 1] < 0) & (proposed.variance > MIN_VARIANCE)
    allowed &= proposed.variance < MAX_VARIANCE

    total = engine.evaluate(groups, proposed).total
    new, old = (
        log_effect_prior(values, state.priors, groups.state_used)
        + log_variance_prior(values.variance, priors)
        for values in (proposed, genes)
    )
    accepted = allowed & accepts(total - current + new - old, rng)
    for name in ("effects", "variance", "dropout"):
        getattr(genes, name)[accepted] = getattr(proposed, name)[accepted]
    return np.where(accepted, total, current)


def update_dropout_level(
    state: State, engine: Engine, groups: Groups, priors: TwoLevelPriors, current: NDArray
) -> None:
    """Shift the level with all genes, then redraw it given them.

    The shift lets the level roam where the counts say nothing about it.
    """
    if priors.dropout_level_variance is None:
        return
    rng, dropout, level = engine.rng, state.genes.dropout, state.dropout_level
    variances, n_genes = _dropout_variances(priors), len(dropout)
    centre = np.array([priors.dropout_intercept_centre, priors.dropout_slope_centre])

    def log_truncation(value: NDArray) -> float:
        return -n_genes * log_ndtr(-value[1] / np.sqrt(variances[1]))

    shift = 10 ** rng.uniform(-2, 0.5) * rng.standard_normal(2)
    if (dropout[:, 1] + shift[1] < 0).all():
        total = engine.evaluate(groups, state.genes._replace(dropout=dropout + shift)).total
        new, old = (
            log_normal(value, centre, priors.dropout_level_variance).sum() + log_truncation(value)
            for value in (level + shift, level)
        )
        if accepts((total - current).sum() + new - old, rng):
            dropout += shift
            level += shift

    precision = n_genes / variances + 1 / priors.dropout_level_variance
    pull = dropout.sum(axis=0) / variances + centre / priors.dropout_level_variance
    proposed = rng.normal(pull / precision, precision**-0.5)
    if accepts(log_truncation(proposed) - log_truncation(level), rng):
        level[:] = proposed


def _dropout_variances(priors: TwoLevelPriors) -> NDArray:
    return np.array([priors.dropout_intercept_variance, priors.dropout_slope_variance])
