"""Negative binomial regression of many genes at once. Arrays are samples x genes, in float32."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._differential.design import Design

PRIOR_SD = 3.0
"""Of every coefficient, in natural log. It keeps the change of an on/off gene finite."""
_MAX_STEPS = 30
_LONGEST_STEP = 1.5
_TOLERANCE = 0.02
_CHUNK_ENTRIES = 2**17
_TINY = 1e-6


class GeneFits(NamedTuple):
    """Per gene, all that later steps need. Variances assume the dispersion that was given."""

    effect: NDArray
    """Log fold change: the coefficient of the last column."""
    variance: NDArray
    null_variance: NDArray
    """The variance if there were no effect. Unlike ``variance``, it is blind to the outcome."""
    deviance: NDArray
    """Twice the log likelihood that the effect gains."""
    scatter: NDArray
    """Observed over assumed variance between replicates."""
    scatter_df: NDArray
    poisson_share: NDArray
    """The share of the assumed variance that is counting noise."""


class _Curvature(NamedTuple):
    block_weights: NDArray
    """Blocks x genes."""
    block_means: NDArray
    """Columns x blocks x genes."""
    covariance: NDArray
    """Columns x columns x genes."""


def fit_genes(counts: NDArray, offsets: NDArray, design: Design, dispersion: float) -> GeneFits:
    """Fit each gene with and without the effect. ``offsets`` may have a single column."""
    offsets = np.broadcast_to(offsets, counts.shape)
    step = max(1, _CHUNK_ENTRIES // len(counts))
    chunks = [
        _fit_chunk(counts[:, i : i + step].copy(), offsets[:, i : i + step], design, dispersion)
        for i in range(0, counts.shape[1], step)
    ]
    return GeneFits(*np.concatenate(chunks, axis=1, dtype=np.float64))


def _fit_chunk(counts: NDArray, offsets: NDArray, design: Design, dispersion: float) -> GeneFits:
    n_columns, n_genes = design.columns.shape[1], counts.shape[1]
    coefficients = np.zeros((n_columns, n_genes), dtype=np.float32)
    null = _rescaled(offsets, counts, design)
    _maximise(counts, null, coefficients[:-1], design.null, dispersion)
    null_scale = 1 + dispersion * null
    null_variance = _curvature(null / null_scale, design).covariance[-1, -1]

    means = null.copy()
    _maximise(counts, means, coefficients, design, dispersion)
    scale = 1 + dispersion * means
    weights = means / scale
    curvature = _curvature(weights, design)

    # Written in ratios, because float32 cannot hold the difference of two log likelihoods.
    change = means - null
    gain = counts * np.log1p(np.maximum(change / (null * scale), _TINY - 1))
    gain -= np.log1p(np.maximum(dispersion * change / null_scale, _TINY - 1)) / dispersion

    # Each residual counts by its weight in the fit, so a sample of a few cells adds little noise.
    free = np.maximum(1 - _leverages(weights, curvature, design), _TINY)
    expected = weights * free
    total = expected.sum(axis=0)
    return GeneFits(
        effect=coefficients[-1],
        variance=curvature.covariance[-1, -1],
        null_variance=null_variance,
        deviance=np.maximum(2 * gain.sum(axis=0), 0),
        scatter=np.square((counts - means) / scale).sum(axis=0) / total,
        scatter_df=total**2 / (expected * weights).sum(axis=0),
        poisson_share=(expected / scale).sum(axis=0) / total,
    )


def _rescaled(means: NDArray, counts: NDArray, design: Design) -> NDArray:
    """Means with each block's total matched to the counts."""
    ratios = (design.block_sums @ counts + _TINY) / (design.block_sums @ means)
    return means * ratios[design.blocks]


def _maximise(
    counts: NDArray, means: NDArray, coefficients: NDArray, design: Design, dispersion: float
) -> None:
    """Fisher scoring in place, each gene until it stops moving."""
    genes = np.flatnonzero(_step(counts, means, coefficients, design, dispersion))
    for _ in range(_MAX_STEPS):
        if not len(genes):
            return
        # take keeps rows contiguous, which indexing would not.
        moving = [x.take(genes, axis=1) for x in (counts, means, coefficients)]
        is_moving = _step(moving[0], moving[1], moving[2], design, dispersion)
        means[:, genes], coefficients[:, genes] = moving[1:]
        genes = genes[is_moving]


def _step(
    counts: NDArray, means: NDArray, coefficients: NDArray, design: Design, dispersion: float
) -> NDArray:
    """Update means and coefficients, and say which genes were still far from their peak."""
    scale = dispersion * means
    scale += 1
    scores = counts - means
    scores /= scale
    block_weights, block_means, covariance = _curvature(np.divide(means, scale, out=scale), design)
    block_scores = design.block_sums @ scores + _TINY
    gradient = design.columns.T @ scores - np.einsum("cbg,bg->cg", block_means, block_scores)
    gradient -= coefficients / PRIOR_SD**2
    step = np.einsum("cdg,dg->cg", covariance, gradient)
    block_step = block_scores / block_weights
    promise = (step * gradient).sum(axis=0) + (block_step * block_scores).sum(axis=0)

    # A full step overshoots when a mean is far below its count.
    step /= np.maximum(1, np.abs(step).max(axis=0, initial=0) / _LONGEST_STEP)
    np.minimum(block_step, _LONGEST_STEP, out=block_step)
    block_step -= np.einsum("cbg,cg->bg", block_means, step)
    change = block_step.take(design.blocks, axis=0)
    change += np.dot(design.columns, step)
    means *= np.exp(change, out=change)
    np.maximum(means, _TINY**2, out=means)
    coefficients += step
    return promise > _TOLERANCE


def _curvature(weights: NDArray, design: Design) -> _Curvature:
    n_columns, n_genes = design.columns.shape[1], weights.shape[1]
    sums = (design.weighted_block_sums @ weights).reshape(n_columns + 1, -1, n_genes)
    block_means = sums[1:] / sums[0]
    information = (design.column_products @ weights).reshape(n_columns, n_columns, n_genes)
    information -= np.einsum("cbg,dbg->cdg", block_means, sums[1:])
    return _Curvature(sums[0], block_means, _inverse_with_prior(information))


def _inverse_with_prior(matrices: NDArray) -> NDArray:
    """Gauss-Jordan across genes; LAPACK spends far longer on calling than on such small sizes."""
    for i in range(len(matrices)):
        pivot = np.maximum(matrices[i, i], 0) + PRIOR_SD**-2
        row, column = matrices[i] / pivot, matrices[:, i].copy()
        matrices -= column[:, None] * row
        matrices[i], matrices[:, i], matrices[i, i] = row, -column / pivot, 1 / pivot
    return matrices


def _leverages(weights: NDArray, curvature: _Curvature, design: Design) -> NDArray:
    centred = design.columns.T[:, :, None] - curvature.block_means[:, design.blocks]
    spread = (np.einsum("cdg,dsg->csg", curvature.covariance, centred) * centred).sum(axis=0)
    return weights * (spread + (1 / curvature.block_weights)[design.blocks])
