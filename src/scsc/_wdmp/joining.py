"""Join components greedily: to undo needless splits, and to find the clusters to report."""

import math

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.atoms import factorise
from scsc._wdmp.split_merge import split_evidence
from scsc._wdmp.state import Mixture, Model

# The halves of a flat stretch lie sqrt(12) standard deviations apart. Counting the scatter between
# a set's components three times brings that to 2, so that a continuum is not cut at random.
_STRETCH = 3.0


def default_separation(n_dims: int) -> float:
    """The distance, in standard deviations, from which two clusters are reported apart.

    In one dimension, two equal Gaussians closer than 2 have a single mode. With more directions
    to choose from, the pieces of one skewed cloud lie further apart.
    """
    return 2 + 0.36 * math.log(n_dims)


def join_overlapping(model: Model, mixture: Mixture, separation: float) -> NDArray:
    """Per component, its reported cluster (named after one of its members).

    The posterior covers a cluster that is not Gaussian with several components, and duplicates
    atoms to make the groups' weights more alike.
    """
    moments, sizes = _statistics(mixture)
    replicates = moments[:, 0, 0].sum() / sizes.sum()  # A unit's mean is this much more precise.
    return _join(model, moments, sizes, False, separation**2 / replicates)


def join_needless(model: Model, mixture: Mixture) -> NDArray:
    """Per component, its component after all merges that make the partition more probable."""
    return _join(model, *_statistics(mixture), True, 0.0)


def _statistics(mixture: Mixture) -> tuple[NDArray, NDArray]:
    size = mixture.size[0]
    return mixture.moments[:size].copy(), mixture.counts[:size].sum(axis=1)


@kernel
def _join(
    model: Model, moments: NDArray, sizes: NDArray, by_evidence: bool, limit: float
) -> NDArray:
    """Pool the two closest sets until none are closer than ``limit``. Overwrites the statistics.

    A set is compared as a whole, so a thin bridge does not chain two large clusters together.
    """
    n = len(sizes)
    joined, distances = np.empty(n, np.uint8), np.empty((n, n))
    for m in range(n):
        joined[m] = m
    changed = -1
    while True:
        keeper, leaver, nearest = -1, -1, limit
        for b in range(n):
            for a in range(b):
                if sizes[a] == 0 or sizes[b] == 0:
                    continue
                if changed in (-1, a, b):
                    if by_evidence:
                        distances[a, b] = split_evidence(model, moments[a], moments[b])
                        distances[a, b] += _log_beta(sizes[a] + 1, sizes[b] + 1)
                    else:
                        distances[a, b] = _squared_separation(model, moments[a], moments[b])
                if distances[a, b] < nearest:
                    keeper, leaver, nearest = a, b, distances[a, b]
        if keeper < 0:
            return joined
        _pool(moments[keeper], moments[leaver], 1.0 if by_evidence else _STRETCH)
        sizes[keeper], sizes[leaver], changed = sizes[keeper] + sizes[leaver], 0, keeper
        for m in range(n):
            if joined[m] == leaver:
                joined[m] = keeper


@inline
def _pool(keeper: NDArray, leaver: NDArray, stretch: float) -> None:
    """Add up two sets' moments, counting the scatter between their means ``stretch`` times."""
    n, m = keeper[0, 0], leaver[0, 0]
    extra = (stretch - 1) / (n * m * (n + m))
    for p in range(len(keeper) - 1, -1, -1):  # Downwards: a total is read before it grows.
        for q in range(p, -1, -1):
            gap = (m * keeper[p, 0] - n * leaver[p, 0]) * (m * keeper[q, 0] - n * leaver[q, 0])
            keeper[p, q] += leaver[p, q] + extra * gap


@inline
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@inline
def _squared_separation(model: Model, first: NDArray, second: NDArray) -> float:
    """Mahalanobis distance of two posterior means under their average covariance, squared."""
    n_dims, base = len(first) - 1, model.base_moments
    # With the difference as a last row, the Cholesky factor's last row is the whitened difference.
    halves, factor = np.zeros((2, n_dims + 1, n_dims + 1)), np.empty(first.shape)
    for side, moments in enumerate((first, second)):
        weight, mean = base[0, 0] + moments[0, 0], halves[side, n_dims]
        share = 0.5 / (model.base_dof + moments[0, 0] - (n_dims - 1))
        for p in range(n_dims):
            mean[p] = (base[p + 1, 0] + moments[p + 1, 0]) / weight
            for q in range(p + 1):
                squares = base[p + 1, q + 1] + moments[p + 1, q + 1]
                halves[side, p, q] = share * (squares - weight * mean[p] * mean[q])
    for p in range(n_dims):
        halves[1, n_dims, p] *= -1
    factorise(halves[0], halves[1], factor)
    total = 0.0
    for p in range(n_dims):
        total += factor[n_dims, p] ** 2
    return total
