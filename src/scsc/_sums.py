"""Sums of the rows that share a label, and the count sums that all later analyses rest on."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def sum_by(codes: NDArray, values: Any, n_codes: int = 0) -> Any:
    """Add up the rows of ``values`` that share a code. Sparse rows give a CSR array."""
    shape = max(int(codes.max()) + 1, n_codes), len(codes)
    ones = np.ones(len(codes), values.dtype)
    pool = sparse.csc_array((ones, codes, np.arange(len(codes) + 1)), shape)
    # A sparse product takes the layout of its first factor, and would transpose the other.
    return (pool.tocsr() if sparse.issparse(values) else pool) @ values


def means_by(codes: NDArray, values: NDArray, prior_cells: float = 0) -> NDArray:
    """Their means, shrunk towards zero by ``prior_cells`` rows of zeros."""
    sizes = np.maximum(np.bincount(codes) + prior_cells, 1).astype(values.dtype)
    return sum_by(codes, values) / sizes[:, None]


@dataclass(frozen=True)
class Sums:
    """Raw counts, with one row per occupied combination of subject, batches and label."""

    counts: sparse.csr_array
    """Rows x expressed genes, as integers."""
    subject: NDArray
    label: NDArray
    """A state, or after ``pooled`` a type."""
    batch: NDArray
    """Rows x batch columns, of which there may be none. Batches may vary within a subject."""
    n_cells: NDArray
    size: NDArray
    """The cells' summed size factors."""

    @property
    def n_subjects(self) -> int:
        return int(self.subject.max()) + 1

    @property
    def n_labels(self) -> int:
        return int(self.label.max()) + 1

    def cells(self) -> NDArray:
        """Numbers of cells, subjects x labels."""
        return sparse.coo_array((self.n_cells, (self.subject, self.label))).toarray()

    def take(self, rows: NDArray) -> Sums:
        """The rows at these positions."""
        return Sums(*(getattr(self, field.name)[rows] for field in fields(self)))

    def pooled(self, new_label: NDArray) -> Sums:
        """The sums after each label has become ``new_label[label]``."""
        keys = np.column_stack([self.subject, new_label[self.label], self.batch]).astype(np.intp)
        keys, row = np.unique(keys, axis=0, return_inverse=True)
        counts, n_cells, size = (
            sum_by(row.ravel(), values) for values in (self.counts, self.n_cells, self.size)
        )
        return Sums(counts, keys[:, 0], keys[:, 1], keys[:, 2:], n_cells, size)
