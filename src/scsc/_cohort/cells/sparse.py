"""Products and sums of sparse rows: where nearly all of the cohort model's time goes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scsc._mcmc.jit import lean_kernel
from scsc._mcmc.vectors import add_to, aligned_zeros, load, store

WIDE, NARROW = 64, 16
"""Columns that one pass over a row serves. A wide pass fills the processor's registers."""


class Rows(NamedTuple):
    """Cells x genes in CSR form. Unsigned indices spare numba its check for negative ones."""

    start: NDArray
    gene: NDArray
    value: NDArray
    n_genes: int

    @property
    def n_cells(self) -> int:
        return len(self.start) - 1

    def with_values(self, value: NDArray) -> Rows:
        return self._replace(value=value)

    def take(self, cells: NDArray) -> Rows:
        lengths = np.diff(self.start).astype(np.intp)[cells]
        start = np.append(0, np.cumsum(lengths))
        entries = np.repeat(self.start[cells].astype(np.intp) - start[:-1], lengths)
        entries += np.arange(len(entries))
        return Rows(start.astype(np.uint64), self.gene[entries], self.value[entries], self.n_genes)

    def totals(self) -> NDArray:
        """Per cell."""
        totals = np.empty(self.n_cells, np.float32)
        _add_up(self, totals)
        return totals


def select_genes(counts: csr_array, columns: NDArray) -> Rows:
    """The counts of some columns, in their order. A column of -1 stays empty."""
    position = np.full(counts.shape[1], -1, np.int32)
    position[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
    start = np.zeros(counts.shape[0] + 1, np.uint64)
    gene, value = np.empty(counts.nnz + 1, np.uint32), np.empty(counts.nnz + 1, np.float32)
    rows = Rows(start, gene, value, len(columns))
    _select(*unsigned(counts), position, rows)
    return Rows(start, gene[: start[-1]], value[: start[-1]], len(columns))


def unsigned(counts: csr_array) -> tuple[NDArray, NDArray, NDArray]:
    """A matrix's arrays in one set of types, so that each kernel compiles once."""
    genes = counts.indices.astype(np.int32, copy=False).view(np.uint32)
    arrays = counts.indptr.astype(np.uint64), genes.view(), counts.data.view()
    for array in arrays:
        array.flags.writeable = False
    return arrays


def pack(table: NDArray) -> NDArray:
    """Genes x columns in single precision, with columns of zeros up to a whole pass."""
    n_columns = table.shape[1]
    step = NARROW if n_columns % WIDE <= 2 * NARROW else WIDE
    packed = aligned_zeros((len(table), -(-n_columns // step) * step), np.float32)
    packed[:, :n_columns] = table
    return packed


def multiply(rows: Rows, packed: NDArray, cells: NDArray | None = None) -> NDArray:
    """``rows[cells] @ packed``. A row's result does not depend on the other rows."""
    cells = np.arange(rows.n_cells) if cells is None else cells
    product = np.empty((len(cells), packed.shape[1]), np.float32)
    _multiply(rows, packed, cells, product)
    return product


def multiply_transposed(rows: Rows, by_cell: NDArray) -> NDArray:
    """``rows.T @ by_cell``, for ``WIDE`` columns."""
    product = aligned_zeros((rows.n_genes, WIDE), np.float32)
    _multiply_transposed(rows, np.ascontiguousarray(by_cell, np.float32), product)
    return product


def sum_rows(rows: Rows, labels: NDArray, n_labels: int) -> NDArray:
    """Labels x genes. Cells with a label of -1 are left out."""
    sums = np.zeros((n_labels, rows.n_genes))
    move_rows(rows, np.full(len(labels), -1), labels.astype(np.int64, copy=False), sums)
    return sums


def tally_rows(rows: Rows, other: NDArray, labels: NDArray, n_labels: int) -> NDArray:
    """3 x labels x genes: sums of the values, of ``other`` values, and numbers of entries."""
    tallies = np.zeros((n_labels, rows.n_genes, 4), np.float32)
    # Label by label, so that the table at hand stays in the processor's cache.
    _tally(rows, other, labels, np.argsort(labels.astype(np.int16), kind="stable"), tallies)
    return np.ascontiguousarray(np.moveaxis(tallies[..., :3], 2, 0))


@lean_kernel
def move_rows(rows: Rows, old: NDArray, new: NDArray, sums: NDArray) -> None:
    """Update ``sum_rows`` in place for the cells whose label has changed."""
    for cell in range(len(new)):
        if old[cell] != new[cell]:
            for label, sign in ((old[cell], -1.0), (new[cell], 1.0)):
                if label >= 0:
                    total = sums[label]
                    for entry in range(rows.start[cell], rows.start[cell + 1]):
                        total[rows.gene[entry]] += sign * rows.value[entry]


@lean_kernel
def _add_up(rows: Rows, totals: NDArray) -> None:
    for cell in range(len(totals)):
        total = 0.0
        for entry in range(rows.start[cell], rows.start[cell + 1]):
            total += rows.value[entry]
        totals[cell] = total


@lean_kernel
def _multiply(rows: Rows, packed: NDArray, cells: NDArray, product: NDArray) -> None:
    width = packed.shape[1]
    n_wide = width // WIDE * WIDE
    for row, cell in enumerate(cells):
        entries = range(rows.start[cell], rows.start[cell + 1])
        for column in range(0, n_wide, WIDE):
            wide = load(packed, 0, WIDE) * 0.0
            for entry in entries:
                term = load(packed, rows.gene[entry] * width + column, WIDE)
                wide = wide + term * rows.value[entry]
            store(product, row * width + column, wide)
        for column in range(n_wide, width, NARROW):
            few = load(packed, 0, NARROW) * 0.0
            for entry in entries:
                part = load(packed, rows.gene[entry] * width + column, NARROW)
                few = few + part * rows.value[entry]
            store(product, row * width + column, few)


@lean_kernel
def _multiply_transposed(rows: Rows, by_cell: NDArray, product: NDArray) -> None:
    for cell in range(len(by_cell)):
        own = load(by_cell, cell * WIDE, WIDE)
        for entry in range(rows.start[cell], rows.start[cell + 1]):
            add_to(product, rows.gene[entry] * WIDE, own * rows.value[entry])


@lean_kernel
def _select(start: NDArray, gene: NDArray, count: NDArray, position: NDArray, rows: Rows) -> None:
    filled = np.uint64(0)
    for cell in range(len(start) - 1):
        for entry in range(start[cell], start[cell + 1]):
            # Written in any case and kept by moving on, as a branch would be unpredictable.
            rows.gene[filled], rows.value[filled] = position[gene[entry]], count[entry]
            filled += np.uint64(position[gene[entry]] >= 0)
        rows.start[cell + 1] = filled


@lean_kernel
def _tally(rows: Rows, other: NDArray, labels: NDArray, order: NDArray, tallies: NDArray) -> None:
    for cell in order:
        table = tallies[labels[cell]]
        for entry in range(rows.start[cell], rows.start[cell + 1]):
            gene = rows.gene[entry]
            table[gene, 0] += rows.value[entry]
            table[gene, 1] += other[entry]
            table[gene, 2] += np.float32(1)
