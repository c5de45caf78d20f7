"""Search over the subgroups."""

import numpy as np
from numpy.typing import NDArray

from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.subgroup_walk import walk_subgroups
from scsc._wu_luo.moves.subgroups import effect_posterior, mean_posterior, start_walk
from scsc._wu_luo.position import EffectPrior, Position
from scsc._wu_luo.result import OriginalSettings
from scsc._wu_luo.search.climb import rebase

_STEPS_PER_SUBJECT = 100


def subject_effects(position: Position) -> NDArray:
    """Genes x subjects."""
    return position.genes.subgroup_effects.take(position.subgroups, axis=1)


def find_subgroups(
    position: Position, likelihood: CountLikelihood, settings: OriginalSettings, labels: NDArray
) -> None:
    """Walk from ``labels`` without correction; the most central subgroup becomes the reference."""
    anchor, genes = subject_effects(position), position.genes
    walk = start_walk(position, likelihood, settings.priors, anchor, labels, settings.max_subgroups)
    walk_subgroups(walk, _STEPS_PER_SUBJECT * max(len(labels), 10), likelihood.rng)
    mean = mean_posterior(walk)[0]
    effects = effect_posterior(walk, mean)[0]
    effects[:, 0] = 0

    by_size = np.argsort(-walk.sizes, kind="stable")
    reference = _most_central(effects, by_size[walk.sizes[by_size] > 0])
    order = np.append(reference, by_size[by_size != reference])
    position.genes = genes._replace(subgroup_effects=effects.take(order, axis=1))
    rebase(position.genes, effects[:, reference])
    position.subgroups = np.argsort(order)[walk.labels]
    position.subgroup_prior = EffectPrior(mean, walk.variance[0])


def _most_central(effects: NDArray, occupied: NDArray) -> int:
    """The subgroup against which the others' effects vary least, as the prior prefers."""
    differences = [effects[:, occupied[occupied != slot]] - effects[:, [slot]] for slot in occupied]
    return occupied[np.argmin([gaps.var() if gaps.size else 0 for gaps in differences])]
