"""The kernels of the likelihood, run on one chain's cells, tables and threads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._two_level.cells import SIZE_STEP, Cells
from scsc._two_level.genes import EffectPriors, Genes
from scsc._two_level.likelihood import by_cell
from scsc._two_level.likelihood.by_gene import room_for_gene, table_scratch
from scsc._two_level.likelihood.groups import Groups, group_cells
from scsc._two_level.likelihood.zero_table import empty_zero_tables
from scsc._two_level.moves.effects import Fit, Plan, room_for_steps, update_effects

_NO_DRAWS = np.empty((0, 0))
_NO_PRIORS = EffectPriors(np.empty(0), np.empty(0), _NO_DRAWS, np.empty(0))


class Engine:
    """All that a move needs to know about the counts."""

    def __init__(self, cells: Cells, chain: Chain) -> None:
        self.cells, self.chain, self.rng = cells, chain, chain.rng
        self._zeros = empty_zero_tables(cells.n_genes)
        self._rows = np.zeros(0, np.float32)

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
        """Update ``genes`` by Metropolis-Hastings, in steps that share no parameter."""
        n_offsets = genes.offsets.shape[1] if any(steps) else 0
        shape = len(genes.effects), genes.effects.shape[1] + n_offsets
        draws = self.rng.standard_normal(shape), -self.rng.standard_exponential(shape)
        return self._run(groups, genes, priors, Plan(np.array(steps), False, *draws), False)

    def score(self, genes: Genes, states: NDArray, column_of_unit: NDArray) -> NDArray:
        """Cells x ``states``: the log likelihood, less that of the cell's best state."""
        cells, n_genes = self.cells, self.cells.n_genes
        n_lanes = -(-len(states) // by_cell.LANES) * by_cell.LANES
        tables = self._lay_out_tables(genes, states, column_of_unit, n_lanes)
        scores = np.empty((cells.n_cells, len(states)), np.float32)

        def fill(*span: int) -> None:
            by_cell.fill_state_tables(span, cells, genes, self._zeros, tables, table_scratch())

        def score(*span: int) -> None:
            room = by_cell.room_for_block(cells, n_lanes)
            by_cell.score_cells(span, cells, genes, column_of_unit, tables, room, scores)

        self.chain.for_blocks(fill, n_genes, tables.rows.size)
        self.chain.for_blocks(score, len(cells.block_start) - 1, len(cells.cell))
        return scores

    def _lay_out_tables(
        self, genes: Genes, states: NDArray, column_of_unit: NDArray, n_lanes: int
    ) -> by_cell.StateTables:
        cells, offsets = self.cells, genes.offsets[:, np.unique(column_of_unit)]
        below = (np.floor(cells.log_size.min() / SIZE_STEP) - 1) * SIZE_STEP - 1e-9
        above = (np.floor(cells.log_size.max() / SIZE_STEP) + 2) * SIZE_STEP + 1e-9
        starts = np.empty((2, cells.n_genes + 1), np.int64)
        no_rows = np.empty((0, n_lanes), np.float32)
        tables = by_cell.StateTables(states, offsets.min(axis=1) + below, *starts, no_rows)
        by_cell.size_state_tables(cells, genes, np.ptp(offsets, axis=1) + above - below, tables)
        size = tables.zero_start[-1] * n_lanes
        if len(self._rows) < size + by_cell.LANES:
            self._rows = np.zeros(int(1.2 * size) + by_cell.LANES, np.float32)
        aligned = self._rows[-self._rows.ctypes.data % 64 // 4 :]  # A vector to a cache line.
        return tables._replace(rows=aligned[:size].reshape(-1, n_lanes))

    def _run(
        self, groups: Groups, genes: Genes, priors: EffectPriors, plan: Plan, by_column: bool
    ) -> Fit:
        n_genes, n_columns = genes.offsets.shape
        columns = np.empty((n_genes if by_column else 0, n_columns, 3))
        fit = Fit(np.empty(n_genes), np.empty((*genes.effects.shape, 3)), columns)

        def update(*span: int) -> None:
            room = room_for_steps(room_for_gene(groups), groups)
            update_effects(span, self.cells, groups, genes, priors, self._zeros, plan, room, fit)

        work = len(self.cells.cell) + n_genes * len(groups.node_weight)
        self.chain.for_blocks(update, n_genes, work)
        return fit
