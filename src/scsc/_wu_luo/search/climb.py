"""Greedy fits of the effects to fixed labels, with draws of what they depend on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.nested_weights import update_weights
from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.newton import subgroup_block
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.hierarchy import draw_state_prior, update_hierarchy
from scsc._wu_luo.moves.laplace import EffectLaplace, climb_states
from scsc._wu_luo.position import GeneParameters, Position

# A weak inverse-gamma prior on a gene's variance between subjects.
_SPREAD_SHAPE, _SPREAD_SCALE = 1.0, 0.002


def climb_by_subject(
    position: Position,
    likelihood: CountLikelihood,
    priors: TwoLevelPriors,
    subject_variance: NDArray,
    n_steps: int = 1,
) -> EffectLaplace:
    """Refit the effects while each subject is a subgroup of its own.

    Each gene's ``subject_variance`` takes the place of the model's prior, and is redrawn.
    """
    genes, rng = position.genes, likelihood.rng
    laplace, drawn = _climb(position, likelihood, priors, subject_variance, n_steps)
    rebase(genes, genes.subgroup_effects.mean(axis=1))
    position.state_prior = draw_state_prior(position, drawn, priors, rng)
    squares = np.square(drawn.subgroup_effects - drawn.subgroup_effects.mean(axis=1)[:, None])
    gamma = rng.standard_gamma(_SPREAD_SHAPE + (squares.shape[1] - 1) / 2, len(squares))
    subject_variance[:] = (_SPREAD_SCALE + squares.sum(axis=1) / 2) / gamma
    return laplace


def climb_by_subgroup(
    position: Position, likelihood: CountLikelihood, priors: TwoLevelPriors
) -> None:
    """Refit the effects under the model's own prior."""
    variance = np.full(likelihood.counts.n_genes, position.subgroup_prior.variance)
    drawn = replace(position, genes=_climb(position, likelihood, priors, variance, 1)[1])
    for genes in (position.genes, drawn.genes):
        rebase(genes, genes.subgroup_effects[:, 0].copy())
    update_hierarchy(drawn, priors, likelihood.rng)
    position.state_prior, position.subgroup_prior = drawn.state_prior, drawn.subgroup_prior


def _climb(
    position: Position,
    likelihood: CountLikelihood,
    priors: TwoLevelPriors,
    subgroup_variance: NDArray,
    n_steps: int,
) -> tuple[EffectLaplace, GeneParameters]:
    """Newton steps for the states' effects, one for the subgroups', and new weights.

    Also returns a draw around the modes. Priors are fitted to that: modes spread less than draws,
    and would shrink the priors' variances round after round.
    """
    genes, rng = position.genes, likelihood.rng
    groups = likelihood.group(position.states, position.subgroups, genes)
    laplace = climb_states(likelihood, groups, genes, position.state_prior, n_steps)
    genes.state_effects[:] = laplace.mean
    block = subgroup_block(groups, genes, position.subgroup_prior)
    block = block._replace(prior_precision=1 / subgroup_variance)
    information = likelihood.climb(groups, genes, block, 1).information
    precision = np.maximum(information, 0) + block.prior_precision[:, None]
    update_weights(position.weights, position.composition(likelihood.counts.subject), priors, rng)
    drawn = genes._replace(
        state_effects=laplace.draw(genes.is_marker, rng),
        subgroup_effects=rng.normal(genes.subgroup_effects, precision**-0.5),
    )
    return laplace._replace(mean=genes.state_effects), drawn


def rebase(genes: GeneParameters, base: NDArray) -> None:
    """Move an amount per gene from the subgroups to the states, which the likelihood cannot see."""
    genes.state_effects[:] += base[:, None]
    genes.subgroup_effects[:] -= base[:, None]
