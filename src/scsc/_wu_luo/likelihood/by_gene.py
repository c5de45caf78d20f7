"""One gene's log likelihood and its derivatives, group by group."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, routine
from scsc._mcmc.vectors import lane, load
from scsc._wu_luo.counts import SIZE_STEP, SortedCounts
from scsc._wu_luo.likelihood import count_table, zero_table
from scsc._wu_luo.likelihood.count_table import (
    MAX_ETA,
    MIN_ETA,
    cubic,
    fill_count_table,
    look_up,
    table_origin,
)
from scsc._wu_luo.likelihood.groups import CellGroups, spread_cell
from scsc._wu_luo.likelihood.zero_table import ZeroTables, cover, log_normal_cdf, zero_row
from scsc._wu_luo.position import GeneParameters, noise_of

_ROWS_PER_NODE = int(SIZE_STEP / zero_table.STEP)


class GeneInput(NamedTuple):
    """All that the kernels which go gene by gene are given."""

    counts: SortedCounts
    groups: CellGroups
    genes: GeneParameters
    zeros: ZeroTables


class GeneBuffers(NamedTuple):
    """A thread's work arrays for the gene that it is working on."""

    entry_group: NDArray
    entry_position: NDArray
    """Per nonzero: its place in the count table, less its group's mean."""
    n_entries: NDArray
    zero_weight: NDArray
    """The groups' node weights, for the cells with a zero."""
    scratch: tuple[NDArray, NDArray, NDArray]


def table_scratch() -> tuple[NDArray, NDArray, NDArray]:
    """The work arrays that ``zero_table.cover`` needs."""
    lost = np.zeros((zero_table.MAX_LOST_COUNTS, 3))
    return count_table.shared_table(), np.empty((count_table.N_PIECES, 4)), lost


def gene_buffers(groups: CellGroups) -> GeneBuffers:
    n_cells = len(groups.of_cell)
    return GeneBuffers(
        entry_group=np.empty(n_cells, np.uint32),
        entry_position=np.empty(n_cells),
        n_entries=np.zeros(1, np.int64),
        zero_weight=np.empty_like(groups.node_weight),
        scratch=table_scratch(),
    )


@inline
def largest_count(counts: SortedCounts, gene: int) -> float:
    stop = counts.distinct_start[gene + 1]
    return counts.distinct[stop - 1, 0] if stop > counts.distinct_start[gene] else 0.0


@routine
def load_gene(given: GeneInput, gene: int, buffers: GeneBuffers) -> None:
    counts, groups, variance = given.counts, given.groups, given.genes.variance[gene]
    fill_count_table(buffers.scratch[1], buffers.scratch[0], variance, largest_count(counts, gene))
    for node in range(len(buffers.zero_weight)):
        buffers.zero_weight[node] = groups.node_weight[node]
    origin, n_entries = table_origin(variance), np.uint64(0)
    for entry in range(np.uint64(counts.gene_start[gene]), np.uint64(counts.gene_start[gene + 1])):
        cell = counts.cell[entry]
        if groups.of_cell[cell] >= 0:
            group, log_size = np.uint32(groups.of_cell[cell]), counts.log_size[cell]
            spread_cell(buffers.zero_weight, groups.node_shift[group], log_size, -1.0)
            buffers.entry_group[n_entries] = group
            buffers.entry_position[n_entries] = log_size + variance * counts.values[entry] + origin
            n_entries += np.uint64(1)
    buffers.n_entries[0] = n_entries


@routine
def sum_groups(
    given: GeneInput, gene: int, buffers: GeneBuffers, mean: NDArray, sums: NDArray
) -> None:
    """Per group: the log likelihood at ``mean``, its slope and half its second derivative.

    Terms that depend on the counts alone are in ``count_terms``. Means are clipped to the tables.
    """
    groups, zeros, noise = given.groups, given.zeros, noise_of(given.genes, gene)
    low, high = MAX_ETA, MIN_ETA
    for group in range(np.uint64(len(mean))):
        smallest, largest = groups.smallest[group], groups.largest[group]
        mean[group] = min(max(mean[group], MIN_ETA - smallest), MAX_ETA - largest)
        low, high = min(low, mean[group] + smallest), max(high, mean[group] + largest)
    cover(zeros, gene, noise, low, high, buffers.scratch)

    pieces, log_variance, precision = zeros.pieces[gene], math.log(noise[0]), 1 / noise[0]
    for group in range(np.uint64(len(mean))):
        start, stop = groups.node_start[group], groups.node_start[group + np.uint64(1)]
        # The nodes lie a whole number of rows apart, so their cubics add up to one.
        row, distance = zero_row(mean[group] + groups.smallest[group])
        total = load(pieces, 4 * row, 4) * buffers.zero_weight[np.uint64(start)]
        for node in range(np.uint64(start + 1), np.uint64(stop)):
            row += _ROWS_PER_NODE
            total = total + load(pieces, 4 * row, 4) * buffers.zero_weight[node]
        terms = cubic(lane(total, 0), lane(total, 1), lane(total, 2), lane(total, 3), distance)
        moments, c = groups.size_moments[group], mean[group] + log_variance
        linear = c * moments[0] + moments[1]
        sums[group, 0] = terms[0] - (c * (linear + moments[1]) + moments[2]) * precision / 2
        sums[group, 1] = terms[1] - linear * precision
        sums[group, 2] = terms[2] - moments[0] * precision / 2

    table = buffers.scratch[1]
    for entry in range(np.uint64(buffers.n_entries[0])):
        group = buffers.entry_group[entry]
        value, slope, half_second = look_up(table, buffers.entry_position[entry] + mean[group])
        sums[group, 0] += value
        sums[group, 1] += slope
        sums[group, 2] += half_second


@routine
def count_terms(given: GeneInput, gene: int) -> float:
    """The part of the gene's log likelihood, over all cells, that no mean enters."""
    counts, noise = given.counts, noise_of(given.genes, gene)
    total, log_variance = -counts.log_factorials[gene], math.log(noise[0])
    for row in counts.distinct[counts.distinct_start[gene] : counts.distinct_start[gene + 1]]:
        total += row[1] * (log_normal_cdf(-noise[1] - noise[2] * row[2]) - row[0] * log_variance)
    return total
