"""The kernels of the likelihood, run on one chain's cells, tables and threads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._mcmc.vectors import aligned_zeros
from scsc._two_level.cells import SIZE_STEP, Cells
from scsc._two_level.genes import EffectPriors, Genes
from scsc._two_level.likelihood.by_cell import room_for_batch, score_cells
from scsc._two_level.likelihood.by_gene import room_for_gene, table_scratch
from scsc._two_level.likelihood.groups import Groups, group_cells
from scsc._two_level.likelihood.state_tables import (
    LANES,
    StateTables,
    fill_state_tables,
    size_state_tables,
)
from scsc._two_level.likelihood.zero_table import empty_zero_tables
from scsc._two_level.moves.effects import (
    RECORD,
    Fit,
    Plan,
    count_draws,
    room_for_steps,
    update_effects,
)

_NO_DRAWS = np.empty((0, 0))
_NO_PRIORS = EffectPriors(np.empty(0), np.empty(0), _NO_DRAWS, np.empty(0))


class Engine:
    """All that a move needs to know about the counts."""

    def __init__(self, cells: Cells, chain: Chain) -> None:
        self.cells, self.chain, self.rng = cells, chain, chain.rng
        self._zeros = empty_zero_tables(cells.n_genes)
        self._rows = np.zeros((0, LANES), np.float32)

    def group(self, states: NDArray, column_of_unit: NDArray, genes: Genes) -> Groups:
        """Group the cells for passes with ``genes``; a state of -1 leaves a cell out."""
        shape = genes.effects.shape[1], genes.offsets.shape[1]
        return group_cells(self.cells.log_size, states, column_of_unit[self.cells.unit], shape)

    def evaluate(self, groups: Groups, genes: Genes, *, by_column: bool = False) -> Fit:
        """The log likelihood and its derivatives."""
        return self.climb(groups, genes, _NO_PRIORS, [], by_column=by_column)

    def climb(
        self,
        groups: Groups,
        genes: Genes,
        priors: EffectPriors,
        steps: Sequence[int],
        *,
        by_column: bool = False,
    ) -> Fit:
        """Move ``genes`` towards their conditional mode."""
        plan = Plan(np.array(steps, np.int64), True, _NO_DRAWS, _NO_DRAWS)
        return self._run(groups, genes, priors, plan, by_column)

    def sample(
        self, groups: Groups, genes: Genes, priors: EffectPriors, steps: Sequence[int]
    ) -> Fit:
        """Update ``genes`` by Metropolis-Hastings."""
        shape = len(genes.effects), count_draws(np.array(steps), genes)
        draws = self.rng.standard_normal(shape), -self.rng.standard_exponential(shape)
        return self._run(groups, genes, priors, Plan(np.array(steps), False, *draws), False)

    def score(self, genes: Genes, states: NDArray, column_of_unit: NDArray) -> NDArray:
        """Cells x ``states``: the log likelihood, less that of the cell's best state."""
        centre = genes.effects[:, states].mean(axis=1)
        parts = [
            self._score_some(genes, states[first : first + LANES], centre, column_of_unit)
            for first in range(0, len(states), LANES)
        ]
        if len(parts) == 1:
            return parts[0][0]
        highest = np.max([best for _, best in parts], axis=0)
        return np.hstack(
            [part + (best - highest).astype(np.float32)[:, None] for part, best in parts]
        )

    def _score_some(
        self, genes: Genes, states: NDArray, centre: NDArray, column_of_unit: NDArray
    ) -> tuple[NDArray, NDArray]:
        cells, tables = self.cells, self._lay_out_tables(genes, states, centre, column_of_unit)
        scores, best = np.empty((cells.n_cells, len(states)), np.float32), np.empty(cells.n_cells)

        def fill(*span: int) -> None:
            fill_state_tables(span, cells, genes, self._zeros, tables, table_scratch())

        def score(*span: int) -> None:
            room = room_for_batch(cells)
            score_cells(span, cells, genes, column_of_unit, tables, room, scores, best)

        self.chain.for_blocks(fill, cells.n_genes, tables.rows.size)
        self.chain.for_blocks(score, len(cells.block_start) - 1, len(cells.cell))
        return scores, best

    def _lay_out_tables(
        self, genes: Genes, states: NDArray, centre: NDArray, column_of_unit: NDArray
    ) -> StateTables:
        cells, offsets = self.cells, genes.offsets[:, np.unique(column_of_unit)]
        below = (np.floor(cells.log_size.min() / SIZE_STEP) - 1) * SIZE_STEP - 1e-9
        above = (np.floor(cells.log_size.max() / SIZE_STEP) + 2) * SIZE_STEP + 1e-9
        starts = np.empty((2, cells.n_genes + 1), np.int64)
        lowest = offsets.min(axis=1) + below
        tables = StateTables(states, centre, lowest, starts[0], starts[1], self._rows)
        size_state_tables(cells, genes, np.ptp(offsets, axis=1) + above - below, tables)
        n_rows = tables.zero_start[-1]
        if len(self._rows) < n_rows:
            self._rows = aligned_zeros((int(1.2 * n_rows), LANES), np.float32)
        return tables._replace(rows=self._rows[:n_rows])

    def _run(
        self, groups: Groups, genes: Genes, priors: EffectPriors, plan: Plan, by_column: bool
    ) -> Fit:
        n_genes, n_columns = genes.offsets.shape
        columns = np.empty((n_genes if by_column else 0, n_columns, 3))
        history = np.empty(
            ((plan.steps == RECORD).sum(), n_genes, 1 + genes.effects.shape[1] + n_columns)
        )
        fit = Fit(np.empty(n_genes), np.empty((*genes.effects.shape, 3)), columns, history)

        def update(*span: int) -> None:
            room = room_for_steps(room_for_gene(groups), groups)
            update_effects(span, self.cells, groups, genes, priors, self._zeros, plan, room, fit)

        work = (len(self.cells.cell) + n_genes * len(groups.node_weight)) * (
            1 + len(plan.steps) / 2
        )
        self.chain.for_blocks(update, n_genes, work)
        return fit
