"""Proposals from a Student law that is near the posterior."""

import numpy as np
from numpy.typing import NDArray

# Most proposals lean to the far side of the mean, which makes up for the rejections. The rest stay
# near the current value, in case the Student law is off.
_FAR_CORRELATION, _LOCAL_CORRELATION, _LOCAL_SHARE = -0.2, 0.8, 0.08


def propose_near_student(
    value: NDArray,
    mean: NDArray,
    scale_matrix: NDArray,
    dof: NDArray | float,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """An autoregressive step that is reversible for the law, for a vector or for rows of them.

    Also returns the log ratio of the backward to the forward proposal.
    """
    root, rows = np.linalg.cholesky(scale_matrix), value.shape[:-1]
    standard = np.linalg.solve(root, (value - mean)[..., None])[..., 0]
    power, before = dof + value.shape[-1], dof + np.square(standard).sum(axis=-1)
    # Given its latent variance, the law is normal.
    variance = before / rng.chisquare(power, rows)
    correlation = np.where(rng.random(rows) < _LOCAL_SHARE, _LOCAL_CORRELATION, _FAR_CORRELATION)
    spread = np.sqrt((1 - correlation**2) * variance)
    standard = rng.normal(correlation[..., None] * standard, spread[..., None])
    after = dof + np.square(standard).sum(axis=-1)
    return mean + (root @ standard[..., None])[..., 0], power / 2 * np.log(after / before)
