"""Label any block of cells from the chains' parameters, wherever the block lies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.embedding import project
from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.model import Projection
from scsc._cohort.cells.sparse import select_genes
from scsc._cohort.result import CellLabels
from scsc._cohort.sample import Cohort
from scsc._mcmc.categorical import draw_states

_DRAWS = 40


def draws_per_chain(n_chains: int) -> int:
    return -(-_DRAWS // n_chains)


@dataclass(frozen=True)
class Labeller:
    """A task for ``Counts.map``. A cell's result does not depend on the block around it."""

    columns: NDArray
    projection: Projection
    scorers: list[Scorer]
    state_of_tile: list[NDArray]
    levels: NDArray
    """States x ever finer groupings of them."""
    seed: int

    def label(self, cohort: Cohort, known: NDArray | None = None) -> CellLabels:
        """All cells. Those with a ``known`` state keep it."""
        rows = np.arange(len(cohort.size_factors))
        known = np.full(len(rows), -1, np.int8) if known is None else known
        per_cell = rows, cohort.size_factors, cohort.units.of_cell, known
        return CellLabels(*cohort.counts.map(self, *per_cell))

    def __call__(
        self, block: csr_array, row: NDArray, size_factor: NDArray, unit: NDArray, known: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Each cell's state, its draws and its components."""
        counts, free = select_genes(block, self.columns), np.flatnonzero(known < 0)
        n_chains = len(self.state_of_tile)
        states = np.maximum(known, 0).astype(np.min_scalar_type(len(self.levels)))
        draws = np.repeat(states[:, None], n_chains * draws_per_chain(n_chains), axis=1)
        if len(free):
            cells = Cells.of(counts, size_factor, unit, np.zeros((0, 0)))
            # One stream runs through all cells, and each block starts at its own place in it.
            stream = np.random.PCG64(self.seed).advance(int(row[0]) * draws.shape[1])
            uniform = np.split(np.random.Generator(stream).random(draws.shape)[free], n_chains, 1)
            chains = zip(self.scorers, self.state_of_tile, uniform, strict=True)
            draws[free] = np.hstack(
                [state[draw_states(scorer.log_odds(cells, free), u)] for scorer, state, u in chains]
            )
            states[free] = self._vote(draws[free])
        return states, draws, project(self.projection, counts, size_factor)

    def _vote(self, draws: NDArray) -> NDArray:
        """The type with most draws, in it the subtype with most, and in that the state."""
        n_states = len(self.levels)
        places = np.arange(len(draws))[:, None] * n_states + draws
        votes = np.bincount(places.ravel(), minlength=len(draws) * n_states).reshape(-1, n_states)
        worth = np.zeros((n_states, n_states))
        for groups in (*self.levels.T, np.arange(n_states)):
            worth = worth * (draws.shape[1] + 1) + (groups[:, None] == groups)
        return (votes @ worth).argmax(axis=1)
