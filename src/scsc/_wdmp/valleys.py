"""How deep the density falls between two sets of components.

Pooled moments would make a large set of several types look wide, and so close to everything. Here
each component keeps its own place and width on the line between the sets' means. The depth of the
valley is stated as the separation at which two equal Gaussians have as deep a one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.separation import variance_along

_N_STEPS = 16
_TWO_MODES = 4.0  # The squared separation from which two equal Gaussians have a valley.
_FLOOR = 1e-200


def _depths_of_equal_gaussians(separations: NDArray) -> NDArray:
    place = np.linspace(0, 0.5, 200)[:, None]
    density = np.exp(-np.square(separations * np.array([place, 1 - place])) / 2).sum(axis=0)
    return np.log(density.max(axis=0) / density[-1])


_SEPARATIONS = 2 + np.linspace(0, 7, 200) ** 2
_DEPTHS = _depths_of_equal_gaussians(_SEPARATIONS)


def squared_valley_separations(
    moments: NDArray, prior_size: float, member_of: NDArray, one: int, others: NDArray
) -> NDArray:
    """Of one set from each of the others. ``member_of`` gives each component's set."""
    depths, squares = _valleys(moments, prior_size, member_of, one, others)
    without_valley = np.minimum(squares, _TWO_MODES - 1 / (1 + squares))  # The nearest join first.
    return np.where(depths > 0, np.interp(depths, _DEPTHS, _SEPARATIONS) ** 2, without_valley)


@kernel
def _valleys(
    moments: NDArray, prior_size: float, member_of: NDArray, one: int, others: NDArray
) -> tuple[NDArray, NDArray]:
    """Per other set, the valley's log depth, and the squared gap over the components' variance."""
    depths, squares = np.empty(len(others)), np.empty(len(others))
    start, density = _mean(moments, member_of, one), np.empty(_N_STEPS + 1)
    for index, other in enumerate(others):
        line, squared_gap = _mean(moments, member_of, other), _FLOOR
        for p in range(len(line)):
            line[p] -= start[p]
            squared_gap += line[p] ** 2
        for step in range(len(density)):
            density[step] = _FLOOR
        n_items = scatter = 0.0
        for m in range(len(moments)):
            if member_of[m] == one or member_of[m] == other:
                size, place = moments[m, 0, 0], 0.0
                for p in range(len(line)):
                    place += (moments[m, p, 0] / size - start[p]) * line[p] / squared_gap
                variance = variance_along(moments[m], line, squared_gap, prior_size) / squared_gap
                n_items, scatter = n_items + size, scatter + size * variance
                for step in range(len(density)):
                    exponent = -((step / _N_STEPS - place) ** 2) / (2 * variance)
                    density[step] += size * math.exp(exponent) / math.sqrt(variance)
        depths[index], squares[index] = _log_depth(density), n_items / scatter
    return depths, squares


@inline
def _mean(moments: NDArray, member_of: NDArray, chosen: int) -> NDArray:
    """Of (1, y), over the items of a set."""
    total = np.zeros(moments.shape[1])
    for m in range(len(moments)):
        if member_of[m] == chosen:
            for p in range(len(total)):
                total[p] += moments[m, p, 0]
    for p in range(len(total) - 1, -1, -1):
        total[p] /= total[0]
    return total


@inline
def _log_depth(density: NDArray) -> float:
    """The largest fall below the lower of the peaks on either side."""
    depth, left = 1.0, 0.0
    for step in range(len(density)):
        left, right = max(left, density[step]), 0.0
        for later in range(step, len(density)):
            right = max(right, density[later])
        if min(left, right) > depth * density[step]:
            depth = min(left, right) / density[step]
    return math.log(depth)
