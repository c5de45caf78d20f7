"""Proposing, accepting and rejecting."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_WALK_SCALES = (0.3, 1.0, 1.0, 1.0, 2.0)
_STUDENT_DOF = 8
# Most proposals lean to the far side of the mean, which makes up for the rejections. The rest stay
# near the current value, in case the Student law is off.
_FAR_CORRELATION, _LOCAL_CORRELATION, _LOCAL_SHARE = -0.3, 0.8, 0.1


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


def propose_near_student(
    value: NDArray, mean: NDArray, covariance: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """An autoregressive step that is reversible for a Student law, for a vector or rows of them.

    Also returns the log ratio of the backward to the forward proposal.
    """
    root, shape = np.linalg.cholesky(covariance), (*value.shape[:-1], 1)
    standard = np.linalg.solve(root, (value - mean)[..., None])[..., 0]
    dof, before = _STUDENT_DOF + value.shape[-1], _STUDENT_DOF + np.square(standard).sum(axis=-1)
    # Given its latent scale, the law is normal.
    scale = before[..., None] / rng.chisquare(dof, shape)
    correlation = np.where(rng.random(shape) < _LOCAL_SHARE, _LOCAL_CORRELATION, _FAR_CORRELATION)
    noise = np.sqrt((1 - correlation**2) * scale) * rng.standard_normal(value.shape)
    standard = correlation * standard + noise
    after = _STUDENT_DOF + np.square(standard).sum(axis=-1)
    return mean + (root @ standard[..., None])[..., 0], dof / 2 * np.log(after / before)


def log_normal(value: NDArray, mean: NDArray | float, variance: NDArray | float) -> NDArray:
    return -((value - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
