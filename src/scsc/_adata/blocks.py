"""Any count matrix, in memory or on disk, as a stream of small sparse blocks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.columns import not_found

_BLOCK_ENTRIES = 2**20  # Small enough for the CPU's cache, and for Ctrl-C to answer at once.


class Block(NamedTuple):
    """A rectangle of the matrix."""

    cells: slice
    genes: slice
    values: sparse.csr_array | sparse.csc_array
    """Sorted, with no duplicate entries and no stored zeros."""


def layer_names(adata: AnnData) -> list[str]:
    """The named layers. From anndata 0.13, X is among the layers, under None."""
    return [name for name in adata.layers if name is not None]


def matrix_of(adata: AnnData, layer: str | None) -> Any:
    """X or a layer, as it is stored."""
    if layer is not None and layer not in layer_names(adata):
        raise not_found(layer, "layers (layer=None means X)", layer_names(adata))
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError(f"X is empty. Pass layer=, one of {layer_names(adata)}.")
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"{place_of(layer)} must hold real numbers, not {matrix.dtype}.")
    return matrix


def place_of(layer: str | None) -> str:
    """How messages name the matrix."""
    return "X" if layer is None else f"layers[{layer!r}]"


def read_blocks(matrix: Any, top: int = 0, left: int = 0) -> Iterator[Block]:
    """Cover the matrix with blocks, in which each gene's cells come in rising order."""
    if hasattr(matrix, "numblocks"):  # A Dask array: compute each of its chunks once.
        tops, lefts = (list(accumulate(sizes, initial=0)) for sizes in matrix.chunks)
        for (row, column), chunk in np.ndenumerate(matrix.to_delayed()):
            yield from read_blocks(chunk.compute(), tops[row], lefts[column])
        return
    if sparse.issparse(matrix) and matrix.format != "csc":
        matrix = matrix.tocsr()
    by_gene = getattr(matrix, "format", None) == "csc"
    length = matrix.shape[by_gene]
    step = max(_BLOCK_ENTRIES * length // max(_n_stored(matrix), 1), 1)
    for start in range(0, length, step):
        span = slice(start, min(start + step, length))
        values = _canonical(matrix[:, span] if by_gene else matrix[span])
        cell, gene = (top, left + start) if by_gene else (top + start, left)
        n_cells, n_genes = values.shape
        yield Block(slice(cell, cell + n_cells), slice(gene, gene + n_genes), values)


def _n_stored(matrix: Any) -> int:
    if isinstance(matrix, CSRDataset | CSCDataset):
        return int(matrix.group["data"].shape[0])  # type: ignore[union-attr]
    return int(matrix.size)  # For a sparse matrix, the number of stored entries.


def _canonical(piece: Any) -> sparse.csr_array | sparse.csc_array:
    if not sparse.issparse(piece):
        return _from_dense(np.asarray(piece))
    values = sparse.csc_array(piece) if piece.format == "csc" else sparse.csr_array(piece)
    if not (values.has_canonical_format and values.data.all()):
        # A copy, in a type in which duplicates add up without overflow.
        stored = values.data.astype(np.float64), values.indices.copy(), values.indptr.copy()
        values = type(values)(stored, shape=values.shape)
        values.sum_duplicates()
        values.eliminate_zeros()
    return values


def _from_dense(piece: NDArray) -> sparse.csr_array:
    """Several times faster than scipy's conversion, and takes float16 and any byte order."""
    n_cells, n_genes = piece.shape
    positions = np.flatnonzero(piece != 0)
    starts = np.arange(n_cells + 1) * n_genes
    indptr = np.searchsorted(positions, starts)
    genes = positions - np.repeat(starts[:-1], np.diff(indptr))
    stored = piece.ravel()[positions].astype(np.float64), genes, indptr
    return sparse.csr_array(stored, shape=piece.shape)
