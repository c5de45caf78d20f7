"""Negative binomial regression of every gene, without and with the tested column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._differential.elementary import HALF, ONE, TWO, ZERO, exp, log, log_ratio
from scsc._differential.scoring import (
    PRIOR_PRECISION,
    TILE,
    TINY,
    Curvature,
    Samples,
    Tile,
    maximise,
    workspace,
)
from scsc._mcmc.jit import lean_kernel, routine

_LEAST_FREEDOM = np.float32(1e-3)
_LEAST_LEFT = np.float32(0.25)
_FURTHEST_START = np.float32(10)


class GeneFits(NamedTuple):
    """Per gene, in float32. Variances assume the dispersions that were given."""

    effect: NDArray
    """The coefficient of the tested column."""
    variance: NDArray
    deviance: NDArray
    """Twice the log likelihood that the effect gains."""
    scatter: NDArray
    """Observed over assumed variance between replicates."""
    df: NDArray
    poisson_share: NDArray
    """The share of that assumed variance that is counting noise."""
    null_variance: NDArray
    """Of the effect, if there were none. Unlike ``variance``, it is blind to the outcome."""
    null_poisson_share: NDArray
    without_one: NDArray
    """The least share of the score statistic that is left when one sample is left out."""


class Columns(NamedTuple):
    """Where the counts are: ``counts[rows][:, genes]``, with offsets to match."""

    counts: NDArray
    offsets: NDArray
    """Expected counts up to a factor per gene. A single column serves all genes."""
    rows: NDArray
    genes: NDArray


def fit_genes(
    data: Columns, samples: Samples, *, with_residuals: bool = False
) -> tuple[GeneFits, NDArray]:
    """The fits, and if asked for, an array of 2 x samples x genes from the fit without the effect:
    squared standardised residuals, and the share of their variance that is counting noise."""
    n_genes = len(data.genes)
    padded = np.resize(data.genes, -(-n_genes // TILE) * TILE).astype(np.uint32)
    found = np.empty((len(GeneFits._fields), len(padded)), np.float32)
    residuals = np.empty((2, len(data.rows) * with_residuals, len(padded)), np.float32)
    _fit(data._replace(genes=padded), samples, *workspace(samples), found, residuals)
    return GeneFits(*found[:, :n_genes]), residuals[..., :n_genes]


@lean_kernel
def _fit(
    data: Columns, samples: Samples, tile: Tile, at: Curvature, found: NDArray, residuals: NDArray
) -> None:
    p = len(samples.columns)
    for first in range(0, len(data.genes), TILE):
        here = slice(first, first + TILE)
        fits = GeneFits(
            found[0, here], found[1, here], found[2, here], found[3, here], found[4, here],
            found[5, here], found[6, here], found[7, here], found[8, here],
        )  # fmt: skip
        _load(data, data.genes[here], tile)
        for n_columns in (p - 1, p):
            _match_block_totals(tile, samples, at)
            maximise(tile, samples, n_columns, at)
            if n_columns < p:
                _weigh_samples(tile, samples, at, fits, residuals, first)
                _start_effect(tile, samples, at)
        _measure_scatter(samples, at, fits)
        _measure_effect(tile, samples, at, fits)


@routine
def _load(data: Columns, genes: NDArray, tile: Tile) -> None:
    for i, row in enumerate(data.rows):
        counts, offsets = data.counts[row], data.offsets[i]
        for g in range(TILE):
            tile.counts[i, g] = counts[genes[g]]
        if len(offsets) == 1:
            for g in range(TILE):
                tile.means[i, g] = offsets[0]
        else:
            for g in range(TILE):
                tile.means[i, g] = offsets[genes[g]]
    for c in range(len(tile.coefficients)):
        for g in range(TILE):
            tile.coefficients[c, g] = ZERO


@routine
def _match_block_totals(tile: Tile, samples: Samples, at: Curvature) -> None:
    observed, expected = at.scratch[0], at.scratch[1]
    for block in range(len(at.block_weights)):
        members = range(samples.block_starts[block], samples.block_starts[block + 1])
        for g in range(TILE):
            observed[g], expected[g] = TINY, ZERO
        for i in members:
            for g in range(TILE):
                observed[g] += tile.counts[i, g]
                expected[g] += tile.means[i, g]
        for g in range(TILE):
            observed[g] /= expected[g]
        for i in members:
            for g in range(TILE):
                tile.means[i, g] *= observed[g]


@routine
def _weigh_samples(
    tile: Tile, samples: Samples, at: Curvature, fits: GeneFits, residuals: NDArray, first: int
) -> None:
    """At the fit without the effect, find each sample's say in the score test of the effect.

    Leaving out a sample follows the deletion formulas of weighted least squares. Leaves in
    ``scratch[2:5]`` the score, and the counts and the means that it weighs, without their signs.
    """
    last, free, column = len(samples.columns) - 1, at.scratch[0], at.scratch[1]
    score, observed, expected = at.scratch[2], at.scratch[3], at.scratch[4]
    variance, least, share = fits.null_variance, fits.without_one, fits.null_poisson_share
    for g in range(TILE):
        variance[g] = at.covariance[last, last, g]
    for g in range(TILE):
        score[g] = observed[g] = expected[g] = ZERO
    for g in range(TILE):
        # The prior's part of the information does not depend on the dispersion either.
        least[g], share[g] = ONE, PRIOR_PRECISION * variance[g]
    for c in range(last + 1):
        for g in range(TILE):
            score[g] += at.covariance[last, c, g] / variance[g] * at.gradient[c, g]
    for block in range(len(at.block_weights)):
        for i in range(samples.block_starts[block], samples.block_starts[block + 1]):
            _freedom(at, block, i, free)
            for g in range(TILE):
                column[g] = at.centred[last, i, g]
            for c in range(last):
                for g in range(TILE):
                    column[g] += at.covariance[last, c, g] / variance[g] * at.centred[c, i, g]
            for g in range(TILE):
                observed[g] += abs(column[g]) * (at.scores[i, g] + at.weights[i, g])
                expected[g] += abs(column[g]) * at.weights[i, g]
            for g in range(TILE):
                say = at.weights[i, g] * column[g] * column[g] * variance[g]
                share[g] += say * at.poisson_share[i, g]
                left = score[g] * (free[g] + say) - column[g] * at.scores[i, g]
                kept = left / (score[g] * np.sqrt(free[g] * (free[g] + say)))
                least[g] = kept if kept < least[g] else least[g]
            if residuals.shape[1]:
                for g in range(TILE):
                    spread = at.weights[i, g] * (
                        free[g] + at.weights[i, g] * column[g] ** 2 * variance[g]
                    )
                    residuals[0, i, first + g] = at.scores[i, g] ** 2 / spread
                    residuals[1, i, first + g] = at.poisson_share[i, g]
            for g in range(TILE):
                tile.null_means[i, g] = tile.means[i, g]


@routine
def _start_effect(tile: Tile, samples: Samples, at: Curvature) -> None:
    """Jump to a Mantel-Haenszel ratio, which scoring would take a step per factor of e to reach."""
    last = len(samples.columns) - 1
    score, observed, expected = at.scratch[2], at.scratch[3], at.scratch[4]
    effect = tile.coefficients[last]
    for g in range(TILE):
        above, below = max(observed[g] + score[g], ZERO), max(observed[g] - score[g], ZERO)
        slope = HALF * (expected[g] + HALF) * at.covariance[last, last, g]
        effect[g] = slope * log((above + HALF) / (below + HALF))
    for g in range(TILE):
        effect[g] = min(max(effect[g], -_FURTHEST_START), _FURTHEST_START)
    for i, value in enumerate(samples.columns[last]):
        if value:
            for g in range(TILE):
                tile.means[i, g] *= exp(effect[g] * value)


@routine
def _measure_scatter(samples: Samples, at: Curvature, fits: GeneFits) -> None:
    """Each residual counts by its weight in the fit, so a sample of few cells adds little noise.

    A high count drags its own mean up by more than its expected leverage says, and so hides part
    of its residual. Left uncorrected, that makes false calls in skewed genes.
    """
    expected, total, squares = at.scratch[0], at.scratch[1], at.scratch[2]
    by_weight, by_share = at.scratch[3], at.scratch[4]
    for g in range(TILE):
        total[g] = squares[g] = by_weight[g] = by_share[g] = ZERO
    for block in range(len(at.block_weights)):
        for i in range(samples.block_starts[block], samples.block_starts[block + 1]):
            _freedom(at, block, i, expected)
            dispersion = samples.dispersion[i]
            for g in range(TILE):
                score, free = at.scores[i, g], expected[g]
                left = ONE - (ONE - free) / free * dispersion * score
                squares[g] += score * score / max(left, _LEAST_LEFT)
            for g in range(TILE):
                expected[g] *= at.weights[i, g]
                total[g] += expected[g]
            for g in range(TILE):
                by_weight[g] += expected[g] * at.weights[i, g]
                by_share[g] += expected[g] * at.poisson_share[i, g]
    for g in range(TILE):
        fits.scatter[g] = squares[g] / total[g]
        fits.df[g] = total[g] * total[g] / by_weight[g]
        fits.poisson_share[g] = by_share[g] / total[g]


@routine
def _measure_effect(tile: Tile, samples: Samples, at: Curvature, fits: GeneFits) -> None:
    """The deviance is in ratios: float32 cannot hold the difference of two log likelihoods."""
    last = len(samples.columns) - 1
    for g in range(TILE):
        fits.effect[g], fits.variance[g] = tile.coefficients[last, g], at.covariance[last, last, g]
        fits.deviance[g] = ZERO
    for i, dispersion in enumerate(samples.dispersion):
        shape = ONE / dispersion
        for g in range(TILE):
            new, old = tile.means[i, g], tile.null_means[i, g]
            odds = log_ratio(new * (shape + old), old * (shape + new), shape * (new - old))
            spread = log_ratio(shape + new, shape + old, new - old)
            fits.deviance[g] += TWO * (tile.counts[i, g] * odds - shape * spread)


@routine
def _freedom(at: Curvature, block: int, i: int, free: NDArray) -> None:
    """One less the sample's leverage."""
    for g in range(TILE):
        free[g] = ONE / at.block_weights[block, g]
    for c in range(len(at.centred)):
        for d in range(len(at.centred)):
            for g in range(TILE):
                free[g] += at.covariance[c, d, g] * at.centred[c, i, g] * at.centred[d, i, g]
    for g in range(TILE):
        free[g] = max(ONE - at.weights[i, g] * free[g], _LEAST_FREEDOM)
