"""One sweep of the sampler: which moves run, and how often."""

from dataclasses import dataclass

from numpy.typing import NDArray

from scsc._two_level.engine import Engine
from scsc._two_level.likelihood.groups import Groups
from scsc._two_level.moves.cell_labels import update_cell_labels
from scsc._two_level.moves.effects import EFFECTS, OFFSETS, OTHER_OFFSETS, REFERENCE
from scsc._two_level.moves.hierarchy import update_hierarchy
from scsc._two_level.moves.markers import update_markers
from scsc._two_level.moves.noise import update_dropout_level, update_noise
from scsc._two_level.moves.split_merge import split_or_merge
from scsc._two_level.moves.subgroups import update_subgroups
from scsc._two_level.moves.weights import update_weights
from scsc._two_level.state import Model, State


@dataclass(frozen=True)
class Schedule:
    """Each move runs once in this many sweeps. Effects are updated in every sweep."""

    labels: int = 1
    offsets: int = 1
    noise: int = 1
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
    groups: Groups | None = None

    def sweep(self) -> float:
        """Advance the chain; returns the log likelihood after the effects' update."""
        state, engine, model, every = self.state, self.engine, self.model, self.schedule
        self.n_sweeps += 1
        if self._due(every.split_merge) and model.known_states is None:
            split_or_merge(state, engine, self.embedding)
            self.groups = None
        if self._due(every.labels):
            update_cell_labels(state, engine, model.known_states)
            composition = state.composition(engine.cells.unit)
            update_weights(state.weights, composition, model.priors, engine.rng)
            self.groups = None
        if self._due(every.subgroups) and state.has_subgroups:
            update_subgroups(state, engine, model)
            self.groups = None
        if self.groups is None:
            self.groups = engine.group(state.states, state.column_of_unit, state.genes)
        if self._due(every.markers) and model.select_genes:
            update_markers(state, engine, self.groups, model.priors)

        steps = [EFFECTS, *(offset_steps(state) if self._due(every.offsets) else [])]
        by_gene = current = engine.sample(self.groups, state.genes, state.priors, steps).total
        if self._due(every.noise):
            current = update_noise(state, engine, self.groups, model.priors, current)
        if self._due(every.dropout_level):
            update_dropout_level(state, engine, self.groups, model.priors, current)
        update_hierarchy(state, model, self.groups, engine.rng)
        return by_gene.sum()

    def _due(self, period: int) -> bool:
        return self.n_sweeps % period == 0
