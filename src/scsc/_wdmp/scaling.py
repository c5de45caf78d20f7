"""Centres and scales that a few wild values do not set."""

import numpy as np
from numpy.typing import NDArray

_FENCE = 5.0  # Times the distance from the median that holds 90%: 8.2 deviations of a Gaussian.
LARGEST_SCORE = 1e5  # Beside the square of a larger one, the other items' moments round away.


def standardise(columns: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Z-scores, with centres and scales that leave out wild values. A constant becomes zero."""
    tame = ~_beyond_fence(columns)
    median = np.median(columns, axis=0)
    centre = median + (columns - median).mean(axis=0, where=tame)
    scale = (columns - median).std(axis=0, where=tame)
    scale[scale == 0] = 1.0
    with np.errstate(over="ignore"):
        return np.clip((columns - centre) / scale, -LARGEST_SCORE, LARGEST_SCORE), centre, scale


def is_wild(values: NDArray) -> NDArray:
    """Per row, whether it is far from the rest in some column; no row, if half of them are."""
    wild = _beyond_fence(values).any(axis=1)
    return wild & (wild.mean() < 0.5)


def _beyond_fence(columns: NDArray) -> NDArray:
    distances = np.abs(columns - np.median(columns, axis=0))
    fence = _FENCE * np.quantile(distances, 0.9, axis=0, method="higher")
    return (distances > fence) & (fence > 0)
