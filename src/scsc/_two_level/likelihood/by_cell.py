"""Every cell's log likelihood under every state, vectorised across states.

A cell scores as if all its counts were zero, plus a correction per nonzero. Both terms are read
from tables whose rows hold all states.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel, routine
from scsc._mcmc.vectors import add_to, lane, load, store
from scsc._two_level.cells import SIZE_STEP, Cells
from scsc._two_level.genes import Genes, noise_of
from scsc._two_level.likelihood.by_gene import largest_count
from scsc._two_level.likelihood.count_table import (
    FIRST_KNOT,
    MAX_ETA,
    MIN_ETA,
    fill_count_table,
    knot_index,
    knot_position,
    lagrange_weights,
    look_up,
    table_origin,
)
from scsc._two_level.likelihood.zero_table import ZeroTables, cover, look_up_zero

LANES = 16
_DROPPED_BITS = 45  # The first knots are then SIZE_STEP apart.


class StateTables(NamedTuple):
    """Per gene: a row of effects, then rows of (value, slope) for zeros, then for counts."""

    states: NDArray
    """The states to score."""
    lowest: NDArray
    """By gene: the sum of log size and offset at its first knot."""
    zero_start: NDArray
    count_start: NDArray
    """Rows at which a gene's two tables start. A gene that is no marker has none."""
    rows: NDArray


class Block(NamedTuple):
    """A thread's room for a block of cells."""

    cursor: NDArray
    scores: NDArray
    cell_node: NDArray
    cell_weights: NDArray
    node_zeros: NDArray
    """Nodes x states: the current gene's log probability of a zero."""
    node_totals: NDArray


def room_for_block(cells: Cells, n_lanes: int) -> Block:
    n_cells, n_nodes = np.diff(cells.block_start).max(), int(np.ptp(cells.log_size) / SIZE_STEP) + 5
    return Block(
        cursor=np.empty(cells.n_genes, np.int64),
        scores=np.empty((n_cells, n_lanes)),
        cell_node=np.empty(n_cells, np.int64),
        cell_weights=np.empty((n_cells, 4), np.float32),
        node_zeros=np.empty((n_nodes, n_lanes), np.float32),
        node_totals=np.empty((n_nodes, n_lanes)),
    )


@lean_kernel
def size_state_tables(cells: Cells, genes: Genes, spans: NDArray, tables: StateTables) -> None:
    """Lay the tables out; ``spans`` is each gene's range of log size plus offset."""
    row = 0
    for gene in range(len(spans)):
        tables.zero_start[gene] = tables.count_start[gene] = row
        if genes.is_marker[gene]:
            top = FIRST_KNOT + spans[gene]
            tables.count_start[gene] = row + 1 + 2 * (int(spans[gene] / SIZE_STEP) + 2)
            top += genes.variance[gene] * largest_count(cells, gene)
            row = tables.count_start[gene] + 2 * (knot_index(top, _DROPPED_BITS) + 2)
    tables.zero_start[len(spans)] = row


@lean_kernel
def fill_state_tables(
    span: tuple[int, int],
    cells: Cells,
    genes: Genes,
    zeros: ZeroTables,
    tables: StateTables,
    scratch: tuple[NDArray, NDArray, NDArray],
) -> None:
    for gene in range(span[0], span[1]):
        if not genes.is_marker[gene]:
            continue
        noise, effects, lowest = noise_of(genes, gene), genes.effects[gene], tables.lowest[gene]
        variance, log_variance, origin = noise[0], math.log(noise[0]), table_origin(noise[0])
        zero_rows = tables.rows[tables.zero_start[gene] + 1 : tables.count_start[gene]]
        count_rows = tables.rows[tables.count_start[gene] : tables.zero_start[gene + 1]]
        low, high, centre = np.inf, -np.inf, 0.0
        for state in tables.states:
            low, high = min(low, effects[state]), max(high, effects[state])
            centre += effects[state] / len(tables.states)
        high += SIZE_STEP * (len(zero_rows) // 2 - 1)
        fill_count_table(scratch[1], scratch[0], variance, 1.01 * largest_count(cells, gene))
        cover(zeros, gene, noise, _clip(lowest + low), _clip(lowest + high), scratch)

        for index, state in enumerate(tables.states):
            tables.rows[tables.zero_start[gene], index] = effects[state] - centre
        for knot in range(len(zero_rows) // 2):
            for index, state in enumerate(tables.states):
                eta = _clip(lowest + knot * SIZE_STEP + effects[state])
                value, slope, _ = look_up_zero(zeros.pieces[gene], eta)
                c = eta + log_variance
                zero_rows[2 * knot, index] = value - c * c / (2 * variance)
                zero_rows[2 * knot + 1, index] = slope - c / variance
        for knot in range(len(count_rows) // 2):
            # Values are relative to the mean effect, which keeps them within single precision.
            at = lowest + knot_position(knot, _DROPPED_BITS) - FIRST_KNOT + centre
            base, base_slope, _ = look_up(scratch[1], at + origin)
            for index, state in enumerate(tables.states):
                gap = effects[state] - centre
                value, slope, _ = look_up(scratch[1], at + origin + gap)
                square = gap * (at + log_variance + gap / 2) / variance
                count_rows[2 * knot, index] = value - base - square
                count_rows[2 * knot + 1, index] = slope - base_slope - gap / variance


@inline
def _clip(eta: float) -> float:
    return min(max(eta, MIN_ETA), MAX_ETA)


@lean_kernel
def score_cells(
    span: tuple[int, int],
    cells: Cells,
    genes: Genes,
    column_of_unit: NDArray,
    tables: StateTables,
    room: Block,
    scores: NDArray,
) -> None:
    """Fill ``scores`` for a span of blocks, relative to each cell's best state."""
    n_lanes = tables.rows.shape[1]
    for gene in range(len(room.cursor)):
        low, high = cells.gene_start[gene], cells.gene_start[gene + 1]
        while low < high:
            middle = (low + high) // 2
            before = cells.cell[middle] < cells.block_start[span[0]]
            low, high = (middle + 1, high) if before else (low, middle)
        room.cursor[gene] = low
    for block in range(span[0], span[1]):
        start, stop = cells.block_start[block], cells.block_start[block + 1]
        nodes = _open_block(room, cells.log_size[start:stop])
        column = column_of_unit[cells.unit[start]]
        for gene in range(len(room.cursor)):
            if genes.is_marker[gene]:
                shift = genes.offsets[gene, column] - tables.lowest[gene]
                _add_zeros(room, tables, gene, shift, nodes)
                _add_counts(room, tables, cells, gene, shift, genes.variance[gene], start, stop)
        for cell in range(stop - start):
            best, totals = -np.inf, room.node_totals[room.cell_node[cell] // n_lanes :]
            for state in range(scores.shape[1]):
                for node in range(4):
                    room.scores[cell, state] += room.cell_weights[cell, node] * totals[node, state]
                best = max(best, room.scores[cell, state])
            for state in range(scores.shape[1]):
                scores[start + cell, state] = room.scores[cell, state] - best


@routine
def _open_block(room: Block, log_size: NDArray) -> tuple[int, int]:
    """Clear the sums and place the cells among the nodes; returns the first and their number."""
    low, high = np.inf, -np.inf
    for size in log_size:
        low, high = min(low, size), max(high, size)
    first, n_lanes = math.floor(low / SIZE_STEP) - 1, room.scores.shape[1]
    for cell, size in enumerate(log_size):
        node = math.floor(size / SIZE_STEP)
        weights = lagrange_weights(size / SIZE_STEP - node)
        room.cell_node[cell] = (node - 1 - first) * n_lanes
        for index in range(4):
            room.cell_weights[cell, index] = lane(weights, index)
        for state in range(n_lanes):
            room.scores[cell, state] = 0.0
    for node in range(len(room.node_totals)):
        for state in range(n_lanes):
            room.node_totals[node, state] = 0.0
    return first, math.floor(high / SIZE_STEP) + 3 - first


@inline
def _hermite_weights(distance: float, width: float) -> tuple[float, float, float, float]:
    f = np.float32(distance / width)
    rest, scale = np.float32(1) - f, np.float32(distance)
    right = f * f * (np.float32(1) + rest + rest)
    return np.float32(1) - right, scale * rest * rest, right, -scale * f * rest


@inline
def _mix_rows(rows: NDArray, at: int, n_lanes: int, weights: tuple) -> NDArray:
    """A weighted sum of four rows that follow each other."""
    first = load(rows, at, LANES) * weights[0] + load(rows, at + n_lanes, LANES) * weights[1]
    second = load(rows, at + 2 * n_lanes, LANES) * weights[2]
    return first + (second + load(rows, at + 3 * n_lanes, LANES) * weights[3])


@inline
def _add_zeros(
    room: Block, tables: StateTables, gene: int, shift: float, nodes: tuple[int, int]
) -> None:
    n_lanes, distance = tables.rows.shape[1], shift + nodes[0] * SIZE_STEP
    knot = int(distance / SIZE_STEP)
    weights = _hermite_weights(distance - knot * SIZE_STEP, SIZE_STEP)
    for node in range(nodes[1]):
        at = (tables.zero_start[gene] + 1 + 2 * (knot + node)) * n_lanes
        for first in range(0, n_lanes, LANES):
            zero = _mix_rows(tables.rows, at + first, n_lanes, weights)
            store(room.node_zeros, node * n_lanes + first, zero)
            add_to(room.node_totals, node * n_lanes + first, zero)


@inline
def _add_counts(
    room: Block,
    tables: StateTables,
    cells: Cells,
    gene: int,
    shift: float,
    variance: float,
    start: int,
    stop: int,
) -> None:
    rows, n_lanes = tables.rows, tables.rows.shape[1]
    effects_at, first_row = tables.zero_start[gene] * n_lanes, tables.count_start[gene]
    entry, end = np.uint64(room.cursor[gene]), np.uint64(cells.gene_start[gene + 1])
    while entry < end and cells.cell[entry] < stop:
        cell, count = np.uint64(cells.cell[entry] - start), cells.count[entry]
        position = FIRST_KNOT + shift + cells.log_size[cells.cell[entry]] + variance * count
        knot = knot_index(position, _DROPPED_BITS)
        left = knot_position(knot, _DROPPED_BITS)
        weights = _hermite_weights(position - left, knot_position(knot + 1, _DROPPED_BITS) - left)
        around, node_at = room.cell_weights[cell], room.cell_node[cell]
        not_zero = -around[0], -around[1], -around[2], -around[3]
        at, score_at = (first_row + 2 * knot) * n_lanes, np.int64(cell) * n_lanes
        for first in range(0, n_lanes, LANES):
            term = _mix_rows(rows, at + first, n_lanes, weights)
            term = term + load(rows, effects_at + first, LANES) * np.float32(count)
            term = term + _mix_rows(room.node_zeros, node_at + first, n_lanes, not_zero)
            add_to(room.scores, score_at + first, term)
        entry += np.uint64(1)
    room.cursor[gene] = entry
