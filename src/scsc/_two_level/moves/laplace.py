"""Proposals for effects whose number changes: normal approximations at the conditional mode."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.engine import Engine
from scsc._two_level.genes import EffectPriors, Genes
from scsc._two_level.likelihood.groups import Groups
from scsc._two_level.moves.effects import EFFECTS
from scsc._two_level.moves.metropolis import log_normal

_NEWTON_STEPS = 6


class Laplace(NamedTuple):
    """Genes x states; a gene that is no marker repeats its one effect."""

    mean: NDArray
    variance: NDArray


def approximate(genes: Genes, information: NDArray, priors: EffectPriors) -> Laplace:
    """The approximation at ``genes``, from the information in a ``Fit``."""
    information = np.where(genes.is_marker[:, None], information, information.sum(1)[:, None])
    variance = 1 / (np.maximum(information, 0) + 1 / priors.effect_variance[:, None])
    return Laplace(genes.effects, variance)


def fit_effects(engine: Engine, groups: Groups, genes: Genes, priors: EffectPriors) -> Laplace:
    """Climb from the prior mean, so that the proposal does not depend on the current effects."""
    start = np.repeat(priors.effect_mean[:, None], genes.effects.shape[1], axis=1)
    genes = genes._replace(effects=start)
    fit = engine.climb(groups, genes, priors, [EFFECTS] * _NEWTON_STEPS)
    return approximate(genes, fit.by_state[..., 2], priors)


def propose_effects(laplace: Laplace, is_marker: NDArray, rng: np.random.Generator) -> NDArray:
    effects = rng.normal(laplace.mean, np.sqrt(laplace.variance))
    return np.where(is_marker[:, None], effects, effects[:, :1])


def log_importance(
    engine: Engine, groups: Groups, genes: Genes, priors: EffectPriors, laplace: Laplace
) -> NDArray:
    """By gene: likelihood times prior over proposal, for the occupied states."""
    terms = log_normal(genes.effects, priors.effect_mean[:, None], priors.effect_variance[:, None])
    terms = (terms - log_normal(genes.effects, *laplace))[:, groups.state_used]
    likelihood = engine.evaluate(groups, genes).total
    return likelihood + np.where(genes.is_marker, terms.sum(axis=1), terms[:, 0])
