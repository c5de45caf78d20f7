"""One sweep of the sampler: which moves run, and how often."""

from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import NDArray

from scsc._mcmc.nested_weights import update_weights
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.cell_labels import update_cell_labels
from scsc._wu_luo.moves.effects import SweptEffects, update_effects
from scsc._wu_luo.moves.hierarchy import update_hierarchy
from scsc._wu_luo.moves.markers import update_markers
from scsc._wu_luo.moves.noise import NoiseMoves
from scsc._wu_luo.moves.noise_laplace import NoiseLaplace
from scsc._wu_luo.moves.split_merge import split_or_merge
from scsc._wu_luo.moves.subgroups import update_subgroups
from scsc._wu_luo.position import Position
from scsc._wu_luo.result import OriginalSettings


@dataclass
class Guides:
    """What the proposals are built from. It is fixed once warm-up ends."""

    embedding: NDArray
    """Of the cells, for splits."""
    anchor: NDArray
    """Genes x subjects: the effects around which subgroup proposals expand the likelihood."""
    noise: NoiseLaplace


class Periods(NamedTuple):
    """These moves run once in so many sweeps; all others run in every sweep."""

    subgroups: int = 2
    markers: int = 2
    split_merge: int = 6
    dropout_level: int = 1


@dataclass
class Sweeper:
    """A chain's position, with what is needed to advance it."""

    position: Position
    likelihood: CountLikelihood
    settings: OriginalSettings
    guides: Guides
    periods: Periods
    n_sweeps: int = 0

    def sweep(self, n_draws: int = 1) -> tuple[SweptEffects, dict[str, float]]:
        """Update everything, and the effects ``n_draws`` times. Also returns acceptance rates."""
        position, likelihood, settings = self.position, self.likelihood, self.settings
        priors, rng, rates = settings.priors, likelihood.rng, dict[str, float]()
        self.n_sweeps += 1
        if self._is_due(self.periods.split_merge) and settings.known_states is None:
            rates["split_merge"] = split_or_merge(position, likelihood, self.guides.embedding)
        update_cell_labels(position, likelihood, settings.known_states)
        composition = position.composition(likelihood.counts.subject)
        rates |= update_weights(position.weights, composition, priors, rng)
        if self._is_due(self.periods.subgroups):
            rates["subgroups"] = update_subgroups(position, likelihood, priors, self.guides.anchor)

        groups = likelihood.group(position.states, position.subgroups, position.genes)
        if self._is_due(self.periods.markers) and settings.select_genes:
            rates["markers"] = update_markers(position, likelihood, groups, priors)
        swept, effect_rates = update_effects(position, likelihood, groups, n_draws)
        noise = NoiseMoves(position, likelihood, groups, priors, swept.log_likelihood[-1])
        if priors.dropout_level_variance is not None:
            noise.redraw_level()
            if self._is_due(self.periods.dropout_level):
                rates["dropout_level"] = noise.shift_level(self.guides.noise)
        rates["noise"] = noise.update_genes(self.guides.noise)
        update_hierarchy(position, priors, rng)
        return swept, rates | effect_rates

    def _is_due(self, period: int) -> bool:
        return self.n_sweeps % period == 0
