"""Put subjects in subgroups that were found without them."""

import numpy as np
from numpy.typing import NDArray

from scsc._sums import means_by

_PRIOR_SUBJECTS = 2.0  # The weight of uncorrelated axes in the covariance within subgroups.
_LEAST_SPREAD = 0.02  # Share of an axis's variance: fitted subjects lie tighter than new ones.


def subgroup_chances(
    known: NDArray,
    labels: NDArray,
    scores: NDArray,
    variance: NDArray,
    tail_dof: float,
    extra: NDArray | float = 0.0,
) -> NDArray:
    """Subjects x subgroups, under Student noise around the ``known`` subjects' centres.

    ``variance`` is each subject's, relative to a known one's. ``extra`` adds to the covariance.
    """
    sizes, n_axes = np.bincount(labels), known.shape[1]
    centres = means_by(labels, known)
    errors, dof = known - centres[labels], max(len(known) - len(sizes), 1)
    scatter = errors.T @ errors
    within = (scatter + _PRIOR_SUBJECTS * np.diag(scatter.diagonal()) / dof) / (
        dof + _PRIOR_SUBJECTS
    )
    within += np.diag(_LEAST_SPREAD * known.var(axis=0) + 1e-12) + extra
    steps = scores[:, None] - centres
    squares = np.vecdot(steps @ np.linalg.inv(within), steps) / variance[:, None]
    logs = np.log(sizes) - (tail_dof + n_axes) / 2 * np.log1p(squares / tail_dof)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def follow_draws(
    draws: NDArray, point: NDArray, chances: NDArray, rng: np.random.Generator
) -> NDArray:
    """Draws x placed subjects: each draws a subgroup, and takes the label of one of its members."""
    uniform = rng.random((len(draws), len(chances), 1))
    subgroup = (uniform > chances.cumsum(axis=1)[:, :-1]).sum(axis=2)
    sizes = np.bincount(point)
    place = (np.cumsum(sizes) - sizes)[subgroup] + rng.integers(sizes[subgroup])
    return np.take_along_axis(draws, np.argsort(point, kind="stable")[place], axis=1)
