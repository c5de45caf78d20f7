"""Every cell's log likelihood under every state, vectorised across states.

A cell scores as if all its counts were zero, plus a correction per nonzero.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel, routine
from scsc._mcmc.vectors import add_to, aligned_zeros, lane, load, store
from scsc._two_level.cells import BLOCK_CELLS, SIZE_STEP, Cells
from scsc._two_level.genes import Genes
from scsc._two_level.likelihood.count_table import (
    FIRST_KNOT,
    knot_index,
    knot_position,
    lagrange_weights,
)
from scsc._two_level.likelihood.state_tables import DROPPED_BITS, LANES, StateTables

_GENES_IN_SINGLE_PRECISION = 64
# A batch of blocks shares each gene's table while that is in the cache.
_BATCH_CELLS, _BATCH_BLOCKS = 2 * BLOCK_CELLS, 32


class Batch(NamedTuple):
    """A thread's room for a batch of blocks of cells."""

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


def room_for_batch(cells: Cells) -> Batch:
    n_cells, n_nodes = min(cells.n_cells, _BATCH_CELLS), int(np.ptp(cells.log_size) / SIZE_STEP) + 5
    return Batch(
        cursor=np.empty(cells.n_genes, np.int64),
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
    cells: Cells,
    genes: Genes,
    column_of_unit: NDArray,
    tables: StateTables,
    room: Batch,
    scores: NDArray,
    best: NDArray,
) -> None:
    """For a span of blocks: each cell's ``best`` score, and its ``scores`` less that."""
    n_genes, first = len(room.cursor), span[0]
    for gene in range(n_genes):
        low, high = cells.gene_start[gene], cells.gene_start[gene + 1]
        while low < high:
            middle = (low + high) // 2
            before = cells.cell[middle] < cells.block_start[first]
            low, high = (middle + 1, high) if before else (low, middle)
        room.cursor[gene] = low
    while first < span[1]:
        bounds = cells.block_start[first : min(first + _BATCH_BLOCKS, span[1]) + 1]
        while bounds[-1] - bounds[0] > _BATCH_CELLS:
            bounds = bounds[:-1]
        start, n_blocks = bounds[0], len(bounds) - 1
        for block in range(n_blocks):
            _open_block(
                room,
                block,
                cells.log_size[bounds[block] : bounds[block + 1]],
                bounds[block] - start,
            )
        for gene in range(n_genes):
            for block in range(n_blocks if genes.is_marker[gene] else 0):
                shift = (
                    genes.offsets[gene, column_of_unit[cells.unit[bounds[block]]]]
                    - tables.lowest[gene]
                )
                _add_zeros(room, tables, gene, shift, block)
                _add_counts(
                    room, tables, cells, gene, shift, genes.variance[gene], start, bounds[block + 1]
                )
            if (n_genes - 1 - gene) % _GENES_IN_SINGLE_PRECISION == 0:
                for at in range(0, (bounds[-1] - start) * LANES, LANES):
                    add_to(room.scores, at, load(room.recent, at, LANES))
                    store(room.recent, at, load(room.recent, at, LANES) * 0.0)
        for block in range(n_blocks):
            for cell in range(bounds[block], bounds[block + 1]):
                best[cell] = _close_cell(room, block, cell - start, scores[cell])
        first += n_blocks


@routine
def _open_block(room: Batch, block: int, log_size: NDArray, first_cell: int) -> None:
    """Clear the sums and place the cells among the nodes."""
    low, high = np.inf, -np.inf
    for size in log_size:
        low, high = min(low, size), max(high, size)
    first = math.floor(low / SIZE_STEP) - 1
    room.block_nodes[block, 0] = first
    room.block_nodes[block, 1] = math.floor(high / SIZE_STEP) + 3 - first
    for cell, size in enumerate(log_size, first_cell):
        node = math.floor(size / SIZE_STEP)
        weights = lagrange_weights(size / SIZE_STEP - node)
        room.cell_node[cell] = node - 1 - first
        for index in range(4):
            room.cell_weights[4 * cell + index] = lane(weights, index)
        for state in range(LANES):
            room.scores[cell, state] = 0.0
    for node in range(room.block_nodes[block, 1]):
        for state in range(LANES):
            room.node_totals[block, node, state] = 0.0


@routine
def _close_cell(room: Batch, block: int, cell: int, scores: NDArray) -> float:
    zeros = _mix_rows(room.node_totals[block], room.cell_node[cell], _weights_of(room, cell))
    add_to(room.scores, cell * LANES, zeros * -1.0)
    best = -np.inf
    for state in range(len(scores)):
        best = max(best, room.scores[cell, state])
    for state in range(len(scores)):
        scores[state] = room.scores[cell, state] - best
    return best


@inline
def _weights_of(room: Batch, cell: int) -> tuple[float, float, float, float]:
    weights, at = room.cell_weights, 4 * cell
    return (
        weights[np.uint64(at)],
        weights[np.uint64(at + 1)],
        weights[np.uint64(at + 2)],
        weights[np.uint64(at + 3)],
    )


@inline
def _hermite_weights(distance: float, width: float) -> tuple:
    """For the value and slope on the left, then on the right."""
    scale = np.float32(distance)
    f = scale / np.float32(width)
    rest = np.float32(1) - f
    right = f * f * (np.float32(1) + rest + rest)
    return np.float32(1) - right, scale * rest * rest, right, -scale * f * rest


@inline
def _mix_rows(rows: NDArray, row: int, weights: tuple) -> NDArray:
    """A weighted sum of four rows that follow each other."""
    at = row * LANES
    total = load(rows, at, LANES) * weights[0] + load(rows, at + LANES, LANES) * weights[1]
    total = total + load(rows, at + 2 * LANES, LANES) * weights[2]
    return total + load(rows, at + 3 * LANES, LANES) * weights[3]


@inline
def _add_zeros(room: Batch, tables: StateTables, gene: int, shift: float, block: int) -> None:
    distance, totals = shift + room.block_nodes[block, 0] * SIZE_STEP, room.node_totals[block]
    knot = int(distance / SIZE_STEP)
    weights = _hermite_weights(distance - knot * SIZE_STEP, SIZE_STEP)
    first_row = tables.zero_start[gene] + 1 + 2 * knot
    for node in range(room.block_nodes[block, 1]):
        not_zero = _mix_rows(tables.rows, first_row + 2 * node, weights) * -1.0
        store(room.node_zeros, node * LANES, not_zero)
        add_to(totals, node * LANES, not_zero)


@inline
def _add_counts(
    room: Batch,
    tables: StateTables,
    cells: Cells,
    gene: int,
    shift: float,
    variance: float,
    start: int,
    stop: int,
) -> None:
    # In one loop, the chain from a count to its weights would be too long to overlap.
    first, end = np.uint64(room.cursor[gene]), np.uint64(cells.gene_start[gene + 1])
    n_entries, origin = np.uint64(0), FIRST_KNOT + shift
    while first + n_entries < end and cells.cell[first + n_entries] < stop:
        cell, count = cells.cell[first + n_entries], cells.counts[first + n_entries]
        room.position[n_entries] = origin + cells.log_size[cell] + variance * count
        n_entries += np.uint64(1)
    room.cursor[gene] = first + n_entries

    w0, w1, w2, w3, w4 = (
        room.weights[0],
        room.weights[1],
        room.weights[2],
        room.weights[3],
        room.weights[4],
    )
    for entry in range(n_entries):
        knot = knot_index(room.position[entry], DROPPED_BITS)
        left = knot_position(knot, DROPPED_BITS)
        width = knot_position(knot + 1, DROPPED_BITS) - left
        w0[entry], w1[entry], w2[entry], w3[entry] = _hermite_weights(
            room.position[entry] - left, width
        )
    for entry in range(n_entries):
        w4[entry] = cells.counts[first + entry]

    effects = load(tables.rows, tables.zero_start[gene] * LANES, LANES)
    first_row = tables.count_start[gene]
    for entry in range(n_entries):
        cell = cells.cell[first + entry] - start
        row = first_row + 2 * knot_index(room.position[entry], DROPPED_BITS)
        term = _mix_rows(tables.rows, row, (w0[entry], w1[entry], w2[entry], w3[entry]))
        zero = _mix_rows(room.node_zeros, room.cell_node[np.uint64(cell)], _weights_of(room, cell))
        add_to(room.recent, cell * LANES, term + (effects * w4[entry] + zero))
