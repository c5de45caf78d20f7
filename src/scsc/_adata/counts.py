"""Raw counts of the modelled genes, checked and in compact types."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.blocks import matrix_of, place_of, read_blocks
from scsc._adata.columns import Groups, obs_column
from scsc._adata.genes import AUTO, masked_genes, variable_genes
from scsc._adata.memory import refuse_if_too_large
from scsc._adata.modality import Data, modality
from scsc._adata.validation import check_counts

_BAND_ENTRIES = 2**25
_BAND_ENTRIES_PER_CELL = 256


class Counts(NamedTuple):
    """What the sampler sees, in the user's order of cells and genes."""

    matrix: sparse.csc_array
    """Cells x modelled genes, canonical, in uint16 if the counts fit and else in uint32."""
    genes: NDArray[np.intp]
    """Positions of the modelled genes in var."""
    size_factors: NDArray[np.float64]
    """Per cell, positive and finite."""


class _Survey(NamedTuple):
    """What the first pass over the matrix learns."""

    totals: NDArray
    """Per cell, the sum over all genes."""
    n_detected: NDArray
    """Per gene, the number of cells with a count."""
    largest: float


def read_counts(
    data: Data,
    mod: str | None,
    *,
    subjects: Groups,
    layer: str | None = None,
    mask_var: Any = AUTO,
    n_top_genes: int = 2000,
    size_factors: str | None = "library",
) -> Counts:
    """Check the counts, choose genes, and read those genes block by block."""
    adata = modality(data, mod)
    if adata.n_obs < 2 or adata.n_vars < 1:
        raise ValueError(
            f"Clustering needs at least 2 cells and 1 gene, but the shape is {adata.shape}. "
            "Check the filters that made this object."
        )
    matrix = matrix_of(adata, layer)
    genes = masked_genes(adata, mask_var)
    sizes = _given_size_factors(data, mod, size_factors)
    survey = _survey(matrix, adata, layer)
    if genes is None:
        genes = variable_genes(matrix, survey.n_detected, n_top_genes, subjects.codes)
    if not survey.n_detected[genes].any():
        raise ValueError(
            f"{place_of(layer)} is zero for all the chosen genes. Check layer and mask_var."
        )
    if sizes is None:
        totals = np.maximum(survey.totals, 1)  # A cell without counts must not get a zero.
        sizes = totals / np.median(totals)
    return Counts(_gather(matrix, genes, survey), genes, sizes)


def sum_counts(
    data: Data, mod: str | None, layer: str | None, rows: NDArray, n_rows: int
) -> tuple[sparse.csr_matrix, NDArray[np.intp]]:
    """Add each cell's checked counts to its row: rows x expressed genes, and their positions."""
    matrix = matrix_of(modality(data, mod), layer)
    # Sums build up fastest in a dense table. If that would be large, each pass fills a band of it.
    height = max(max(_BAND_ENTRIES, _BAND_ENTRIES_PER_CELL * len(rows)) // matrix.shape[1], 1)
    rows = rows.astype(np.intp)
    bands = [
        _sum_band(matrix, rows - top, min(height, n_rows - top)) for top in range(0, n_rows, height)
    ]
    sums = sparse.vstack(bands, format="csr")
    expressed = np.flatnonzero(_per_gene(sums))
    return sums[:, expressed], expressed


def _sum_band(matrix: Any, rows: NDArray, height: int) -> sparse.csr_matrix:
    """Sums of the cells whose row lies in ``range(height)``."""
    table = np.zeros((height, matrix.shape[1]), np.int64)
    for cells, genes, values in read_blocks(matrix):
        inside = (rows[cells] >= 0) & (rows[cells] < height)
        entries = (values if inside.all() else values[inside]).tocoo(copy=False)
        starts = rows[cells][inside] * table.shape[1] + genes.start
        np.add.at(table.ravel(), starts[entries.row] + entries.col, entries.data.astype(np.int64))
    return sparse.csr_matrix(table)


def _given_size_factors(data: Data, mod: str | None, name: str | None) -> NDArray | None:
    """Ones or an obs column; None if they are to come from the counts."""
    if name is None:
        return np.ones(modality(data, mod).n_obs)
    if not isinstance(name, str):
        raise TypeError(
            "size_factors must be 'library', None or the name of a column of obs, not "
            f"{type(name).__name__}. Put your own factors in obs and pass the name."
        )
    if name == "library":
        return None
    column = obs_column(data, mod, name)
    sizes = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
    if n_bad := np.count_nonzero(~(np.isfinite(sizes) & (sizes > 0))):
        raise ValueError(
            f"Size factors must be positive, finite numbers, but obs[{name!r}] is not for "
            f"{n_bad:,} cells. Mend or drop those cells, or pass size_factors='library'."
        )
    return sizes


def _survey(matrix: Any, adata: AnnData, layer: str | None) -> _Survey:
    totals, n_detected, largest = np.zeros(adata.n_obs), np.zeros(adata.n_vars, np.int64), 0.0
    for cells, genes, values in read_blocks(matrix):
        check_counts(values.data, adata, layer)
        # In float64, sums of counts are exact, and so the same for every layout.
        totals[cells] += values @ np.ones(values.shape[1])
        n_detected[genes] += _per_gene(values)
        largest = max(largest, float(values.data.max(initial=0)))
    return _Survey(totals, n_detected, largest)


def _per_gene(values: sparse.csr_array | sparse.csc_array) -> NDArray:
    """Stored entries per column."""
    if values.format == "csc":
        return np.diff(values.indptr)
    return np.bincount(values.indices, minlength=values.shape[1])


def _gather(matrix: Any, chosen: NDArray, survey: _Survey) -> sparse.csc_array:
    """Write each block's entries straight to their final place."""
    indptr = np.concatenate([[0], np.cumsum(survey.n_detected[chosen])])
    n_entries, n_cells = int(indptr[-1]), len(survey.totals)
    count_type = np.dtype(np.uint16 if survey.largest < 2**16 else np.uint32)
    index_type = np.dtype(np.int32 if max(n_entries, n_cells) < 2**31 else np.int64)
    refuse_if_too_large(
        n_entries * (count_type.itemsize + index_type.itemsize),
        f"Holding {n_entries:,} nonzero counts",
        "Model fewer genes (n_top_genes, mask_var) or fewer cells.",
    )
    counts, indices = np.empty(n_entries, count_type), np.empty(n_entries, index_type)
    next_free = indptr[:-1].copy()
    for cells, genes, values in read_blocks(matrix):
        inside = slice(*np.searchsorted(chosen, [genes.start, genes.stop]))
        columns = chosen[inside] - genes.start
        piece = (values if len(columns) == values.shape[1] else values[:, columns]).tocsc()
        lengths = np.diff(piece.indptr)
        places = np.repeat(next_free[inside] - piece.indptr[:-1], lengths) + np.arange(piece.nnz)
        counts[places] = piece.data.astype(count_type)
        indices[places] = piece.indices.astype(index_type) + cells.start
        next_free[inside] += lengths
    stored = counts, indices, indptr.astype(index_type)
    return sparse.csc_array(stored, shape=(n_cells, len(chosen)))
