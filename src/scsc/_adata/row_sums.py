"""Sums of sparse rows that stay sparse, with one dense row as the only scratch space."""

from __future__ import annotations

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.blocks import stacked
from scsc._mcmc.jit import kernel


def sum_rows(block: sparse.csr_array, rows: NDArray, n_rows: int) -> sparse.csr_array:
    """Add each row of a block of positive counts to row ``rows[i]`` of a canonical result."""
    n_genes = block.shape[1]
    capacity = np.minimum(np.bincount(rows, np.diff(block.indptr), n_rows), n_genes).sum()
    index_type = np.int32 if capacity < 2**31 else np.int64
    data, indices = np.empty(int(capacity), np.int64), np.empty(int(capacity), index_type)
    indptr = np.zeros(n_rows + 1, index_type)
    ends = np.cumsum(np.bincount(rows, minlength=n_rows))
    members = np.argsort(rows, kind="stable"), ends
    _fill((block.data, block.indices, block.indptr), members, n_genes, (data, indices, indptr))
    return sparse.csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), (n_rows, n_genes))


def add_sums(parts: list[sparse.csr_array]) -> sparse.csr_array:
    """The sum of matrices of one shape, in one pass however many they are."""
    if len(parts) == 1:
        return parts[0]
    n_rows = parts[0].shape[0]
    return sum_rows(stacked(parts), np.tile(np.arange(n_rows), len(parts)), n_rows)


@kernel
def _fill(block: tuple, members: tuple, n_genes: int, result: tuple) -> None:
    counts, genes, starts = block
    cells, ends = members
    data, indices, indptr = result
    total = np.zeros(n_genes, np.int64)
    # A bit per gene gives the touched genes in order, without a sort or a scan of all genes.
    touched = np.zeros(n_genes // 64 + 1, np.int64)
    first = n_filled = 0
    for row, end in enumerate(ends):
        for cell in cells[first:end]:
            for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                gene = np.uint32(genes[entry])
                total[gene] += counts[entry]
                touched[gene >> 6] |= 1 << (gene & 63)
        for word in range(len(touched) if end > first else 0):
            bits, touched[word] = touched[word], 0
            while bits:
                found = 64 * word + trailing_zeros(bits)  # type: ignore[call-arg]
                indices[n_filled], data[n_filled], total[found] = found, total[found], 0
                n_filled += 1
                bits &= bits - 1
        first, indptr[row + 1] = end, n_filled
