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


class SortedCounts(NamedTuple):
    """Nonzero counts by gene, with cells sorted by subject."""

    gene_start: NDArray
    cell: NDArray
    values: NDArray
    log_size: NDArray
    subject: NDArray
    block_start: NDArray
    """Bounds of short runs of cells that share a subject."""
    distinct_start: NDArray
    distinct: NDArray
    """Each gene's different counts, rising: rows of (count, frequency, log2(count + 1))."""
    log_factorials: NDArray
    """By gene: the sum over its counts."""

    @property
    def n_cells(self) -> int:
        return len(self.subject)

    @property
    def n_genes(self) -> int:
        return len(self.gene_start) - 1

    @property
    def n_subjects(self) -> int:
        return int(self.subject[-1]) + 1

    @property
    def matrix(self) -> csc_array:
        # scipy would widen the cell indices to the type of the gene starts.
        starts = self.gene_start.astype(np.int32 if len(self.cell) < 2**31 else np.int64)
        entries = self.values, self.cell.view(np.int32), starts
        return csc_array(entries, shape=(self.n_cells, self.n_genes))

    def subset(self, cells: NDArray, genes: NDArray | None = None) -> "SortedCounts":
        """Some cells, given in rising order, with some or all genes."""
        matrix = self.matrix if genes is None else self.matrix[:, genes]
        return sort_counts(matrix[cells], self.log_size[cells], self.subject[cells])[0]


def sort_counts(
    matrix: csc_array, log_size: NDArray, subject: NDArray
) -> tuple[SortedCounts, NDArray]:
    """Sort cells by subject, reusing the matrix's memory; also returns their old positions."""
    order = np.argsort(subject, kind="stable")
    subject = subject.astype(np.int64)
    gene_start = matrix.indptr.astype(np.int64)
    cell = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    _sort_by_subject(gene_start, cell, matrix.data, subject, np.argsort(order))
    subject_start = np.searchsorted(subject[order], np.arange(subject.max() + 2))
    blocks = [np.arange(start, stop, BLOCK_CELLS) for start, stop in pairwise(subject_start)]
    distinct = [_distinct(counts) for counts in np.split(matrix.data, gene_start[1:-1])]
    values, frequency = np.concatenate(distinct, dtype=float).T
    gene = np.repeat(np.arange(len(distinct)), [*map(len, distinct)])
    counts = SortedCounts(
        gene_start=gene_start,
        cell=cell,
        values=matrix.data,
        log_size=log_size[order],
        subject=subject[order],
        block_start=np.concatenate([*blocks, [len(subject)]]),
        distinct_start=np.cumsum([0, *map(len, distinct)]),
        distinct=np.column_stack([values, frequency, np.log2(values + 1)]),
        log_factorials=np.bincount(gene, frequency * gammaln(values + 1), len(distinct)).astype(
            float
        ),
    )
    return counts, order


def _distinct(counts: NDArray) -> NDArray:
    if counts.dtype.itemsize > 2:
        return np.column_stack(np.unique(counts, return_counts=True))
    frequency = np.bincount(counts)
    return np.column_stack([np.flatnonzero(frequency), frequency[frequency > 0]])


@kernel
def _sort_by_subject(
    gene_start: NDArray, cell: NDArray, count: NDArray, subject: NDArray, new_position: NDArray
) -> None:
    """A counting sort of each gene's entries, in place."""
    cursor = np.empty(subject.max() + 2, np.int64)
    for gene in range(len(gene_start) - 1):
        start, stop = gene_start[gene], gene_start[gene + 1]
        old_cell, old_count = cell[start:stop].copy(), count[start:stop].copy()
        cursor[:] = 0
        cursor[0] = start
        for index in old_cell:
            cursor[subject[index] + 1] += 1
        for later in range(1, len(cursor)):
            cursor[later] += cursor[later - 1]
        for entry, index in enumerate(old_cell):
            at = cursor[subject[index]]
            cell[at], count[at] = new_position[index], old_count[entry]
            cursor[subject[index]] += 1
