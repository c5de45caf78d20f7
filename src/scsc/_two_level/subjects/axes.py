"""Reduce the subjects to their scores on the main axes of expression and of composition."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.subjects.deviations import deviations
from scsc._two_level.subjects.sums import SubjectSums, block_design

_EXPRESSION_AXES = 10
_COMPOSITION_AXES = 2
_SUBJECTS_PER_AXIS = 3
_RESOLUTION = 0.25  # Share of the counting variance below which ties are mere rounding.
POWER = [0.5]


class Scores(NamedTuple):
    """Where the subjects lie on some axes, by falling variance."""

    values: NDArray  # subjects x axes
    error: NDArray  # subjects x axes: variance of the measurement, on any scale
    counting_variance: NDArray  # per axis, for a typical subject


class Axes(NamedTuple):
    """The data of the mixture. Each axis is regressed on the batch blocks and on earlier axes."""

    columns: NDArray  # axes x subjects x columns: the regressors, the axis itself, padding
    n_regressors: NDArray  # per axis
    precision: NDArray  # axes x subjects: at most 1, and less for poorly measured subjects
    floor: NDArray  # per axis: the prior's sum of squares
    rank: NDArray  # per axis: its place among the axes of its kind, from 0


def find_axes(sums: SubjectSums, blocks: list[NDArray]) -> Axes:
    """The axes of expression, then those of composition; none if blocks explain every subject."""
    design = block_design(blocks)
    limit = -((design.shape[1] - len(design)) // _SUBJECTS_PER_AXIS)
    views = [
        _expression_scores(sums, blocks, min(limit, _EXPRESSION_AXES)),
        _composition_scores(sums, design, min(limit, _COMPOSITION_AXES)),
    ]
    return stack_axes(design, views)


def stack_axes(design: NDArray, views: list[Scores]) -> Axes:
    """Lay out the regressions of all axes."""
    n, n_fixed = design.shape
    rank = np.concatenate([np.arange(view.values.shape[1]) for view in views])
    columns = np.zeros((len(rank), n, n_fixed + rank.max(initial=0) + 1))
    owners = [view for view in views for _ in view.values.T]
    for table, view, place in zip(columns, owners, rank, strict=True):
        table[:, : n_fixed + place + 1] = np.hstack([design, view.values[:, : place + 1]])
    error = np.hstack([view.error for view in views])
    # More cells do not shrink the biological part of the noise, so precision is capped.
    precision = np.minimum(np.median(error, axis=0) / error, 1).T.copy()
    counting_variance = np.concatenate([view.counting_variance for view in views])
    floor = _RESOLUTION * counting_variance * (n - n_fixed - rank)
    return Axes(columns, n_fixed + rank, precision, floor, rank)


def _expression_scores(sums: SubjectSums, blocks: list[NDArray], n_axes: int) -> Scores:
    """Principal axes of the deviations; each subject is scored on what it has measured."""
    n = sums.n_subjects
    gram, parts = np.zeros((n, n)), []
    for subjects, values, precision, subject_variance in deviations(sums, blocks):
        typical = precision.mean(axis=0)
        # Genes count by the share of their variance that is not counting noise.
        reliability = np.minimum(subject_variance * typical, 1)
        root_weight = np.sqrt(precision / typical)
        scaled = values * np.sqrt(precision) * reliability ** POWER[0]
        gram[np.ix_(subjects, subjects)] += scaled @ scaled.T
        counting = reliability ** (2 * POWER[0]) * np.maximum(1 - reliability, 0.01)
        parts.append((subjects, scaled, root_weight, counting))
    directions = _leading(gram, n_axes)
    n_axes = directions.shape[1]
    projection, information = np.zeros((n, n_axes)), np.zeros((n, n_axes**2))
    counting_variance = np.zeros(n_axes)
    for subjects, scaled, root_weight, counting in parts:
        loadings = scaled.T @ directions[subjects].astype(np.float32)
        products = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), n_axes**2)
        projection[subjects] += (scaled * root_weight) @ loadings
        information[subjects] += root_weight**2 @ products
        counting_variance += counting @ loadings**2
    error = np.linalg.inv(information.reshape(n, n_axes, n_axes) + 1e-4 * np.eye(n_axes))
    values = np.einsum("jab,jb->ja", error, projection)
    return Scores(values, np.einsum("jaa->ja", error), counting_variance)


def _composition_scores(sums: SubjectSums, design: NDArray, n_axes: int) -> Scores:
    """Principal axes of the square roots of the proportions, on which rare types weigh little."""
    cells = np.zeros((sums.n_subjects, sums.cell_type.max() + 1))
    np.add.at(cells, (sums.subject, sums.cell_type), sums.n_cells)
    n_cells = cells.sum(axis=1, keepdims=True)
    roots, error = np.sqrt(cells / n_cells), 1 / (4 * n_cells)
    weight = np.sqrt(np.minimum(np.median(error) / error, 1))
    roots -= design @ np.linalg.lstsq(design * weight, roots * weight)[0]
    scaled = roots * weight
    n_axes = min(n_axes, np.count_nonzero(cells.sum(axis=0)) - 1)
    values = roots @ scaled.T @ _leading(scaled @ scaled.T, n_axes)
    n_axes = values.shape[1]
    return Scores(values, np.tile(error, n_axes), np.full(n_axes, np.median(error)))


def _leading(gram: NDArray, n_axes: int) -> NDArray:
    """Subjects x axes: the mixtures of subjects that give unit loadings on the leading axes."""
    variances, vectors = np.linalg.eigh(gram)
    order = np.arange(len(gram))[::-1][:n_axes]
    order = order[variances[order] > 1e-5 * variances[-1] + 1e-9]
    return vectors[:, order] / np.sqrt(variances[order])
