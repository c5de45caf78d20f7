"""How far apart two sets of items lie, along the line that best tells them apart.

The sets come as whitened moments, so that the line between two means is Fisher's discriminant.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel

_TAIL_VARIANCE = 4.0
_EVEN_RATIO = 4.0


class JoiningRule(NamedTuple):
    """What measures the squared separation of two sets, and joins them."""

    limit: float
    """Sets that are closer are joined."""
    prior_size: float
    """How many items' worth of the prior's variance, 1, a set's variance includes."""
    handicap: float
    """What sets of very unequal size lose, times the log of their excess ratio."""
    stretch: float
    """How many times the scatter between two sets counts once they are joined."""


@kernel
def squared_separations(rule: JoiningRule, moments: NDArray, one: int, others: NDArray) -> NDArray:
    """Of one set from each of the others."""
    out = np.empty(len(others))
    for index, other in enumerate(others):
        out[index] = _compare(rule, moments[one], moments[other])[2]
    return out


@kernel
def find_tails(rule: JoiningRule, moments: NDArray) -> NDArray:
    """Per set, whether it is outweighed by sets that are within the limit and half as wide."""
    covered = np.zeros(len(moments))
    for one in range(len(moments)):
        for other in range(one):
            first, second, separation = _compare(rule, moments[one], moments[other])
            if separation < rule.limit:
                covered[one] += moments[other, 0, 0] * (first > _TAIL_VARIANCE * second)
                covered[other] += moments[one, 0, 0] * (second > _TAIL_VARIANCE * first)
    tails = np.empty(len(moments), np.bool_)
    for one in range(len(moments)):
        tails[one] = covered[one] > moments[one, 0, 0]
    return tails


@kernel
def pool_stretched(rule: JoiningRule, moments: NDArray, kept: int, gone: int) -> None:
    """Add one set to another. A light set that is much wider leaves the other's shape as it is."""
    keeper, leaver = moments[kept], moments[gone]
    n, m = keeper[0, 0], leaver[0, 0]
    first, second, _ = _compare(rule, keeper, leaver)
    with_keeper = not (_EVEN_RATIO * n < m and first > _TAIL_VARIANCE * second)
    with_leaver = not (_EVEN_RATIO * m < n and second > _TAIL_VARIANCE * first)
    extra = with_keeper * with_leaver * (rule.stretch - 1) / (n * m * (n + m))
    for p in range(len(keeper) - 1, -1, -1):  # Downwards: a total is read before it grows.
        for q in range(p, -1, -1):
            gap = (m * keeper[p, 0] - n * leaver[p, 0]) * (m * keeper[q, 0] - n * leaver[q, 0])
            keeper[p, q] = with_keeper * keeper[p, q] + with_leaver * leaver[p, q] + extra * gap


@inline
def _compare(rule: JoiningRule, first: NDArray, second: NDArray) -> tuple[float, float, float]:
    """Each set's variance along the line between the means, and their squared separation."""
    n, m = first[0, 0], second[0, 0]
    line, squared_gap = np.zeros(len(first)), 1e-300
    for p in range(1, len(line)):
        line[p] = first[p, 0] / n - second[p, 0] / m
        squared_gap += line[p] ** 2
    of_first = variance_along(first, line, squared_gap, rule.prior_size)
    of_second = variance_along(second, line, squared_gap, rule.prior_size)
    excess = max(abs(np.log(n / m)) - np.log(_EVEN_RATIO), 0.0)
    separation = 2 * squared_gap / (of_first + of_second) - rule.handicap * excess
    return of_first, of_second, separation


@inline
def variance_along(
    moments: NDArray, line: NDArray, squared_length: float, prior_size: float
) -> float:
    """Of a set's projections on a line, with ``prior_size`` items of variance 1."""
    squares = total = 0.0
    for p in range(1, len(line)):
        row = 0.0
        for q in range(np.uintp(p)):
            row += moments[p, q] * line[q]
        squares += line[p] * (2 * row + moments[p, p] * line[p])
        total += moments[p, 0] * line[p]
    scatter = max(squares - total * total / moments[0, 0], 0.0) / squared_length
    return (prior_size + scatter) / (prior_size + moments[0, 0])
