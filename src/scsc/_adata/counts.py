"""Raw counts as the models see them: checked, and worked on block by block where they lie."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata import blocks
from scsc._adata.bands import Bands, ThreadBands
from scsc._adata.columns import obs_column
from scsc._adata.features import Genes, read_genes
from scsc._adata.labels import numbers_of
from scsc._adata.modality import Data, modality
from scsc._adata.validation import NotCountsError, as_counts, refusal
from scsc._mcmc.threads import available_threads, serial_libraries


def read_counts(
    data: Data,
    mod: str | None,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> CellCounts:
    """The counts of X, a layer or raw. Their values are checked when they are first used."""
    adata = modality(data, mod)
    matrix = blocks.matrix_of(adata, layer, use_raw)
    if matrix.shape[0] < 2 or matrix.shape[1] < 1:
        raise ValueError(
            f"Clustering needs at least 2 cells and 1 gene, but the shape is {matrix.shape}. "
            "Check the filters that made this object."
        )
    kind: Callable[[Any, int, bool], Bands] = ThreadBands
    if blocks.is_dask(matrix):
        from scsc._adata.dask_bands import DaskBands

        kind = DaskBands
    return CellCounts(adata, layer, use_raw, kind(matrix, n_jobs or available_threads(), progress))


def read_size_factors(
    data: Data, mod: str | None, name: str | None, counts: CellCounts
) -> NDArray[np.float64]:
    """Per cell: from the totals for "library", ones for None, or else a column of obs."""
    if name is None:
        return np.ones(counts.shape[0])
    if not isinstance(name, str):
        raise TypeError(
            "size_factors must be 'library', None or the name of a column of obs, not "
            f"{type(name).__name__}. Put your own factors in obs and pass the name."
        )
    if name == "library":
        totals = np.maximum(counts.totals, 1)  # A cell without counts must not get a zero.
        return totals / np.median(totals)
    sizes = numbers_of(obs_column(data, mod, name))
    if n_bad := np.count_nonzero(~(np.isfinite(sizes) & (sizes > 0))):
        raise ValueError(
            f"Size factors must be positive, finite numbers, but obs[{name!r}] is not for "
            f"{n_bad:,} cells. Mend or drop those cells, or pass size_factors='library'."
        )
    return sizes


class CellCounts:
    """The ``Counts`` of an AnnData. Its columns are the matrix's genes, without other features."""

    def __init__(self, adata: AnnData, layer: str | None, use_raw: bool, bands: Bands) -> None:
        self.adata, self.use_raw, self.place = adata, use_raw, blocks.place_of(layer, use_raw)
        self.genes: Genes = read_genes(adata, use_raw)
        self.shape = adata.n_obs, len(self.genes.names)
        self._bands, self._columns = bands, self.genes.in_matrix

    @property
    def totals(self) -> NDArray[np.float64]:
        return self._survey[0]

    @property
    def n_detected(self) -> NDArray[np.int64]:
        return self._survey[1]

    @property
    def expressed(self) -> NDArray[np.intp]:
        """The genes that any cell has a count of, which are the columns of ``sum_by``."""
        return np.flatnonzero(self.n_detected)

    def take(self, cells: NDArray, genes: NDArray | None = None) -> sparse.csr_array:
        """Some cells, with all genes or some. Both are given in rising order."""
        spans = self._checked_spans(large=True)
        parts = np.split(cells, np.searchsorted(cells, [span.start for span in spans[1:]]))
        jobs = [(s, (part - s.start,)) for s, part in zip(spans, parts, strict=True) if len(part)]
        columns = self._columns if genes is None else self._columns[genes]
        if not jobs:
            return sparse.csr_array((0, len(columns)), dtype=np.uint32)
        found = dict(self._bands.run(partial(_take, columns), jobs, "reading cells"))
        return blocks.stacked([found[number] for number in range(len(jobs))])

    def map(self, task: Callable[..., tuple[NDArray, ...]], *per_cell: NDArray) -> list[NDArray]:
        jobs = [(span, tuple(rows[span] for rows in per_cell)) for span in self._checked_spans()]
        whole: list[NDArray] = []
        with serial_libraries():
            # Filled as the parts come: joining them at the end would take twice the memory.
            for number, parts in self._bands.run(
                partial(_map, self._columns, task), jobs, "scoring"
            ):
                whole = whole or [np.empty((self.shape[0], *p.shape[1:]), p.dtype) for p in parts]
                for array, part in zip(whole, parts, strict=True):
                    array[jobs[number][0]] = part
        return whole

    def sum_by(self, rows: NDArray, n_rows: int) -> sparse.csr_array:
        from scsc._adata.row_sums import add_sums

        rows = rows.astype(np.min_scalar_type(n_rows - 1))  # Less to send, and a faster sort.
        jobs = [(span, (rows[span], n_rows)) for span in self._checked_spans(large=True)]
        sums = self._bands.reduce(partial(_sum, self._columns), jobs, add_sums, "summing counts")
        column = (np.cumsum(self.n_detected > 0) - 1).astype(sums.indices.dtype)
        stored = sums.data, column[sums.indices], sums.indptr
        return sparse.csr_array(stored, shape=(n_rows, len(self.expressed)))

    def _checked_spans(self, large: bool = False) -> list[slice]:
        _ = self._survey
        return self._bands.spans(large)

    @cached_property
    def _survey(self) -> tuple[NDArray, NDArray]:
        jobs = [(span, ()) for span in self._bands.spans(large=True)]
        task = partial(_survey, self._columns)
        try:
            totals, n_detected = self._bands.reduce(task, jobs, _add_surveys, "checking counts")
        except NotCountsError as fault:
            raise refusal(fault, self.adata, self.place) from None
        if not n_detected.any():
            raise ValueError(f"{self.place} is zero for all genes. Pass the layer with the counts.")
        return totals, n_detected


def _genes_of(piece: Any, columns: NDArray) -> sparse.csr_array:
    values = blocks.canonical(piece)
    return values if len(columns) == values.shape[1] else values[:, columns]


def _block(piece: Any, columns: NDArray) -> sparse.csr_array:
    values = _genes_of(piece, columns)
    return blocks.with_data(values, values.data.astype(np.uint32, copy=False))


def _small_pieces(piece: Any) -> list[tuple[slice, Any]]:
    piece = piece.tocsr() if sparse.issparse(piece) else piece
    spans = blocks.spans(piece.shape[0], piece.size, 2 * blocks.BLOCK_ENTRIES)
    return [(span, blocks.rows_of(piece, span)) for span in spans]


def _survey(columns: NDArray, piece: Any) -> tuple[NDArray, NDArray]:
    parts = []
    for _, small in _small_pieces(piece):
        values = _genes_of(small, columns)
        counts, filled = as_counts(values.data), np.diff(values.indptr) > 0
        totals = np.zeros(len(filled))
        totals[filled] = np.add.reduceat(counts, values.indptr[:-1][filled], dtype=np.int64)
        parts.append((totals, np.bincount(values.indices, minlength=len(columns))))
    return _add_surveys(parts)


def _add_surveys(parts: list[tuple[NDArray, NDArray]]) -> tuple[NDArray, NDArray]:
    totals, n_detected = zip(*parts, strict=True)
    return np.concatenate(totals), np.sum(n_detected, axis=0)


def _take(columns: NDArray, piece: Any, cells: NDArray) -> sparse.csr_array:
    if np.array_equal(cells, np.arange(piece.shape[0])):
        return _block(piece, columns)
    return _block((piece.tocsr() if sparse.issparse(piece) else piece)[cells], columns)


def _map(columns: NDArray, task: Callable, piece: Any, *per_cell: NDArray) -> list[NDArray]:
    with serial_libraries():
        results = [
            task(_block(small, columns), *(rows[span] for rows in per_cell))
            for span, small in _small_pieces(piece)
        ]
    return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


def _sum(columns: NDArray, piece: Any, rows: NDArray, n_rows: int) -> sparse.csr_array:
    from scsc._adata.row_sums import sum_rows

    return sum_rows(_block(piece, columns), rows, n_rows)
