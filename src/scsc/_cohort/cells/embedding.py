"""Principal components of the cells, which guide the chains' starts and measure their states."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.model import Projection
from scsc._cohort.cells.sparse import WIDE, Rows, multiply, multiply_transposed, pack, sum_rows

N_COMPONENTS = 40
_NOISE_RANK = 48  # The variance of this component is taken as that of noise.
_POWER_STEPS = 5
_CHANCE_MULTIPLE = 4  # A gene explained this many times better than by chance counts half.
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
    relevance = np.ones((counts.n_genes, 1), np.float32)
    for step in range(_POWER_STEPS):
        scores = _centred(scaled, mean, relevance * basis)
        weighted = weights * scores
        product = multiply_transposed(scaled, weighted) - np.outer(mean, weighted.sum(axis=0))
        if step == _POWER_STEPS // 2:
            relevance = _relevance(product, scores.T @ weighted, weights.mean())
        found = np.linalg.qr(relevance * product)[0]
        basis[:, : found.shape[1]], basis[:, found.shape[1] :] = found, 0
    basis *= relevance
    scores = _centred(scaled, mean, basis).astype(float)
    _, rotation, signal = _components(scores.T @ (weights * scores))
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


def _components(scatter: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Their variances, their axes, and the share of each that is not noise.

    That share is Wiener's filter. Without it, a few real components drown in the many others.
    """
    variances, rotation = np.linalg.eigh(scatter)
    variances, rotation = variances[::-1], rotation[:, ::-1]
    noise = variances[_NOISE_RANK - 1]
    variances = np.maximum(variances, max(noise, 1e-6))
    return variances, rotation, 1 - noise / variances


def _relevance(covariance: NDArray, scatter: NDArray, noise: float) -> NDArray:
    """Genes x 1: near 0 for a gene that follows the components no more than by chance.

    The noise of such genes is what hides faint types.
    """
    variances, rotation, signal = _components(scatter)
    explained = np.square(covariance @ rotation) / variances @ np.square(signal)
    by_chance = noise * np.square(signal).sum() + 1e-12
    return np.sqrt(explained / (explained + _CHANCE_MULTIPLE * by_chance))[:, None].astype(
        np.float32
    )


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
