"""One gene's log likelihood and its derivatives, group by group."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, routine
from scsc._mcmc.vectors import lane, load
from scsc._two_level.cells import SIZE_STEP, Cells
from scsc._two_level.likelihood import count_table, zero_table
from scsc._two_level.likelihood.count_table import (
    MAX_ETA,
    MIN_ETA,
    cubic,
    fill_count_table,
    look_up,
    table_origin,
)
from scsc._two_level.likelihood.groups import Groups, spread_cell
from scsc._two_level.likelihood.zero_table import ZeroTables, cover, log_normal_cdf, zero_row

_ROWS_PER_NODE = int(SIZE_STEP / zero_table.STEP)


class Gene(NamedTuple):
    """A thread's room for the gene that it is working on."""

    entry_group: NDArray
    entry_position: NDArray
    """Per nonzero: its place in the count table, less its group's mean."""
    n_entries: NDArray
    zero_weight: NDArray
    """The groups' node weights, for the cells with a zero."""
    scratch: tuple[NDArray, NDArray, NDArray]


def table_scratch() -> tuple[NDArray, NDArray, NDArray]:
    """The room that ``zero_table.cover`` needs."""
    lost = np.zeros((zero_table.MAX_LOST_COUNTS, 3))
    return count_table.shared_table(), np.empty((count_table.N_PIECES, 4)), lost


def room_for_gene(groups: Groups) -> Gene:
    n_cells = len(groups.of_cell)
    return Gene(
        entry_group=np.empty(n_cells, np.uint32),
        entry_position=np.empty(n_cells),
        n_entries=np.zeros(1, np.int64),
        zero_weight=np.empty_like(groups.node_weight),
        scratch=table_scratch(),
    )


@inline
def largest_count(cells: Cells, gene: int) -> float:
    stop = cells.distinct_start[gene + 1]
    return cells.distinct[stop - 1, 0] if stop > cells.distinct_start[gene] else 0.0


@routine
def load_gene(room: Gene, cells: Cells, groups: Groups, gene: int, variance: float) -> None:
    fill_count_table(room.scratch[1], room.scratch[0], variance, largest_count(cells, gene))
    for node in range(len(room.zero_weight)):
        room.zero_weight[node] = groups.node_weight[node]
    origin, n_entries = table_origin(variance), np.uint64(0)
    for entry in range(np.uint64(cells.gene_start[gene]), np.uint64(cells.gene_start[gene + 1])):
        cell = cells.cell[entry]
        if groups.of_cell[cell] >= 0:
            group, log_size = np.uint32(groups.of_cell[cell]), cells.log_size[cell]
            spread_cell(room.zero_weight, groups.node_shift[group], log_size, -1.0)
            room.entry_group[n_entries] = group
            room.entry_position[n_entries] = log_size + variance * cells.counts[entry] + origin
            n_entries += np.uint64(1)
    room.n_entries[0] = n_entries


@routine
def sum_groups(
    sums: NDArray,
    mean: NDArray,
    room: Gene,
    groups: Groups,
    zeros: ZeroTables,
    gene: int,
    noise: tuple[float, float, float],
) -> None:
    """Per group: the log likelihood at ``mean``, its slope and half its second derivative.

    Terms that depend on the counts alone are in ``count_terms``. Means are clipped to the tables.
    """
    low, high = MAX_ETA, MIN_ETA
    for group in range(np.uint64(len(mean))):
        smallest, largest = groups.smallest[group], groups.largest[group]
        mean[group] = min(max(mean[group], MIN_ETA - smallest), MAX_ETA - largest)
        low, high = min(low, mean[group] + smallest), max(high, mean[group] + largest)
    cover(zeros, gene, noise, low, high, room.scratch)

    pieces, log_variance, precision = zeros.pieces[gene], math.log(noise[0]), 1 / noise[0]
    for group in range(np.uint64(len(mean))):
        start, stop = groups.node_start[group], groups.node_start[group + np.uint64(1)]
        # The nodes lie a whole number of rows apart, so their cubics add up to one.
        row, distance = zero_row(mean[group] + groups.smallest[group])
        total = load(pieces, 4 * row, 4) * room.zero_weight[np.uint64(start)]
        for node in range(np.uint64(start + 1), np.uint64(stop)):
            row += _ROWS_PER_NODE
            total = total + load(pieces, 4 * row, 4) * room.zero_weight[node]
        terms = cubic(lane(total, 0), lane(total, 1), lane(total, 2), lane(total, 3), distance)
        moments, c = groups.size_moments[group], mean[group] + log_variance
        linear = c * moments[0] + moments[1]
        sums[group, 0] = terms[0] - (c * (linear + moments[1]) + moments[2]) * precision / 2
        sums[group, 1] = terms[1] - linear * precision
        sums[group, 2] = terms[2] - moments[0] * precision / 2

    table = room.scratch[1]
    for entry in range(np.uint64(room.n_entries[0])):
        group = room.entry_group[entry]
        value, slope, bend = look_up(table, room.entry_position[entry] + mean[group])
        sums[group, 0] += value
        sums[group, 1] += slope
        sums[group, 2] += bend


@routine
def count_terms(cells: Cells, gene: int, noise: tuple[float, float, float]) -> float:
    """The part of the gene's log likelihood, over all cells, that no mean enters."""
    total, log_variance = -cells.log_factorials[gene], math.log(noise[0])
    for row in cells.distinct[cells.distinct_start[gene] : cells.distinct_start[gene + 1]]:
        total += row[1] * (log_normal_cdf(-noise[1] - noise[2] * row[2]) - row[0] * log_variance)
    return total
