"""Greedy fits of the genes' variances and of the level of dropout, with the effects refitted."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.metropolis import log_normal
from scsc._posterior.partitions import evenly_spaced
from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.count_table import MAX_VARIANCE, MIN_VARIANCE
from scsc._wu_luo.likelihood.groups import CellGroups
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.laplace import climb_states, sum_over_states
from scsc._wu_luo.moves.noise import log_level_prior, log_variance_prior
from scsc._wu_luo.position import EffectPrior, GeneParameters, Position

LONGEST_STEP = 1.5
"""In log variance."""
_PROBE = 0.25
_VANISHED = -1.0  # Below this intercept there is too little dropout to refine.
_DROPOUT_GENES = 96
_DROPOUT_CELLS = 1500
# Heavy and light, steep and flat: the likelihood is level where dropout has vanished.
DROPOUT_STARTS = ((1.0, -2.0), (0.0, -0.5), (3.0, -1.0))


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


def fit_dropout_level(
    position: Position,
    likelihood: CountLikelihood,
    priors: TwoLevelPriors,
    other_starts: tuple[tuple[float, float], ...] = (),
) -> None:
    """Give all genes the level of dropout that best fits a spread of them."""
    from scipy.optimize import minimize

    has_vanished = position.dropout_level[0] <= _VANISHED and not other_starts
    if priors.dropout_level_variance is None or has_vanished:
        return
    best, small = _thin_out(position, likelihood)
    least = np.inf

    def loss(level: NDArray, n_rounds: int = 2) -> float:
        """Each trial starts from the best variances and effects so far."""
        nonlocal best, least
        if level[1] > -3 * np.sqrt(priors.dropout_slope_variance):
            return np.inf
        trial = replace(best, genes=best.genes.copy(), dropout_level=level.copy())
        trial.genes.dropout[:] = level
        evidence = [fit_variances(trial, small, priors) for _ in range(n_rounds)][-1]
        value = -evidence - log_level_prior(level, priors)
        if value < least:
            best, least = trial, value
        return value

    for level in np.array([position.dropout_level, *other_starts]):
        loss(level, 3)
    if best.dropout_level[0] > _VANISHED:
        corners = best.dropout_level + np.array([[0, 0], [0.5, 0], [0.5, -0.2]])
        options = {"initial_simplex": corners, "maxfev": 30, "xatol": 0.05, "fatol": 1.0}
        minimize(loss, corners[0], method="Nelder-Mead", options=options)
    position.genes.dropout[:] = position.dropout_level = best.dropout_level.copy()


def _thin_out(position: Position, likelihood: CountLikelihood) -> tuple[Position, CountLikelihood]:
    """Some cells, and genes from the rarest to the most common."""
    counts = likelihood.counts
    genes = np.argsort(np.diff(counts.gene_start), kind="stable")
    genes = genes[evenly_spaced(len(genes), _DROPOUT_GENES)]
    cells = evenly_spaced(counts.n_cells, _DROPOUT_CELLS)
    small = CountLikelihood(counts.subset(cells, genes), replace(likelihood.chain, pool=None))
    return replace(position, states=position.states[cells], genes=position.genes.take(genes)), small
