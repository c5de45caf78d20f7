"""Passes of the likelihood's kernels over one chain's counts, with its tables and threads."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._mcmc.vectors import aligned_zeros
from scsc._wu_luo.counts import SIZE_STEP, SortedCounts
from scsc._wu_luo.likelihood.by_cell import CellScores, score_buffers, score_cells
from scsc._wu_luo.likelihood.by_gene import GeneInput, table_scratch
from scsc._wu_luo.likelihood.groups import CellGroups, group_cells
from scsc._wu_luo.likelihood.newton import (
    EffectBlock,
    Expansion,
    StepBuffers,
    climb_block,
    state_block,
    step_buffers,
)
from scsc._wu_luo.likelihood.state_tables import (
    LANES,
    StateTables,
    fill_state_tables,
    size_state_tables,
)
from scsc._wu_luo.likelihood.zero_table import empty_zero_tables
from scsc._wu_luo.position import EffectPrior, GeneParameters


class CountLikelihood:
    """All that a move needs to know about the counts."""

    def __init__(self, counts: SortedCounts, chain: Chain) -> None:
        self.counts, self.chain, self.rng = counts, chain, chain.rng
        self._zeros = empty_zero_tables(counts.n_genes)
        self._rows = np.zeros((0, LANES), np.float32)

    def group(self, states: NDArray, subgroups: NDArray, genes: GeneParameters) -> CellGroups:
        """Group the cells for passes with ``genes``; a state of -1 leaves a cell out."""
        shape = genes.state_effects.shape[1], genes.subgroup_effects.shape[1]
        return group_cells(self.counts.log_size, states, subgroups[self.counts.subject], shape)

    def by_gene(self, groups: CellGroups, genes: GeneParameters) -> NDArray:
        """The log likelihood."""
        block = state_block(groups, genes, EffectPrior(0.0, 1.0))
        return self.climb(groups, genes, block, 0).total

    def climb(
        self, groups: CellGroups, genes: GeneParameters, block: EffectBlock, n_steps: int
    ) -> Expansion:
        """Move a block of ``genes`` towards its conditional mode, and expand the likelihood."""
        shape = block.effects.shape
        result = Expansion(np.empty(shape[0]), np.empty(shape), np.empty(shape))

        def task(span: tuple[int, int], given: GeneInput, buffers: StepBuffers) -> None:
            climb_block(span, given, block, n_steps, buffers, result)

        self.for_genes(task, groups, genes, n_steps)
        return result

    def for_genes(
        self,
        task: Callable[[tuple[int, int], GeneInput, StepBuffers], None],
        groups: CellGroups,
        genes: GeneParameters,
        n_steps: int,
    ) -> None:
        """Run a task of so many steps a gene on spans of genes, on the chain's threads."""
        given, n_genes = GeneInput(self.counts, groups, genes, self._zeros), self.counts.n_genes
        work = (len(self.counts.cell) + n_genes * len(groups.node_weight)) * (1 + n_steps / 2)
        self.chain.for_blocks(
            lambda start, stop: task((start, stop), given, step_buffers(groups)), n_genes, work
        )

    def by_cell(self, genes: GeneParameters, states: NDArray, subgroups: NDArray) -> NDArray:
        """Cells x ``states``: the log likelihood, less that of the cell's best state."""
        centre = genes.state_effects[:, states].mean(axis=1)
        parts = [
            self._score_some(genes, states[first : first + LANES], centre, subgroups)
            for first in range(0, len(states), LANES)
        ]
        if len(parts) == 1:
            return parts[0].relative
        highest = np.max([part.best for part in parts], axis=0)
        return np.hstack(
            [part.relative + (part.best - highest).astype(np.float32)[:, None] for part in parts]
        )

    def _score_some(
        self, genes: GeneParameters, states: NDArray, centre: NDArray, subgroups: NDArray
    ) -> CellScores:
        counts, tables = self.counts, self._lay_out_tables(genes, states, centre, subgroups)
        shape = counts.n_cells, len(states)
        scores = CellScores(np.empty(shape, np.float32), np.empty(counts.n_cells))

        def fill(*span: int) -> None:
            fill_state_tables(span, counts, genes, self._zeros, tables, table_scratch())

        def score(*span: int) -> None:
            score_cells(span, counts, genes, subgroups, tables, score_buffers(counts), scores)

        self.chain.for_blocks(fill, counts.n_genes, tables.rows.size)
        self.chain.for_blocks(score, len(counts.block_start) - 1, len(counts.cell))
        return scores

    def _lay_out_tables(
        self, genes: GeneParameters, states: NDArray, centre: NDArray, subgroups: NDArray
    ) -> StateTables:
        counts, effects = self.counts, genes.subgroup_effects[:, np.unique(subgroups)]
        below = (np.floor(counts.log_size.min() / SIZE_STEP) - 1) * SIZE_STEP - 1e-9
        above = (np.floor(counts.log_size.max() / SIZE_STEP) + 2) * SIZE_STEP + 1e-9
        starts = np.empty((2, counts.n_genes + 1), np.int64)
        lowest = effects.min(axis=1) + below
        tables = StateTables(states, centre, lowest, starts[0], starts[1], self._rows)
        size_state_tables(counts, genes, np.ptp(effects, axis=1) + above - below, tables)
        n_rows = tables.zero_start[-1]
        if len(self._rows) < n_rows:
            self._rows = aligned_zeros((int(1.2 * n_rows), LANES), np.float32)
        return tables._replace(rows=self._rows[:n_rows])
