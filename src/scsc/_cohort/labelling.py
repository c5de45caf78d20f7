"""Label any block of cells from the chains' parameters, wherever the block lies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.embedding import project
from scsc._cohort.cells.labels import Scorer, draw_states
from scsc._cohort.cells.model import Projection
from scsc._cohort.cells.sparse import select_genes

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

    def __call__(
        self, block: csr_array, row: NDArray, size_factor: NDArray, unit: NDArray, known: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Each cell's state, its draws and its components. A ``known`` state stands."""
        cells = Cells.of(select_genes(block, self.columns), size_factor, unit, np.zeros((0, 0)))
        n_each, free = draws_per_chain(len(self.scorers)), np.flatnonzero(known < 0)
        n_draws = n_each * len(self.scorers)
        # One stream runs through all cells, and each block starts at its own place in it.
        stream = np.random.PCG64(self.seed).advance(int(row[0]) * n_draws)
        uniform = np.random.Generator(stream).random((len(cells), len(self.scorers), n_each))
        draws = np.empty(uniform.shape, np.min_scalar_type(len(self.levels)))
        draws[:] = np.maximum(known, 0)[:, None, None]
        for chain, (scorer, state) in enumerate(zip(self.scorers, self.state_of_tile, strict=True)):
            tiles = draw_states(scorer.log_odds(cells, free), uniform[free, chain])
            draws[free, chain] = state[tiles]
        draws = draws.reshape(len(cells), n_draws)
        states = known.astype(draws.dtype)
        states[free] = self._vote(draws[free])
        return states, draws, project(self.projection, cells.counts, size_factor)

    def _vote(self, draws: NDArray) -> NDArray:
        """The type with most draws, in it the subtype with most, and in that the state."""
        n_states = len(self.levels)
        places = np.arange(len(draws))[:, None] * n_states + draws
        votes = np.bincount(places.ravel(), minlength=len(draws) * n_states).reshape(-1, n_states)
        worth = np.zeros((n_states, n_states))
        for groups in (*self.levels.T, np.arange(n_states)):
            worth = worth * (draws.shape[1] + 1) + (groups[:, None] == groups)
        return (votes @ worth).argmax(axis=1)
