"""The data, prior and state of the mixture of subjects, and the evidence for a partition."""

from math import lgamma
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.regression import Regression, log_bayes_factor, summarise, weigh
from scsc._cohort.subjects.scores import Scores
from scsc._mcmc.jit import inline, kernel

_RESOLUTION = 0.25  # Share of an axis's least variance below which ties are mere rounding.


class Axes(NamedTuple):
    """The data. Each axis is regressed on the batch blocks and on earlier axes of its kind."""

    columns: NDArray  # axes x subjects x columns: the regressors, the axis itself, padding
    n_regressors: NDArray  # per axis
    precision: NDArray  # axes x subjects
    floor: NDArray  # per axis: the sum of squares in the prior of its variance
    rank: NDArray  # per axis: its place among the axes of its kind, from 0


class Prior(NamedTuple):
    """Hyperparameters in the form that the kernels take."""

    concentration: float  # of the Chinese restaurant process
    max_components: int
    tail_dof: float  # of the Student noise
    variance_dof: float  # of the inverse gamma prior of each axis's variance
    spreads: NDArray  # equally likely variances of the means, relative to the noise
    odds: NDArray  # per axis: that components differ on it. They do on at least one axis.


class State(NamedTuple):
    """What a chain updates in place."""

    labels: NDArray  # per subject: components 0, 1, ... without gaps
    weights: NDArray  # axes x subjects: precisions that make the noise Student
    roots: NDArray  # axes x columns x columns: ``Regression.root`` for these weights
    spread: NDArray  # per axis
    scale: NDArray  # per axis: of the noise
    means: NDArray  # axes x components
    adjusted: NDArray  # axes x subjects: scores less the part that the regressors explain


def stack_axes(design: NDArray, views: list[Scores]) -> Axes:
    """Lay out the regressions of all axes."""
    n, n_fixed = design.shape
    rank = np.concatenate([np.arange(view.values.shape[1]) for view in views])
    columns = np.zeros((len(rank), n, n_fixed + rank.max() + 1))
    owners = [view for view in views for _ in view.values.T]
    for table, view, place in zip(columns, owners, rank, strict=True):
        table[:, : n_fixed + place + 1] = np.hstack([design, view.values[:, : place + 1]])
    precision = np.ascontiguousarray(np.vstack([view.precision.T for view in views]))
    least_variance = np.concatenate([view.least_variance for view in views])
    floor = _RESOLUTION * least_variance * (n - n_fixed - rank)
    return Axes(columns, n_fixed + rank, precision, floor, rank)


def new_state(axes: Axes, prior: Prior, labels: NDArray, weights: NDArray) -> State:
    """A state whose other parameters are yet to be drawn."""
    n_axes, _, width = axes.columns.shape
    roots = np.zeros((n_axes, width, width))
    for axis, last in enumerate(axes.n_regressors):
        weigh(axes.columns[axis], weights[axis], roots[axis], last + 1)
    means = np.zeros((n_axes, prior.max_components))
    spread, scale = np.ones(n_axes), np.ones(n_axes)
    return State(labels, weights, roots, spread, scale, means, np.zeros_like(weights))


@inline
def regression(axes: Axes, prior: Prior, state: State, axis: int) -> Regression:
    last = axes.n_regressors[axis]
    dof = len(state.labels) - last + prior.variance_dof
    return Regression(
        axes.columns[axis], state.weights[axis], state.roots[axis], last, axes.floor[axis], dof
    )


@inline
def log_add(a: float, b: float) -> float:
    return max(a, b) + np.log1p(np.exp(-abs(a - b)))


@kernel
def component_sizes(labels: NDArray, capacity: int) -> tuple[NDArray, int]:
    """Subjects per component, and the number of components."""
    sizes, count = np.zeros(capacity, np.int64), 0
    for label in labels:
        sizes[label] += 1
        count = max(count, label + 1)
    return sizes, count


@kernel
def evidence(axes: Axes, prior: Prior, state: State, labels: NDArray) -> tuple[float, NDArray]:
    """Log posterior of a partition given the weights, up to a constant.

    Also axes x spreads: the log posterior odds of each spread against zero, then their total.
    """
    sizes, n_components = component_sizes(labels, prior.max_components)
    n_spreads = len(prior.spreads)
    log_odds = np.empty((len(prior.odds), n_spreads + 1))
    root = np.empty((n_components + 1, n_components + 1))
    some = -np.inf  # Odds that components differ on some axis so far, against on none.
    for index in range(len(prior.odds)):
        axis = regression(axes, prior, state, index)
        products = summarise(axis, labels, n_components)[0]
        total, log_prior = -np.inf, np.log(prior.odds[index] / n_spreads)
        for level in range(n_spreads):
            factor = log_bayes_factor(products, prior.spreads[level], axis.dof, root)
            log_odds[index, level] = log_prior + factor
            total = log_add(total, log_prior + factor)
        log_odds[index, n_spreads] = total
        some = log_add(some + log_add(0.0, total), total)
    for label in range(n_components):
        some += np.log(prior.concentration) + lgamma(sizes[label])
    return some, log_odds
