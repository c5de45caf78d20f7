"""Choose the genes whose counts vary most between cells."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scsc._cohort.cells.sparse import unsigned
from scsc._mcmc.jit import lean_kernel, routine

_MIN_CELLS = 3
_N_BINS = 25
_WELL_MEASURED = 50  # A total below this says little about a gene's variance.
_DAMPED = np.log2(1 + np.arange(1024))


def variable_genes(counts: csr_array, n_genes: int) -> NDArray:
    """The columns whose damped counts vary most beyond those of genes of like mean, rising.

    The measure is Pearson's statistic against the model's likelihood with a single state.
    """
    moments = np.zeros((counts.shape[1], 3))
    total_size = _add_moments(*unsigned(counts), moments)
    n_detected, totals, squares = moments.T
    if np.count_nonzero(n_detected) <= n_genes:
        return np.flatnonzero(n_detected)
    candidates = np.argsort(totals, kind="stable")
    candidates = candidates[n_detected[candidates] >= _MIN_CELLS]
    excess = np.full(len(totals), -np.inf)
    for alike in filter(len, np.array_split(candidates, _N_BINS)):
        pearson = squares[alike] * total_size / totals[alike] - totals[alike]
        reliability = np.sqrt(np.minimum(totals[alike], _WELL_MEASURED))
        excess[alike] = (pearson - np.median(pearson)) * reliability
    return np.sort(np.lexsort((-n_detected, -excess))[:n_genes])


@lean_kernel
def _add_moments(start: NDArray, gene: NDArray, count: NDArray, moments: NDArray) -> float:
    """Per gene: cells, damped counts, and their squares over the cell's size."""
    total_size = 0.0
    for cell in range(len(start) - 1):
        entries, size = range(start[cell], start[cell + 1]), 0.0
        for entry in entries:
            size += _damp(count[entry])
        total_size += size
        for entry in entries:
            value = _damp(count[entry])
            moments[gene[entry], 0] += 1
            moments[gene[entry], 1] += value
            moments[gene[entry], 2] += value * value / size
    return total_size


@routine
def _damp(count: int) -> float:
    return _DAMPED[count] if count < len(_DAMPED) else math.log2(1 + count)
