"""Greedy fits of the genes' variances, with the effects refitted."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.metropolis import log_normal
from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.count_table import MAX_VARIANCE, MIN_VARIANCE
from scsc._wu_luo.likelihood.groups import CellGroups
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.laplace import climb_states, sum_over_states
from scsc._wu_luo.moves.noise import log_variance_prior
from scsc._wu_luo.position import EffectPrior, GeneParameters, Position

LONGEST_STEP = 1.5
"""In log variance."""
_PROBE = 0.25


def log_evidence(
    likelihood: CountLikelihood,
    groups: CellGroups,
    genes: GeneParameters,
    state_prior: EffectPrior,
    priors: TwoLevelPriors,
) -> tuple[NDArray, NDArray]:
    """By gene: the log posterior of its noise but for dropout's prior; and its best effects.

    The state effects are integrated out by Laplace's method.
    """
    laplace = climb_states(likelihood, groups, genes, state_prior, 1)
    terms = log_normal(laplace.mean, *state_prior) + np.log(laplace.variance) / 2
    evidence = laplace.log_likelihood + sum_over_states(terms, groups, genes.is_marker)
    return evidence + log_variance_prior(genes.variance, priors), laplace.mean


def fit_variances(position: Position, likelihood: CountLikelihood, priors: TwoLevelPriors) -> float:
    """A Newton step on each log variance, by differences. Returns the log evidence before it."""
    genes = position.genes
    groups = likelihood.group(position.states, position.subgroups, genes)

    def probe(change: float) -> tuple[NDArray, NDArray]:
        changed = genes._replace(variance=genes.variance * np.exp(change))
        return log_evidence(likelihood, groups, changed, position.state_prior, priors)

    here, genes.state_effects[:] = probe(0)
    (below, effects_below), (above, effects_above) = probe(-_PROBE), probe(_PROBE)
    slope = (above - below) / (2 * _PROBE)
    curvature = np.maximum((2 * here - above - below) / _PROBE**2, 1e-3)
    step = np.clip(slope / curvature, -LONGEST_STEP, LONGEST_STEP)
    variance = np.clip(genes.variance * np.exp(step), 2 * MIN_VARIANCE, MAX_VARIANCE / 2)
    effect_slope = (effects_above - effects_below) / (2 * _PROBE)
    genes.state_effects[:] += effect_slope * np.log(variance / genes.variance)[:, None]
    genes.variance[:] = variance
    return here.sum()
