"""Halving a set of points."""

import numpy as np
from numpy.typing import NDArray


def two_means(points: NDArray, seeds: NDArray, n_steps: int = 4) -> tuple[NDArray, NDArray]:
    """Lloyd's steps from the two rows ``seeds``, which stay on their sides.

    Returns which points go with the second seed, and the two centres.
    """
    centres, total = points[seeds].astype(float), points.sum(axis=0, dtype=float)
    for _ in range(n_steps):
        line = centres[1] - centres[0]
        second = points @ line.astype(points.dtype) > centres.mean(axis=0) @ line
        second[seeds] = False, True
        n_second, of_second = np.count_nonzero(second), second.astype(points.dtype) @ points
        centres = np.array([(total - of_second) / (len(points) - n_second), of_second / n_second])
    return second, centres
