"""One sweep of the sampler: which moves run, and how often."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.engine import Engine
from scsc._two_level.genes import Genes
from scsc._two_level.moves.cell_labels import update_cell_labels
from scsc._two_level.moves.effects import EFFECTS, OFFSETS, OTHER_OFFSETS, RECORD, REFERENCE
from scsc._two_level.moves.hierarchy import update_hierarchy
from scsc._two_level.moves.markers import update_markers
from scsc._two_level.moves.noise import update_dropout_level, update_noise
from scsc._two_level.moves.split_merge import split_or_merge
from scsc._two_level.moves.subgroups import update_subgroups
from scsc._two_level.moves.weights import update_weights
from scsc._two_level.state import Model, State


@dataclass(frozen=True)
class Schedule:
    """These moves run once in so many sweeps; all others run in every sweep."""

    subgroups: int = 1
    markers: int = 1
    dropout_level: int = 1
    split_merge: int = 1


def offset_steps(state: State) -> list[int]:
    return [OTHER_OFFSETS, REFERENCE] if state.has_subgroups else [OFFSETS]


@dataclass
class Sampler:
    """A chain's state, with what is needed to advance it."""

    state: State
    engine: Engine
    model: Model
    embedding: NDArray
    schedule: Schedule
    n_sweeps: int = 0

    def sweep(self, n_draws: int = 1) -> list[tuple[float, Genes]]:
        """Update everything, and the effects ``n_draws`` times, while each gene is at hand.

        Returns the log likelihood and the genes after each of those.
        """
        state, engine, model, every = self.state, self.engine, self.model, self.schedule
        self.n_sweeps += 1
        if self._due(every.split_merge) and model.known_states is None:
            split_or_merge(state, engine, self.embedding)
        update_cell_labels(state, engine, model.known_states)
        composition = state.composition(engine.cells.unit)
        update_weights(state.weights, composition, model.priors, engine.rng)
        if self._due(every.subgroups) and state.has_subgroups:
            update_subgroups(state, engine, model)
        groups = engine.group(state.states, state.column_of_unit, state.genes)
        if self._due(every.markers) and model.select_genes:
            update_markers(state, engine, groups, model.priors)

        # Subgroup effects are reported draw by draw; a cohort's offsets are not.
        again = [OTHER_OFFSETS, EFFECTS, RECORD] if state.has_subgroups else [EFFECTS, RECORD]
        steps = [*offset_steps(state), EFFECTS, RECORD, *again * (n_draws - 1)]
        fit = engine.sample(groups, state.genes, state.priors, steps)
        rest, draws = state.genes.copy(), []
        for record in fit.history:
            terms, effects, offsets = np.split(record, [1, 1 + state.n_slots], axis=1)
            draws.append((terms.sum(), rest._replace(effects=effects, offsets=offsets)))

        current = update_noise(state, engine, groups, model.priors, fit.total)
        if self._due(every.dropout_level):
            update_dropout_level(state, engine, groups, model.priors, current)
        update_hierarchy(state, model, groups, engine.rng)
        return draws

    def _due(self, period: int) -> bool:
        return self.n_sweeps % period == 0
