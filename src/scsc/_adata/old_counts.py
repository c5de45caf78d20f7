"""The counts as the zero-inflated sampler's pipeline reads them."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray
from scipy import sparse

from scsc._adata import counts
from scsc._adata.genes import AUTO, masked_genes
from scsc._adata.labels import Groups
from scsc._adata.modality import Data
from scsc._adata.variable_genes import original_counts


class Counts(NamedTuple):
    matrix: sparse.csc_array
    genes: NDArray
    size_factors: NDArray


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
    found = counts.read_counts(data, mod, layer=layer)
    sizes = counts.read_size_factors(data, mod, size_factors, found)
    masked = masked_genes(found, mask_var)
    matrix, genes = original_counts(found, masked, n_top_genes, subjects.codes)
    return Counts(matrix, found.genes.in_var[genes], sizes)


def sum_counts(
    data: Data, mod: str | None, layer: str | None, rows: NDArray, n_rows: int
) -> tuple[sparse.csr_matrix, NDArray]:
    found = counts.read_counts(data, mod, layer=layer)
    return sparse.csr_matrix(found.sum_by(rows, n_rows)), found.genes.in_var[found.expressed]
