"""A fixed, low-dimensional view of the cells, which guides starts and proposed splits."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from scsc._mcmc.jit import lean_kernel
from scsc._mcmc.vectors import add_to, load
from scsc._wu_luo.counts import SortedCounts

N_COMPONENTS = 48
_POWER_STEPS = 3
_MAX_SCORE = 10.0


def embed(
    counts: SortedCounts, sample: SortedCounts, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Principal components of scaled log counts, found on a sample of the cells."""
    logs = _log_counts(sample)
    mean = logs.mean(axis=0, dtype=float)
    spread = np.sqrt(np.maximum(logs.power(2).mean(axis=0, dtype=float) - mean**2, 1e-12))
    scaled = logs.copy()
    scaled.data /= np.repeat(spread, np.diff(scaled.indptr)).astype(np.float32)
    np.minimum(scaled.data, _MAX_SCORE, out=scaled.data)
    centre = scaled.mean(axis=0)

    loadings = rng.standard_normal((counts.n_genes, N_COMPONENTS), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(scaled.T @ (scaled @ loadings - centre @ loadings))[0]
        loadings[:, : basis.shape[1]], loadings[:, basis.shape[1] :] = basis, 0
    embedding = np.tile(-centre @ loadings, (counts.n_cells, 1)).astype(np.float32)
    _project(counts, _depth(counts, sample), spread, loadings, embedding)
    return embedding


def _depth(counts: SortedCounts, sample: SortedCounts) -> NDArray:
    return np.exp(counts.log_size - np.median(sample.log_size))


def _log_counts(counts: SortedCounts) -> csc_array:
    logs = counts.matrix.astype(np.float32)
    logs.data = np.log1p(logs.data / _depth(counts, counts).astype(np.float32)[logs.indices])
    return logs


@lean_kernel
def _project(
    counts: SortedCounts, depth: NDArray, spread: NDArray, loadings: NDArray, embedding: NDArray
) -> None:
    for gene in range(len(spread)):
        row = load(loadings, gene * N_COMPONENTS, N_COMPONENTS)
        for entry in range(counts.gene_start[gene], counts.gene_start[gene + 1]):
            cell = counts.cell[entry]
            score = np.log1p(np.float32(counts.values[entry] / depth[cell])) / spread[gene]
            add_to(embedding, cell * N_COMPONENTS, row * min(score, _MAX_SCORE))
