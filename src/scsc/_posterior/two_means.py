"""Cut a set of points in two. A start makes hundreds of small cuts, hence the kernels."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import lean_kernel

_STEPS = 4


def two_means(points: NDArray, seeds: NDArray) -> tuple[NDArray, NDArray]:
    """Lloyd's steps from the two rows ``seeds``, which stay on their sides.

    Returns which points go with the second seed, and the two centres.
    """
    second, centres = np.empty(len(points), bool), points[seeds]
    line = np.empty(points.shape[1], points.dtype)
    _lloyd(np.ascontiguousarray(points), seeds[0], seeds[1], centres, line, second)
    return second, centres.astype(float)


def cut_from_far_seeds(centred: NDArray, rng: np.random.Generator) -> NDArray:
    """Which points form the second half. The seeds lie far out, where a rare type would."""
    reach = np.vecdot(centred, centred) + 1e-12
    seeds = (rng.standard_exponential(len(centred)) / reach).argpartition(1)[:2]
    return two_means(centred, seeds)[0]


@lean_kernel
def _lloyd(
    points: NDArray, one: int, other: int, centres: NDArray, line: NDArray, second: NDArray
) -> None:
    axes = range(len(line))
    for _ in range(_STEPS):
        middle, n_second = 0.0, 0
        for axis in axes:
            line[axis] = centres[1, axis] - centres[0, axis]
            middle += line[axis] * (centres[0, axis] + centres[1, axis]) / 2
            centres[0, axis] = centres[1, axis] = 0
        for row in range(len(points)):
            point, along = points[row], line.dtype.type(0)
            for axis in axes:
                along += point[axis] * line[axis]
            second[row] = row == other or (along > middle and row != one)
            n_second += second[row]
            total = centres[int(second[row])]
            for axis in axes:
                total[axis] += point[axis]
        for axis in axes:
            centres[0, axis] /= len(points) - n_second
            centres[1, axis] /= n_second
