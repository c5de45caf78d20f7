"""Accepting and rejecting."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray


def accepts(log_ratio: NDArray | float, rng: np.random.Generator) -> NDArray:
    """One decision per ratio; NaN is rejected."""
    return -rng.standard_exponential(np.shape(log_ratio)) < log_ratio


def walk_positive(
    value: float, log_density: Callable[[float], float], rng: np.random.Generator
) -> float:
    """A few random-walk steps on the log of a positive number, at widening scales."""
    current = log_density(value)
    for scale in (0.05, 0.3, 1.5):
        step = scale * rng.standard_normal()
        proposed = log_density(value * np.exp(step))
        if accepts(proposed - current + step, rng):
            value, current = value * np.exp(step), proposed
    return value


def log_normal(value: NDArray, mean: NDArray | float, variance: NDArray | float) -> NDArray:
    return -((value - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
