"""The counts, arranged once for the sampler."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.special import gammaln

from scsc._mcmc.jit import kernel

SIZE_STEP = 0.25
"""Spacing of the log size factors between which the likelihood of zeros is interpolated."""
BLOCK_CELLS = 1024


class Cells(NamedTuple):
    """Nonzero counts by gene, with cells sorted by unit: a subject within a batch."""

    gene_start: NDArray
    cell: NDArray
    counts: NDArray
    log_size: NDArray
    unit: NDArray
    block_start: NDArray
    """Bounds of short runs of cells that share a unit."""
    distinct_start: NDArray
    distinct: NDArray
    """Each gene's different counts, rising: rows of (count, frequency, log2(count + 1))."""
    log_factorials: NDArray
    """By gene: the sum over its counts."""

    @property
    def n_cells(self) -> int:
        return len(self.unit)

    @property
    def n_genes(self) -> int:
        return len(self.gene_start) - 1

    @property
    def matrix(self) -> csc_array:
        # scipy would widen the cell indices to the type of the gene starts.
        starts = self.gene_start.astype(np.int32 if len(self.cell) < 2**31 else np.int64)
        entries = self.counts, self.cell.view(np.int32), starts
        return csc_array(entries, shape=(self.n_cells, self.n_genes))

    def subset(self, cells: NDArray, genes: NDArray | None = None) -> "Cells":
        """Some cells, given in rising order, with some or all genes."""
        matrix = self.matrix if genes is None else self.matrix[:, genes]
        return arrange_cells(matrix[cells], self.log_size[cells], self.unit[cells])[0]


def arrange_cells(matrix: csc_array, log_size: NDArray, unit: NDArray) -> tuple[Cells, NDArray]:
    """Sort cells by unit, reusing the matrix's memory; also returns their old positions."""
    order = np.argsort(unit, kind="stable")
    unit = unit.astype(np.int64)
    gene_start = matrix.indptr.astype(np.int64)
    cell = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    _sort_by_unit(gene_start, cell, matrix.data, unit, np.argsort(order))
    unit_start = np.searchsorted(unit[order], np.arange(unit.max() + 2))
    blocks = [np.arange(start, stop, BLOCK_CELLS) for start, stop in pairwise(unit_start)]
    distinct = [_distinct(counts) for counts in np.split(matrix.data, gene_start[1:-1])]
    values, frequency = np.concatenate(distinct, dtype=float).T
    gene = np.repeat(np.arange(len(distinct)), [*map(len, distinct)])
    cells = Cells(
        gene_start=gene_start,
        cell=cell,
        counts=matrix.data,
        log_size=log_size[order],
        unit=unit[order],
        block_start=np.concatenate([*blocks, [len(unit)]]),
        distinct_start=np.cumsum([0, *map(len, distinct)]),
        distinct=np.column_stack([values, frequency, np.log2(values + 1)]),
        log_factorials=np.bincount(gene, frequency * gammaln(values + 1), len(distinct)).astype(
            float
        ),
    )
    return cells, order


def _distinct(counts: NDArray) -> NDArray:
    if counts.dtype.itemsize > 2:
        return np.column_stack(np.unique(counts, return_counts=True))
    frequency = np.bincount(counts)
    return np.column_stack([np.flatnonzero(frequency), frequency[frequency > 0]])


@kernel
def _sort_by_unit(
    gene_start: NDArray, cell: NDArray, count: NDArray, unit: NDArray, new_position: NDArray
) -> None:
    """A counting sort of each gene's entries, in place."""
    cursor = np.empty(unit.max() + 2, np.int64)
    for gene in range(len(gene_start) - 1):
        start, stop = gene_start[gene], gene_start[gene + 1]
        old_cell, old_count = cell[start:stop].copy(), count[start:stop].copy()
        cursor[:] = 0
        cursor[0] = start
        for index in old_cell:
            cursor[unit[index] + 1] += 1
        for u in range(1, len(cursor)):
            cursor[u] += cursor[u - 1]
        for entry, index in enumerate(old_cell):
            at = cursor[unit[index]]
            cell[at], count[at] = new_position[index], old_count[entry]
            cursor[unit[index]] += 1
