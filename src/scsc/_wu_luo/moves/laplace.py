"""Proposals for effects whose number changes: normal approximations at the conditional mode."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.metropolis import log_normal
from scsc._wu_luo.likelihood.groups import CellGroups
from scsc._wu_luo.likelihood.newton import state_block
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.position import EffectPrior, GeneParameters

_NEWTON_STEPS = 6


class EffectLaplace(NamedTuple):
    """Genes x states; a gene that is no marker repeats its one effect."""

    mean: NDArray
    variance: NDArray
    log_likelihood: NDArray
    """By gene, at the mean."""

    def draw(self, is_marker: NDArray, rng: np.random.Generator) -> NDArray:
        effects = rng.normal(self.mean, np.sqrt(self.variance))
        return np.where(is_marker[:, None], effects, effects[:, :1])


def climb_states(
    likelihood: CountLikelihood,
    groups: CellGroups,
    genes: GeneParameters,
    prior: EffectPrior,
    n_steps: int,
) -> EffectLaplace:
    """The approximation after some Newton steps from ``genes``, which stay as they are."""
    genes = genes._replace(state_effects=genes.state_effects.copy())
    expansion = likelihood.climb(groups, genes, state_block(groups, genes, prior), n_steps)
    variance = 1 / (np.maximum(expansion.information, 0) + 1 / prior.variance)
    return EffectLaplace(genes.state_effects, variance, expansion.total)


def climb_from_prior(
    likelihood: CountLikelihood, groups: CellGroups, genes: GeneParameters, prior: EffectPrior
) -> EffectLaplace:
    """An approximation that does not depend on the current state effects."""
    start = genes._replace(state_effects=np.full_like(genes.state_effects, prior.mean))
    return climb_states(likelihood, groups, start, prior, _NEWTON_STEPS)


def sum_over_states(terms: NDArray, groups: CellGroups, is_marker: NDArray) -> NDArray:
    """By gene, for the occupied states; a shared effect counts once."""
    terms = terms[:, groups.state_used]
    return np.where(is_marker, terms.sum(axis=1), terms[:, 0])


def log_importance(
    likelihood: CountLikelihood,
    groups: CellGroups,
    genes: GeneParameters,
    prior: EffectPrior,
    laplace: EffectLaplace,
) -> NDArray:
    """By gene: likelihood times prior over proposal."""
    effects = genes.state_effects
    terms = log_normal(effects, *prior) - log_normal(effects, laplace.mean, laplace.variance)
    return likelihood.by_gene(groups, genes) + sum_over_states(terms, groups, genes.is_marker)
