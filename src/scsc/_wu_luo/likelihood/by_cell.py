"""Every cell's log likelihood under every state, vectorised across states.

A cell scores as if all its counts were zero, plus a correction per nonzero.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel, routine
from scsc._mcmc.vectors import add_to, aligned_zeros, lane, load, store
from scsc._wu_luo.counts import BLOCK_CELLS, SIZE_STEP, SortedCounts
from scsc._wu_luo.likelihood.count_table import (
    FIRST_KNOT,
    knot_index,
    knot_position,
    lagrange_weights,
)
from scsc._wu_luo.likelihood.state_tables import (
    DROPPED_BITS,
    LANES,
    StateTables,
    hermite_weights,
    mix_rows,
)
from scsc._wu_luo.position import GeneParameters

_GENES_IN_SINGLE_PRECISION = 64
# A batch of blocks shares each gene's table while that is in the cache.
_BATCH_CELLS, _BATCH_BLOCKS = 2 * BLOCK_CELLS, 32


class CellScores(NamedTuple):
    """Log likelihoods."""

    relative: NDArray
    """Cells x states: less the cell's ``best``, so that single precision serves."""
    best: NDArray


class ScoreBuffers(NamedTuple):
    """A thread's work arrays for a batch of blocks of cells."""

    cursor: NDArray
    """By gene: its next nonzero."""
    recent: NDArray
    """Cells x states: corrections from the latest genes, not yet added to ``scores``."""
    scores: NDArray
    cell_node: NDArray
    cell_weights: NDArray
    block_nodes: NDArray
    """Blocks x (first node, number of nodes)."""
    node_zeros: NDArray
    """Nodes x states: minus the current gene's log probability of a zero, in the current block."""
    node_totals: NDArray
    """Blocks x nodes x states: the same, summed over genes."""
    position: NDArray
    """By nonzero of the current gene: its place in the table; ``weights`` are those of its rows."""
    weights: NDArray


def score_buffers(counts: SortedCounts) -> ScoreBuffers:
    n_cells, n_nodes = (
        min(counts.n_cells, _BATCH_CELLS),
        int(np.ptp(counts.log_size) / SIZE_STEP) + 5,
    )
    return ScoreBuffers(
        cursor=np.empty(counts.n_genes, np.int64),
        recent=aligned_zeros((n_cells, LANES), np.float32),
        scores=aligned_zeros((n_cells, LANES), np.float64),
        cell_node=np.empty(n_cells, np.int64),
        cell_weights=np.empty(4 * n_cells, np.float32),
        block_nodes=np.empty((_BATCH_BLOCKS, 2), np.int64),
        node_zeros=aligned_zeros((n_nodes, LANES), np.float32),
        node_totals=aligned_zeros((_BATCH_BLOCKS, n_nodes, LANES), np.float64),
        position=np.empty(n_cells),
        weights=np.empty((5, n_cells), np.float32),
    )


@lean_kernel
def score_cells(
    span: tuple[int, int],
    counts: SortedCounts,
    genes: GeneParameters,
    subgroups: NDArray,
    tables: StateTables,
    buffers: ScoreBuffers,
    scores: CellScores,
) -> None:
    """Score the cells of a span of blocks."""
    n_genes, first = len(buffers.cursor), span[0]
    _seek(buffers.cursor, counts, counts.block_start[first])
    while first < span[1]:
        bounds = counts.block_start[first : min(first + _BATCH_BLOCKS, span[1]) + 1]
        while bounds[-1] - bounds[0] > _BATCH_CELLS:
            bounds = bounds[:-1]
        start, n_blocks = bounds[0], len(bounds) - 1
        for block in range(n_blocks):
            _open_block(
                buffers,
                block,
                counts.log_size[bounds[block] : bounds[block + 1]],
                bounds[block] - start,
            )
        for gene in range(n_genes):
            for block in range(n_blocks if genes.is_marker[gene] else 0):
                shift = (
                    genes.subgroup_effects[gene, subgroups[counts.subject[bounds[block]]]]
                    - tables.lowest[gene]
                )
                _add_zeros(buffers, tables, gene, shift, block)
                _add_counts(
                    buffers,
                    tables,
                    counts,
                    gene,
                    shift,
                    genes.variance[gene],
                    start,
                    bounds[block + 1],
                )
            if (n_genes - 1 - gene) % _GENES_IN_SINGLE_PRECISION == 0:
                for at in range(0, (bounds[-1] - start) * LANES, LANES):
                    add_to(buffers.scores, at, load(buffers.recent, at, LANES))
                    store(buffers.recent, at, load(buffers.recent, at, LANES) * 0.0)
        for block in range(n_blocks):
            for cell in range(bounds[block], bounds[block + 1]):
                scores.best[cell] = _close_cell(buffers, block, cell - start, scores.relative[cell])
        first += n_blocks


@routine
def _seek(cursor: NDArray, counts: SortedCounts, cell: int) -> None:
    """Set each gene's cursor to its first nonzero from ``cell`` on, by bisection."""
    for gene in range(len(cursor)):
        low, high = counts.gene_start[gene], counts.gene_start[gene + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if counts.cell[middle] < cell else (low, middle)
        cursor[gene] = low


@routine
def _open_block(buffers: ScoreBuffers, block: int, log_size: NDArray, first_cell: int) -> None:
    """Clear the sums and place the cells among the nodes."""
    low, high = np.inf, -np.inf
    for size in log_size:
        low, high = min(low, size), max(high, size)
    first = math.floor(low / SIZE_STEP) - 1
    buffers.block_nodes[block, 0] = first
    buffers.block_nodes[block, 1] = math.floor(high / SIZE_STEP) + 3 - first
    for cell, size in enumerate(log_size, first_cell):
        node = math.floor(size / SIZE_STEP)
        weights = lagrange_weights(size / SIZE_STEP - node)
        buffers.cell_node[cell] = node - 1 - first
        for index in range(4):
            buffers.cell_weights[4 * cell + index] = lane(weights, index)
        for state in range(LANES):
            buffers.scores[cell, state] = 0.0
    for node in range(buffers.block_nodes[block, 1]):
        for state in range(LANES):
            buffers.node_totals[block, node, state] = 0.0


@routine
def _close_cell(buffers: ScoreBuffers, block: int, cell: int, scores: NDArray) -> float:
    zeros = mix_rows(
        buffers.node_totals[block], buffers.cell_node[cell], _weights_of(buffers, cell)
    )
    add_to(buffers.scores, cell * LANES, zeros * -1.0)
    best = -np.inf
    for state in range(len(scores)):
        best = max(best, buffers.scores[cell, state])
    for state in range(len(scores)):
        scores[state] = buffers.scores[cell, state] - best
    return best


@inline
def _weights_of(buffers: ScoreBuffers, cell: int) -> tuple[float, float, float, float]:
    weights, at = buffers.cell_weights, 4 * cell
    return (
        weights[np.uint64(at)],
        weights[np.uint64(at + 1)],
        weights[np.uint64(at + 2)],
        weights[np.uint64(at + 3)],
    )


@inline
def _add_zeros(
    buffers: ScoreBuffers, tables: StateTables, gene: int, shift: float, block: int
) -> None:
    distance, totals = shift + buffers.block_nodes[block, 0] * SIZE_STEP, buffers.node_totals[block]
    knot = int(distance / SIZE_STEP)
    weights = hermite_weights(distance - knot * SIZE_STEP, SIZE_STEP)
    first_row = tables.zero_start[gene] + 1 + 2 * knot
    for node in range(buffers.block_nodes[block, 1]):
        not_zero = mix_rows(tables.rows, first_row + 2 * node, weights) * -1.0
        store(buffers.node_zeros, node * LANES, not_zero)
        add_to(totals, node * LANES, not_zero)


@inline
def _add_counts(
    buffers: ScoreBuffers,
    tables: StateTables,
    counts: SortedCounts,
    gene: int,
    shift: float,
    variance: float,
    start: int,
    stop: int,
) -> None:
    # In one loop, the chain from a count to its weights would be too long to overlap.
    first, end = np.uint64(buffers.cursor[gene]), np.uint64(counts.gene_start[gene + 1])
    n_entries, origin = np.uint64(0), FIRST_KNOT + shift
    while first + n_entries < end and counts.cell[first + n_entries] < stop:
        cell, count = counts.cell[first + n_entries], counts.values[first + n_entries]
        buffers.position[n_entries] = origin + counts.log_size[cell] + variance * count
        n_entries += np.uint64(1)
    buffers.cursor[gene] = first + n_entries

    weights = buffers.weights
    w0, w1, w2, w3, values = weights[0], weights[1], weights[2], weights[3], weights[4]
    for entry in range(n_entries):
        knot = knot_index(buffers.position[entry], DROPPED_BITS)
        left = knot_position(knot, DROPPED_BITS)
        width = knot_position(knot + 1, DROPPED_BITS) - left
        w0[entry], w1[entry], w2[entry], w3[entry] = hermite_weights(
            buffers.position[entry] - left, width
        )
    for entry in range(n_entries):
        values[entry] = counts.values[first + entry]

    effects = load(tables.rows, tables.zero_start[gene] * LANES, LANES)
    first_row = tables.count_start[gene]
    for entry in range(n_entries):
        cell = counts.cell[first + entry] - start
        row = first_row + 2 * knot_index(buffers.position[entry], DROPPED_BITS)
        term = mix_rows(tables.rows, row, (w0[entry], w1[entry], w2[entry], w3[entry]))
        zero = mix_rows(
            buffers.node_zeros, buffers.cell_node[np.uint64(cell)], _weights_of(buffers, cell)
        )
        add_to(buffers.recent, cell * LANES, term + (effects * values[entry] + zero))
