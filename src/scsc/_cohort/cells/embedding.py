"""Principal components of the cells, which guide the chains' starts and measure their states."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.model import Projection
from scsc._cohort.cells.sparse import WIDE, Rows, multiply, multiply_transposed, pack, sum_rows

N_COMPONENTS = 40
_NOISE_RANK = 48  # The variance of this component is taken as that of noise.
_POWER_STEPS = 5
_MOST_WEIGHT = 4  # Of a cell that lies near the mean, relative to the median cell.
_MOST_DEVIATIONS = np.float32(10)  # As in scanpy's workflow: no single count makes a component.


def fit_projection(counts: Rows, size_factors: NDArray) -> Projection:
    """Subspace iteration on scaled log counts, from a fixed start."""
    logs = _log_counts(counts, size_factors)
    variance = _mean(logs.with_values(np.square(logs.value))) - np.square(_mean(logs))
    spread = np.sqrt(np.maximum(variance, 1e-12)).astype(np.float32)
    scaled = _scale(logs, spread)
    mean = _mean(scaled).astype(np.float32)

    # Cells count alike, or the noise of the shallow ones would hide the fainter components.
    lengths = scaled.with_values(np.square(scaled.value)).totals() - mean @ mean
    lengths -= 2 * _centred(scaled, mean, mean[:, None])[:, 0]
    weights = 1 / np.maximum(lengths, np.median(lengths) / _MOST_WEIGHT + 1e-6)[:, None]

    basis = np.random.default_rng(0).standard_normal((counts.n_genes, WIDE), np.float32)
    for _ in range(_POWER_STEPS):
        weighted = weights * _centred(scaled, mean, basis)
        product = multiply_transposed(scaled, weighted) - np.outer(mean, weighted.sum(axis=0))
        found = np.linalg.qr(product)[0]
        basis[:, : found.shape[1]], basis[:, found.shape[1] :] = found, 0
    scores = _centred(scaled, mean, basis).astype(float)
    variances, rotation = np.linalg.eigh(scores.T @ (weights * scores))
    variances, rotation = variances[::-1], rotation[:, ::-1]
    # Wiener's filter. Without it, a few real components drown in the many that hold only noise.
    noise = variances[_NOISE_RANK - 1]
    signal = 1 - noise / np.maximum(variances, max(noise, 1e-6))
    n_components = min(N_COMPONENTS, counts.n_genes)
    loadings = (basis @ rotation * signal)[:, :n_components].astype(np.float32)
    return Projection(typical_counts(counts, size_factors), spread, mean, loadings)


def project(projection: Projection, counts: Rows, size_factors: NDArray) -> NDArray[np.float32]:
    """Cells x components, at unit length: depth sets the length, and the type the direction."""
    scaled = _scale(_log_counts(counts, size_factors), projection.spread)
    points = _centred(scaled, projection.mean, projection.loadings)
    return points / (np.sqrt(np.square(points).sum(axis=1, keepdims=True)) + np.float32(1e-9))


def typical_counts(counts: Rows, size_factors: NDArray) -> NDArray:
    return (_mean(counts) / size_factors.mean()).astype(np.float32)


def _log_counts(counts: Rows, size_factors: NDArray) -> Rows:
    values = np.repeat(size_factors.astype(np.float32), np.diff(counts.start).astype(np.intp))
    np.divide(counts.value, values, out=values)
    values += np.float32(1)
    return counts.with_values(np.log(values, out=values))


def _scale(logs: Rows, spread: NDArray) -> Rows:
    values = spread.take(logs.gene)
    np.divide(logs.value, values, out=values)
    return logs.with_values(np.minimum(values, _MOST_DEVIATIONS, out=values))


def _mean(rows: Rows) -> NDArray:
    return sum_rows(rows, np.zeros(rows.n_cells, np.int64), 1)[0] / rows.n_cells


def _centred(scaled: Rows, mean: NDArray, loadings: NDArray) -> NDArray:
    return multiply(scaled, pack(loadings))[:, : loadings.shape[1]] - mean @ loadings
