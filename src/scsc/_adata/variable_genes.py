"""The input of the original model: scanpy's highly variable genes, stored by gene."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.counts import CellCounts
from scsc._adata.memory import refuse_if_too_large

_MIN_CELLS = 3
_TARGET_SUM = 1e4
_NONZEROS_TO_JUDGE = 3e7  # Larger inputs are judged on every k-th cell of each subject.
_BYTES_PER_NONZERO = 16  # A count and an index, by cell and by gene.


def original_counts(
    counts: CellCounts, masked: NDArray | None, n_top_genes: int, subjects: NDArray
) -> tuple[sparse.csc_array, NDArray[np.intp]]:
    """All cells x the masked or else the most variable genes, and those genes' columns.

    The matrix is canonical, in uint16 if the counts fit and else in uint32, and is the caller's.
    """
    genes = _variable_genes(counts, n_top_genes, subjects) if masked is None else masked
    n_entries = int(counts.n_detected[genes].sum())
    refuse_if_too_large(
        n_entries * _BYTES_PER_NONZERO,
        f"Holding {n_entries:,} nonzero counts",
        "Model fewer genes (n_top_genes, mask_var) or fewer cells.",
    )
    matrix = counts.take(np.arange(counts.shape[0]), genes).tocsc()
    if matrix.data.max() < 2**16:
        matrix.data = matrix.data.astype(np.uint16)
    return matrix, genes


def _variable_genes(counts: CellCounts, n_top_genes: int, subjects: NDArray) -> NDArray[np.intp]:
    n_detected = counts.n_detected
    if len(n_detected) <= n_top_genes:
        return np.arange(len(n_detected))
    candidates = np.flatnonzero(n_detected >= _MIN_CELLS)
    dispersion = np.full(len(n_detected), -np.inf)
    if len(candidates) > n_top_genes:
        stride = int(np.ceil(n_detected.sum() / _NONZEROS_TO_JUDGE))
        judged = np.sort(np.argsort(subjects, kind="stable")[::stride])
        dispersion[candidates] = _dispersion(counts.take(judged, candidates).astype(np.float64))
    best = np.lexsort((-n_detected, -dispersion))[:n_top_genes]
    return np.sort(best[n_detected[best] > 0])


def _dispersion(counts: sparse.csr_array) -> NDArray:
    """Seurat's normalised dispersion; -inf where a gene does not vary."""
    import scanpy as sc

    scale = _TARGET_SUM / np.maximum(counts.sum(axis=1), 1)
    counts.data *= np.repeat(scale, np.diff(counts.indptr))
    np.log1p(counts.data, out=counts.data)
    logged = AnnData(sparse.csr_matrix(counts))
    with np.errstate(all="ignore"):  # The default flavour depends on scanpy's preset.
        sc.pp.highly_variable_genes(logged, flavor="seurat")
    return np.nan_to_num(logged.var["dispersions_norm"].to_numpy(float), nan=-np.inf)
