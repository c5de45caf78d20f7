"""Sums and means of the rows that share a label."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def sum_by(codes: NDArray, values: NDArray, n_codes: int = 0) -> NDArray:
    """Add up the rows of ``values`` that share a code."""
    shape = max(int(codes.max()) + 1, n_codes), len(codes)
    ones = np.ones(len(codes), values.dtype)
    return sparse.csc_array((ones, codes, np.arange(len(codes) + 1)), shape) @ values


def means_by(codes: NDArray, values: NDArray, prior_cells: float = 0) -> NDArray:
    """Their means, shrunk towards zero by ``prior_cells`` rows of zeros."""
    sizes = np.maximum(np.bincount(codes) + prior_cells, 1).astype(values.dtype)
    return sum_by(codes, values) / sizes[:, None]
