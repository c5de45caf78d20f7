"""The subjects' subgroups, moved together with their effects.

A walk under a normal surrogate for the likelihood proposes subgroups (Liu 2001, section 9.4). The
effects keep their standard scores under that surrogate, and the true likelihood has the last word.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.metropolis import accepts
from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.newton import subgroup_block
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.subgroup_walk import SubgroupWalk, WalkPriors, walk_subgroups
from scsc._wu_luo.position import EffectPrior, Position

_STEPS_PER_SUBJECT = 30


def update_subgroups(
    position: Position, likelihood: CountLikelihood, priors: TwoLevelPriors, anchor: NDArray
) -> bool:
    """Returns whether the walk's end was accepted.

    ``anchor`` is genes x subjects: the fixed effects around which the surrogate is expanded.
    """
    rng, effects = likelihood.rng, position.genes.subgroup_effects
    walk = start_walk(position, likelihood, priors, anchor, position.subgroups, effects.shape[1])
    mean = position.subgroup_prior.mean
    centre, spread = mean_posterior(walk)
    mean_score = (mean - centre) / spread
    centres, spreads = effect_posterior(walk, mean)
    scores = rng.standard_normal(centres.shape)
    scores[:, walk.sizes > 0] = ((effects - centres) / spreads)[:, walk.sizes > 0]
    before = _log_correction(position, likelihood, walk, effects)

    walk_subgroups(walk, _STEPS_PER_SUBJECT * max(len(walk.labels), 10), rng)
    centre, spread = mean_posterior(walk)
    mean = centre + spread * mean_score
    centres, spreads = effect_posterior(walk, mean)
    proposed = np.ascontiguousarray(centres + spreads * scores)
    proposed[:, 0] = 0
    if not accepts(_log_correction(position, likelihood, walk, proposed) - before, rng):
        return False
    position.subgroups, effects[:] = walk.labels, proposed
    position.subgroup_prior = EffectPrior(mean, walk.variance[0])
    return True


def start_walk(
    position: Position,
    likelihood: CountLikelihood,
    priors: TwoLevelPriors,
    anchor: NDArray,
    labels: NDArray,
    n_slots: int,
) -> SubgroupWalk:
    subjects, weights = _describe_subjects(position, likelihood, anchor), position.weights
    return SubgroupWalk(
        subjects=subjects,
        labels=labels.copy(),
        variance=np.array([position.subgroup_prior.variance]),
        priors=WalkPriors(
            state_shape=weights.concentration * weights.shared[position.sizes() > 0],
            composition_concentration=float(weights.concentration),
            subgroup_concentration=float(priors.subgroup_concentration),
            mean_centre=float(priors.subgroup_mean_centre),
            mean_variance=float(priors.subgroup_mean_variance),
            variance_shape=float(priors.subgroup_variance_shape),
            variance_scale=float(priors.subgroup_variance_scale),
        ),
        subgroups=np.eye(n_slots)[labels].T @ subjects,
        sizes=np.bincount(labels, minlength=n_slots),
        terms=np.zeros((n_slots, 3)),
        members=np.zeros_like(labels),
        saved=np.zeros_like(labels),
    )


def mean_posterior(walk: SubgroupWalk) -> tuple[float, float]:
    """Centre and standard deviation of the mean subgroup effect, under the surrogate."""
    information, score = _quadratics(walk)[..., 1:]
    shrink = 1 / (1 + walk.variance * information)
    centre, variance = walk.priors.mean_centre, walk.priors.mean_variance
    precision = (information * shrink).sum() + 1 / variance
    return ((score * shrink).sum() + centre / variance) / precision, precision**-0.5


def effect_posterior(walk: SubgroupWalk, mean: float) -> tuple[NDArray, NDArray]:
    """The same for the genes x subgroups effects, given their mean."""
    information, score = _quadratics(walk)
    precision = information + 1 / walk.variance
    return (score + mean / walk.variance) / precision, precision**-0.5


def _describe_subjects(position: Position, likelihood: CountLikelihood, anchor: NDArray) -> NDArray:
    """The subjects' rows of a walk."""
    genes = position.genes._replace(subgroup_effects=anchor)
    alone = replace(position, genes=genes, subgroups=np.arange(anchor.shape[1]))
    groups = likelihood.group(alone.states, alone.subgroups, genes)
    block = subgroup_block(groups, genes, position.subgroup_prior)
    expansion = likelihood.climb(groups, genes, block, 0)
    information = np.maximum(expansion.information, 0)
    score_at_zero = expansion.score + information * anchor
    composition = alone.composition(likelihood.counts.subject)[:, groups.state_used]
    return np.ascontiguousarray(np.column_stack([composition, information.T, score_at_zero.T]))


def _quadratics(walk: SubgroupWalk) -> NDArray:
    """(information, score) x genes x subgroups."""
    rows = walk.subgroups[:, len(walk.priors.state_shape) :] * (walk.sizes > 0)[:, None]
    return rows.T.reshape(2, -1, len(rows))


def _log_correction(
    position: Position, likelihood: CountLikelihood, walk: SubgroupWalk, effects: NDArray
) -> float:
    """The true log likelihood less the surrogate."""
    genes = position.genes._replace(subgroup_effects=effects)
    true = likelihood.by_gene(likelihood.group(position.states, walk.labels, genes), genes).sum()
    information, score = _quadratics(walk)
    return true - (effects * (score - information * effects / 2)).sum()
