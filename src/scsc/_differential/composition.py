"""Proportions of cell types, with subjects as the replicates. Tables are subjects x types."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from scsc._sums import sum_by


class Interval(NamedTuple):
    estimate: NDArray
    lower: NDArray
    upper: NDArray


def by_donor(cells: NDArray, donor: NDArray | None, members: NDArray) -> NDArray:
    """The rows of some subjects, with those of one donor added up."""
    cells = cells[members].astype(float)
    if donor is None or not len(cells):
        return cells
    return sum_by(np.unique(donor[members], return_inverse=True)[1], cells)


def group_proportions(cells: NDArray, level: float) -> Interval:
    """The mean proportions in the population that these subjects come from.

    Following Korn and Graubard, the cells count as the smaller number of independent cells that
    would give the variance seen between subjects. One subject says nothing about that variance,
    and gets its own interval.
    """
    totals = cells.sum(axis=1)
    proportions = cells / totals[:, None]
    if len(cells) == 1:
        return _jeffreys(proportions[0], totals, level)
    worth = totals / (1 + (totals - 1) * _correlation_within_subjects(cells))
    weights = worth / worth.sum()
    mean = weights @ proportions
    variance = (weights**2 / (1 - weights)) @ (proportions - mean) ** 2
    independent_cells = np.full(len(mean), worth.sum())
    np.divide(mean * (1 - mean), variance, out=independent_cells, where=variance > 1e-20)
    tail = (1 + level) / 2
    independent_cells *= (special.ndtri(tail) / special.stdtrit(len(cells) - 1, tail)) ** 2
    return _jeffreys(mean, np.minimum(independent_cells, totals.sum()), level)


def difference(group: Interval, reference: Interval) -> Interval:
    """Newcombe's interval for the difference of two independent proportions."""
    change = group.estimate - reference.estimate
    return Interval(
        change,
        change - np.hypot(group.estimate - group.lower, reference.upper - reference.estimate),
        change + np.hypot(group.upper - group.estimate, reference.estimate - reference.lower),
    )


def _correlation_within_subjects(cells: NDArray) -> float:
    """The Dirichlet-multinomial's moment estimate: near 0 weights cells alike, near 1 subjects."""
    totals = cells.sum(axis=1)
    pooled = cells.sum(axis=0) / totals.sum()
    squares = totals @ np.square(cells / totals[:, None] - pooled).sum(axis=1)
    excess = squares / max(pooled @ (1 - pooled), 1e-12) - (len(cells) - 1)
    return np.clip(excess / max((totals - 1) @ (1 - totals / totals.sum()), 1), 0, 1)


def _jeffreys(proportion: NDArray, n: NDArray, level: float) -> Interval:
    proportion = np.clip(proportion, 0, 1)
    shapes = n * proportion + 0.5, n * (1 - proportion) + 0.5
    lower, upper = (special.betaincinv(*shapes, (1 + side * level) / 2) for side in (-1, 1))
    return Interval(proportion, np.minimum(lower, proportion), np.maximum(upper, proportion))
