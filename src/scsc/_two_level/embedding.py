"""A fixed, low-dimensional view of the cells, which guides starts and proposed splits."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from scsc._mcmc.jit import lean_kernel
from scsc._mcmc.vectors import add_to, load
from scsc._two_level.cells import Cells

N_COMPONENTS = 48
_POWER_STEPS = 3
_MAX_SCORE = 10.0


def embed(cells: Cells, sample: Cells, rng: np.random.Generator) -> NDArray[np.float32]:
    """Principal components of scaled log counts, found on a sample of the cells."""
    logs = _log_counts(sample)
    mean = logs.mean(axis=0, dtype=float)
    spread = np.sqrt(np.maximum(logs.power(2).mean(axis=0, dtype=float) - mean**2, 1e-12))
    scaled = logs.copy()
    scaled.data /= np.repeat(spread, np.diff(scaled.indptr)).astype(np.float32)
    np.minimum(scaled.data, _MAX_SCORE, out=scaled.data)
    centre = scaled.mean(axis=0)

    loadings = rng.standard_normal((cells.n_genes, N_COMPONENTS), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(scaled.T @ (scaled @ loadings - centre @ loadings))[0]
        loadings[:, : basis.shape[1]], loadings[:, basis.shape[1] :] = basis, 0
    embedding = np.tile(-centre @ loadings, (cells.n_cells, 1)).astype(np.float32)
    _project(cells, _depth(cells, sample), spread, loadings, embedding)
    return embedding


def two_means(points: NDArray, seeds: NDArray, n_steps: int = 4) -> NDArray:
    """Log odds of lying with the second seed, after a few steps of 2-means from the two."""
    centres = points[seeds].astype(float)
    for _ in range(n_steps):
        second = (points - centres.mean(axis=0)) @ (centres[1] - centres[0]) > 0
        second[seeds] = False, True
        centres = np.array([points[~second].mean(axis=0), points[second].mean(axis=0)], float)
    along = (points - centres.mean(axis=0)) @ (centres[1] - centres[0])
    gap = np.square(centres[1] - centres[0]).sum()
    spread = np.mean(np.square(along - np.where(second, gap, -gap) / 2)) + gap**2 / len(points) / 4
    return along * gap / (spread + 1e-12)


def _depth(cells: Cells, sample: Cells) -> NDArray:
    return np.exp(cells.log_size - np.median(sample.log_size))


def _log_counts(cells: Cells) -> csc_array:
    logs = cells.matrix.astype(np.float32)
    logs.data = np.log1p(logs.data / _depth(cells, cells).astype(np.float32)[logs.indices])
    return logs


@lean_kernel
def _project(
    cells: Cells, depth: NDArray, spread: NDArray, loadings: NDArray, embedding: NDArray
) -> None:
    for gene in range(len(spread)):
        row = load(loadings, gene * N_COMPONENTS, N_COMPONENTS)
        for entry in range(cells.gene_start[gene], cells.gene_start[gene + 1]):
            cell = cells.cell[entry]
            score = np.log1p(np.float32(cells.counts[entry] / depth[cell])) / spread[gene]
            add_to(embedding, cell * N_COMPONENTS, row * min(score, _MAX_SCORE))
