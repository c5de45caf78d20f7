"""Which genes are modelled."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.blocks import read_blocks
from scsc._adata.columns import not_found
from scsc._adata.lazy import column_of

AUTO = "auto"
"""The default of ``mask_var``: var["highly_variable"] if it is there, else a choice from counts."""

_MIN_CELLS = 3
_TARGET_SUM = 1e4
_NONZEROS_TO_JUDGE = 3e7  # Larger inputs are judged on every k-th cell of each subject.


def masked_genes(adata: AnnData, mask_var: Any) -> NDArray[np.intp] | None:
    """Positions of the genes that the user has chosen, or None if the choice is left to us."""
    what = "mask_var"
    if isinstance(mask_var, str) and mask_var == AUTO:
        mask_var = "highly_variable" if "highly_variable" in adata.var.columns else None
    if mask_var is None:
        return None
    if isinstance(mask_var, str):
        if mask_var not in adata.var.columns:
            raise not_found(mask_var, "var", adata.var.columns)
        what, mask_var = f"var[{mask_var!r}]", column_of(adata.var, mask_var)
    mask = np.asarray(mask_var)
    if mask.shape != (adata.n_vars,) or pd.api.types.infer_dtype(mask, skipna=False) != "boolean":
        raise ValueError(
            f"{what} must hold True or False for each of the {adata.n_vars:,} genes. For a list "
            "of genes, pass mask_var=adata.var_names.isin(genes); to have them chosen, None."
        )
    if not mask.any():
        raise ValueError(f"{what} selects no gene. Pass mask_var=None to have genes chosen.")
    return np.flatnonzero(mask)


def variable_genes(
    matrix: Any, n_detected: NDArray, n_top_genes: int, subjects: NDArray
) -> NDArray[np.intp]:
    """Sorted positions of scanpy's highly variable genes, given each gene's count of cells."""
    if len(n_detected) <= n_top_genes:
        return np.arange(len(n_detected))
    candidates = np.flatnonzero(n_detected >= _MIN_CELLS)
    dispersion = np.full(len(n_detected), -np.inf)
    if len(candidates) > n_top_genes:
        stride = int(np.ceil(n_detected.sum() / _NONZEROS_TO_JUDGE))
        judged = np.zeros(len(subjects), bool)
        judged[np.argsort(subjects, kind="stable")[::stride]] = True
        dispersion[candidates] = _dispersion(_read_cells(matrix, judged)[:, candidates])
    best = np.lexsort((-n_detected, -dispersion))[:n_top_genes]
    return np.sort(best[n_detected[best] > 0])


def _read_cells(matrix: Any, wanted: NDArray) -> sparse.csr_array:
    bands: dict[int, list[sparse.csr_array]] = {}
    for cells, _, values in read_blocks(matrix):
        bands.setdefault(cells.start, []).append(values[wanted[cells]].astype(np.float64))
    return sparse.vstack([sparse.hstack(band).tocsr() for band in bands.values()], format="csr")


def _dispersion(counts: sparse.csr_array) -> NDArray:
    """Seurat's normalised dispersion; -inf where a gene does not vary."""
    import scanpy as sc

    scale = _TARGET_SUM / np.maximum(counts.sum(axis=1), 1)
    counts.data *= np.repeat(scale, np.diff(counts.indptr))
    np.log1p(counts.data, out=counts.data)
    with np.errstate(all="ignore"):
        table = sc.pp.highly_variable_genes(AnnData(sparse.csr_matrix(counts)), inplace=False)
    return np.nan_to_num(table["dispersions_norm"].to_numpy(float), nan=-np.inf)
