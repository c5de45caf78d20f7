"""Accepting and rejecting."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_WALK_SCALES = (0.3, 1.0, 1.0, 1.0, 2.0)


def accepts(log_ratio: NDArray | float, rng: np.random.Generator) -> NDArray:
    """One decision per ratio; NaN is rejected."""
    return -rng.standard_exponential(np.shape(log_ratio)) < log_ratio


def walk_positive(
    value: float, log_density: Callable[[float], float], rng: np.random.Generator
) -> tuple[float, float]:
    """Random-walk steps on the log of a positive number; also returns the share accepted."""
    current, n_accepted = log_density(value), 0
    for scale in _WALK_SCALES:
        step = scale * rng.standard_normal()
        proposed = log_density(value * np.exp(step))
        if accepts(proposed - current + step, rng):
            value, current, n_accepted = value * np.exp(step), proposed, n_accepted + 1
    return value, n_accepted / len(_WALK_SCALES)


def log_normal(value: NDArray, mean: NDArray | float, variance: NDArray | float) -> NDArray:
    return -((value - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
