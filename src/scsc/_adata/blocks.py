"""Where the counts are, and any piece of them as a canonical sparse block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.columns import not_found

BLOCK_ENTRIES = 2**20
"""Small enough for the CPU's cache, and for Ctrl-C to answer at once."""


def layer_names(adata: AnnData) -> list[str]:
    """The named layers. From anndata 0.13, X is among the layers, under None."""
    return [name for name in adata.layers if name is not None]


def matrix_of(adata: AnnData, layer: str | None, use_raw: bool = False) -> Any:
    """X, a layer or raw.X, as it is stored."""
    if use_raw and layer is not None:
        raise ValueError(f"use_raw=True and layer={layer!r} name two matrices. Pass one of them.")
    if use_raw and adata.raw is None:
        raise ValueError("use_raw=True, but adata.raw is empty. Leave use_raw out, or pass layer=.")
    if layer is not None and layer not in layer_names(adata):
        raise not_found(layer, "layers (layer=None means X)", layer_names(adata))
    matrix = adata.raw.X if use_raw else adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        in_raw = "" if adata.raw is None else ", or use_raw=True"
        raise ValueError(f"X is empty. Pass layer=, one of {layer_names(adata)}{in_raw}.")
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"{place_of(layer, use_raw)} must hold real numbers, not {matrix.dtype}.")
    return matrix


def place_of(layer: str | None, use_raw: bool = False) -> str:
    """How messages name the matrix."""
    return "raw.X" if use_raw else "X" if layer is None else f"layers[{layer!r}]"


def is_dask(matrix: Any) -> bool:
    """Tells without importing Dask, which is optional."""
    return hasattr(matrix, "numblocks")


def n_stored(matrix: Any) -> int:
    """The entries that a matrix holds, in memory or on disk."""
    if hasattr(matrix, "group"):
        return int(matrix.group["data"].shape[0])
    return int(matrix.size)  # For a sparse matrix, the number of stored entries.


def spans(length: int, n_entries: int, entries_each: int) -> list[slice]:
    """Cover ``range(length)`` with spans of about ``entries_each`` out of ``n_entries``."""
    n_spans = min(max(-(-n_entries // entries_each), 1), length)
    return [slice(length * i // n_spans, length * (i + 1) // n_spans) for i in range(n_spans)]


def rows_of(matrix: Any, span: slice) -> Any:
    """Consecutive rows. Those of a CSR matrix share its memory, which scipy's slices do not."""
    if not sparse.issparse(matrix) or matrix.format != "csr":
        return matrix[span]
    indptr = matrix.indptr[span.start : span.stop + 1]
    stored = slice(indptr[0], indptr[-1])
    return _csr(matrix.data[stored], matrix.indices[stored], indptr - indptr[0], matrix.shape[1])


def canonical(piece: Any) -> sparse.csr_array:
    """Sorted, with no duplicate entries and no stored zeros. May share memory with the piece."""
    if not sparse.issparse(piece):
        return _from_dense(np.asarray(piece))
    piece = piece.tocsr()
    values = _csr(piece.data, piece.indices, piece.indptr, piece.shape[1])
    if not (values.has_canonical_format and np.count_nonzero(values.data != 0) == len(values.data)):
        # A copy, in a type in which duplicates add up without overflow.
        stored = values.data.astype(np.float64), values.indices.copy(), values.indptr.copy()
        values = _csr(*stored, piece.shape[1])
        values.sum_duplicates()
        values.eliminate_zeros()
    return values


def with_data(values: sparse.csr_array, data: NDArray) -> sparse.csr_array:
    """A canonical matrix with other values in the same places."""
    changed = _csr(data, values.indices, values.indptr, values.shape[1])
    changed.has_canonical_format = True
    return changed


def stacked(blocks: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """One block below the other."""
    return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")


def side_by_side(pieces: Sequence[Any]) -> Any:
    """Pieces that hold different genes of the same cells, as one."""
    if len(pieces) == 1:
        return pieces[0]
    return sparse.hstack([canonical(piece) for piece in pieces], format="csr")


def _csr(data: NDArray, indices: NDArray, indptr: NDArray, n_genes: int) -> sparse.csr_array:
    """Unlike scipy's constructor, never copies a small part of a large array."""
    index_type = np.int32 if len(indices) < 2**31 else np.int64
    values = sparse.csr_array((len(indptr) - 1, n_genes))
    values.data = data
    values.indices, values.indptr = (np.asarray(a, index_type) for a in (indices, indptr))
    return values


def _from_dense(piece: NDArray) -> sparse.csr_array:
    """Several times faster than scipy's conversion, and takes float16 and any byte order."""
    n_cells, n_genes = piece.shape
    positions = np.flatnonzero(piece != 0)
    starts = np.arange(n_cells + 1) * n_genes
    indptr = np.searchsorted(positions, starts)
    data = piece.ravel()[positions]
    positions -= np.repeat(starts[:-1], np.diff(indptr))
    return _csr(
        data.astype(np.result_type(data, np.float32), copy=False), positions, indptr, n_genes
    )
