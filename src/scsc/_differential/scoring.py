"""Fisher scoring for negative binomial regressions, a tile of genes at a time.

A count has the variance ``mean * (1 + dispersion[sample] * mean)``. Each block of samples has an
intercept, which is eliminated in closed form, so that hundreds of paired donors cost no more than
two. The innermost loops run over a tile's genes, and become vector instructions.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._differential.elementary import ONE, TWO, ZERO, exp
from scsc._mcmc.jit import routine

TILE = 128
PRIOR_SD = 3.0
"""Of every coefficient, in natural log. It keeps the change of an on/off gene finite."""
TINY = np.float32(1e-6)
PRIOR_PRECISION = np.float32(PRIOR_SD**-2)
_TOLERANCE = np.float32(0.05)
_MAX_STEPS = 30
_CACHE_LINE = 64


class Samples(NamedTuple):
    """In the order of their blocks."""

    block_starts: NDArray
    columns: NDArray
    """Columns x samples, with the tested column last."""
    spans: NDArray
    """The range of each column."""
    dispersion: NDArray


class Tile(NamedTuple):
    """Samples x genes, or columns x genes."""

    counts: NDArray
    means: NDArray
    null_means: NDArray
    coefficients: NDArray


class Curvature(NamedTuple):
    """The likelihood of one tile, to second order. The last axis of each array is the gene."""

    poisson_share: NDArray
    """Per sample, the mean over the variance."""
    weights: NDArray
    scores: NDArray
    block_weights: NDArray
    block_counts: NDArray
    """Per block, the counts, weighted as ``block_weights`` weights the means."""
    centred: NDArray
    """Columns x samples: the columns less their weighted means in each block."""
    gradient: NDArray
    covariance: NDArray
    scratch: NDArray


def workspace(samples: Samples) -> tuple[Tile, Curvature]:
    (p, n), n_blocks = samples.columns.shape, len(samples.block_starts) - 1
    shapes: list[tuple[int, ...]] = [(n,), (n,), (n,), (p,)]
    shapes += [(n,), (n,), (n,), (n_blocks,), (n_blocks,), (p, n), (p,), (p, p), (p + 5,)]
    sizes = [TILE * math.prod(shape) for shape in shapes]
    room = np.empty(sum(sizes) + _CACHE_LINE, np.float32)
    # Rows start on a cache line, as a vector that straddles two is slow to load.
    start, arrays = -room.ctypes.data % _CACHE_LINE // room.itemsize, []
    for shape, size in zip(shapes, sizes, strict=True):
        arrays.append(room[start : start + size].reshape(*shape, TILE))
        start += size
    return Tile(*arrays[: len(Tile._fields)]), Curvature(*arrays[len(Tile._fields) :])


@routine
def maximise(tile: Tile, samples: Samples, p: int, at: Curvature) -> None:
    """Fit the intercepts and the first ``p`` columns, and leave ``at`` filled for all columns.

    Each gene stops when its own step gains little, so its neighbours have no say in its result.
    """
    moving, promise = at.scratch[0], at.scratch[1]
    for g in range(TILE):
        moving[g] = ONE
    n_moving = np.float32(TILE)
    for step in range(_MAX_STEPS):
        is_done = n_moving == 0 or step == _MAX_STEPS - 1
        _expand(tile, samples, len(samples.columns) if is_done else p, at)
        if is_done:
            break
        _step(tile, samples, p, at)
        n_moving = ZERO
        for g in range(TILE):
            moving[g] = moving[g] if promise[g] > _TOLERANCE else ZERO
            n_moving += moving[g]


@routine
def _expand(tile: Tile, samples: Samples, p: int, at: Curvature) -> None:
    """Fill ``at`` for the first ``p`` columns, at the current means."""
    counts, means = tile.counts, tile.means
    for c in range(p):
        for g in range(TILE):
            at.gradient[c, g] = -PRIOR_PRECISION * tile.coefficients[c, g]
        for d in range(c + 1):
            for g in range(TILE):
                at.covariance[c, d, g] = PRIOR_PRECISION if c == d else ZERO
    for block in range(len(at.block_weights)):
        members = range(samples.block_starts[block], samples.block_starts[block + 1])
        for g in range(TILE):
            at.block_weights[block, g] = at.block_counts[block, g] = TINY
        for i in members:
            dispersion = samples.dispersion[i]
            for g in range(TILE):
                at.poisson_share[i, g] = ONE / (ONE + dispersion * means[i, g])
            for g in range(TILE):
                at.weights[i, g] = weight = means[i, g] * at.poisson_share[i, g]
                at.block_weights[block, g] += weight
            for g in range(TILE):
                count = counts[i, g] * at.poisson_share[i, g]
                at.scores[i, g] = count - at.weights[i, g]
                at.block_counts[block, g] += count
        for c in range(p):
            _add_column(samples.columns[c], c, block, members, at)
    _invert(at.covariance, p, at.scratch[2])


@routine
def _add_column(column: NDArray, c: int, block: int, members: range, at: Curvature) -> None:
    """Centre a column in a block, and add that block to its gradient and information."""
    centre = at.scratch[2]
    for g in range(TILE):
        centre[g] = ZERO
    for i in members:
        value = column[i]
        for g in range(TILE):
            centre[g] += value * at.weights[i, g]
    for g in range(TILE):
        centre[g] /= at.block_weights[block, g]
    for i in members:
        value = column[i]
        for g in range(TILE):
            at.centred[c, i, g] = centred = value - centre[g]
            at.gradient[c, g] += centred * at.scores[i, g]
        for d in range(c + 1):
            for g in range(TILE):
                at.covariance[c, d, g] += (
                    at.weights[i, g] * at.centred[c, i, g] * at.centred[d, i, g]
                )


@routine
def _invert(matrix: NDArray, p: int, factor: NDArray) -> None:
    """Gauss-Jordan in place, of symmetric matrices given by their lower halves."""
    for c in range(p):
        for d in range(c):
            for g in range(TILE):
                matrix[d, c, g] = matrix[c, d, g]
    for c in range(p):
        for g in range(TILE):
            factor[g], matrix[c, c, g] = ONE / max(matrix[c, c, g], PRIOR_PRECISION), ONE
        for e in range(p):
            for g in range(TILE):
                matrix[c, e, g] *= factor[g]
        for d in range(p):
            if d != c:
                for g in range(TILE):
                    factor[g], matrix[d, c, g] = matrix[d, c, g], ZERO
                for e in range(p):
                    for g in range(TILE):
                        matrix[d, e, g] -= factor[g] * matrix[c, e, g]


@routine
def _step(tile: Tile, samples: Samples, p: int, at: Curvature) -> None:
    """Move the genes that are marked in ``scratch[0]``, and leave the gains in ``scratch[1]``."""
    moving, promise, reach, change = at.scratch[0], at.scratch[1], at.scratch[2], at.scratch[3]
    step, means = at.scratch[4:], tile.means
    for g in range(TILE):
        promise[g] = reach[g] = ZERO
    for c in range(p):
        for g in range(TILE):
            step[c, g] = ZERO
        for d in range(p):
            for g in range(TILE):
                step[c, g] += at.covariance[c, d, g] * at.gradient[d, g]
        for g in range(TILE):
            promise[g] += step[c, g] * at.gradient[c, g]
            reach[g] += abs(step[c, g]) * samples.spans[c]
    for c in range(p):
        for g in range(TILE):
            # A full step overshoots when a mean is far below its count.
            step[c, g] *= moving[g] * TWO / max(reach[g], TWO)
            tile.coefficients[c, g] += step[c, g]
    factor = reach
    for block in range(len(at.block_weights)):
        for g in range(TILE):
            count, weight = at.block_counts[block, g], at.block_weights[block, g]
            factor[g] = count / weight if moving[g] else ONE
            promise[g] += (count - weight) * (count / weight - ONE)
        for i in range(samples.block_starts[block], samples.block_starts[block + 1]):
            if not p:
                for g in range(TILE):
                    means[i, g] = max(means[i, g] * factor[g], TINY * TINY)
                continue
            for g in range(TILE):
                change[g] = ZERO
            for c in range(p):
                for g in range(TILE):
                    change[g] += at.centred[c, i, g] * step[c, g]
            for g in range(TILE):
                means[i, g] = max(means[i, g] * factor[g] * exp(change[g]), TINY * TINY)
