"""Subgroups are the sets of components that a gap separates.

A skewed, curved or evenly spread factor is not normal either, so a large cohort buys several
components to tile it. Those adjoin one another, whereas subgroups do not.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._cohort.subjects.scores import Scores

# Axes are fitted to the subjects that they score, so noise alone sets any two groups apart. This
# counts a distance of that size as a gap of 4.5.
_NOISE_WEIGHT = 1 / 20


def join_components(
    draws: NDArray, design: NDArray, views: list[Scores], min_gap: float
) -> NDArray:
    """Turn draws of components into draws of subgroups.

    The two closest groups are joined until all are ``min_gap`` apart in expression or composition.
    A lone subject cannot be told from an outlier, and at the end joins the nearest subgroup.
    """
    labels, which = np.unique(draws, axis=0, return_inverse=True)
    done = np.zeros(len(labels), bool)
    for n_groups in range(labels.max() + 1, 1, -1):
        rows = np.flatnonzero(~done & (labels.max(axis=1) == n_groups - 1))
        if not len(rows):
            continue
        current = labels[rows]
        members = _indicators(current, n_groups)
        gaps = np.sqrt(
            np.max([_squared_gaps(members, n_groups, design, view) for view in views], axis=0)
        )
        lone = members.sum(axis=1).reshape(-1, 1, n_groups) == 1
        gaps = np.where(lone, np.inf, gaps)
        pairs = np.where(lone.mT | np.tri(n_groups, dtype=bool), np.inf, gaps)
        pairs = pairs.reshape(len(rows), -1)
        done[rows] = pairs.min(axis=1) >= min_gap
        kept, joined = np.divmod(pairs.argmin(axis=1, keepdims=True), n_groups)
        fewer = np.where(current == joined, kept, current - (current > joined))
        nearest = np.take_along_axis(gaps.argmin(axis=2), current, axis=1)
        final = np.take_along_axis(np.maximum(np.cumsum(~lone[:, 0], axis=1) - 1, 0), nearest, 1)
        labels[rows] = np.where(done[rows, None], final, fewer)
    return labels[which]


def _indicators(labels: NDArray, n_groups: int) -> sparse.csr_array:
    """(Draws x groups) x subjects: who is in which group."""
    draw, subject = np.indices(labels.shape).reshape(2, -1)
    return sparse.csr_array((np.ones(labels.size), (draw * n_groups + labels.ravel(), subject)))


def _squared_gaps(
    members: sparse.csr_array, n_groups: int, design: NDArray, view: Scores
) -> NDArray:
    """Draws x groups x groups: squared Mahalanobis distances, adjusted for batch blocks."""
    n, n_axes = view.values.shape
    root_weights = np.sqrt(view.precision.min(axis=1, keepdims=True))
    basis = np.linalg.qr(design * root_weights)[0]
    scores = view.values * root_weights
    scores -= basis @ (basis.T @ scores)
    sizes, overlap, totals = (
        (members @ (columns * root_weights)).reshape(-1, n_groups, columns.shape[1])
        for columns in (root_weights, basis, scores)
    )
    # The ridge gives a contrast that the batches hide a vast variance, and so no gap.
    uncertainty = np.linalg.inv((sizes + 1e-6) * np.eye(n_groups) - overlap @ overlap.mT)
    centres = uncertainty @ totals
    dof = max(n - design.shape[1] - n_groups + 1, 1)
    # The last factor offsets the optimism of a covariance estimated from few subjects.
    within = (scores.T @ scores - totals.mT @ centres) / dof * (1 + n_axes / dof)
    variances, directions = np.linalg.eigh(within + np.diag(view.least_variance))
    centres = centres @ directions
    own = np.einsum("dgg->dg", uncertainty)
    chance = _NOISE_WEIGHT * view.noise * (own[:, :, None] + own[:, None] - 2 * uncertainty)
    squared = np.zeros_like(chance)
    for centre, variance in zip(np.moveaxis(centres, 2, 0), np.abs(variances).T, strict=True):
        squared += (centre[:, :, None] - centre[:, None]) ** 2 / (variance[:, None, None] + chance)
    return squared
