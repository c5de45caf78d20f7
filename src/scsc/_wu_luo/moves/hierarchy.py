"""Gibbs updates of the priors that all genes' effects share.

Effects of empty states and subgroups are integrated out, so only occupied ones count.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._priors import TwoLevelPriors
from scsc._wu_luo.position import EffectPrior, GeneParameters, Position


def update_hierarchy(position: Position, priors: TwoLevelPriors, rng: np.random.Generator) -> None:
    genes, subgroups = position.genes, np.unique(position.subgroups)
    position.state_prior = draw_state_prior(position, genes, priors, rng)
    position.subgroup_prior = _draw_mean_and_variance(
        genes.subgroup_effects[:, subgroups[subgroups > 0]],
        position.subgroup_prior.variance,
        (priors.subgroup_mean_centre, priors.subgroup_mean_variance),
        (priors.subgroup_variance_shape, priors.subgroup_variance_scale),
        rng,
    )


def draw_state_prior(
    position: Position, genes: GeneParameters, priors: TwoLevelPriors, rng: np.random.Generator
) -> EffectPrior:
    """An effect that all states share counts once, as it does in the prior."""
    effects = genes.state_effects[:, position.sizes() > 0]
    return _draw_mean_and_variance(
        np.append(effects[genes.is_marker], effects[~genes.is_marker, 0]),
        position.state_prior.variance,
        (priors.effect_mean_centre, priors.effect_mean_variance),
        (priors.effect_variance_shape, priors.effect_variance_scale),
        rng,
    )


def _draw_mean_and_variance(
    effects: NDArray,
    variance: float,
    normal: tuple[float, float],
    inverse_gamma: tuple[float, float],
    rng: np.random.Generator,
) -> EffectPrior:
    (centre, spread), (shape, scale) = normal, inverse_gamma
    precision = effects.size / variance + 1 / spread
    mean = rng.normal((effects.sum() / variance + centre / spread) / precision, precision**-0.5)
    squares = np.square(effects - mean).sum()
    return EffectPrior(mean, (scale + squares / 2) / rng.standard_gamma(shape + effects.size / 2))
