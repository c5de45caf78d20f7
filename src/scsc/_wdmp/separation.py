"""How far apart two sets of items lie, along the line that best tells them apart."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel

# The halves of a flat stretch lie sqrt(12) standard deviations apart. Counting the scatter between
# a set's components three times brings that to 2, so that a continuum is not cut at random.
_STRETCH = 3.0
_TAIL_VARIANCE = 4.0
_EVEN_RATIO = 4.0


@kernel
def squared_separations(
    moments: NDArray, prior: NDArray, handicap: float, one: int, others: NDArray
) -> NDArray:
    """The squared distances of a set's mean from others', over the two's average variance.

    The moments are whitened, so that the line between two means is Fisher's discriminant.
    ``prior`` holds what the prior adds to a set's sum of squares and to its degrees of freedom.
    Sets of very unequal size lose ``handicap`` times the log of their excess ratio.
    """
    out = np.empty(len(others))
    for index, other in enumerate(others):
        squared_gap, first, second = _along_line(moments[one], moments[other], prior)
        out[index] = 2 * squared_gap / (first + second) - handicap * _excess(moments, one, other)
    return out


@kernel
def find_tails(moments: NDArray, prior: NDArray, handicap: float, limit: float) -> NDArray:
    """Per set, whether those half as wide within squared separation ``limit`` outweigh it."""
    covered = np.zeros(len(moments))
    for one in range(len(moments)):
        for other in range(one):
            squared_gap, first, second = _along_line(moments[one], moments[other], prior)
            if 2 * squared_gap / (first + second) - handicap * _excess(moments, one, other) < limit:
                covered[one] += moments[other, 0, 0] * (first > _TAIL_VARIANCE * second)
                covered[other] += moments[one, 0, 0] * (second > _TAIL_VARIANCE * first)
    tails = np.empty(len(moments), np.bool_)
    for one in range(len(moments)):
        tails[one] = covered[one] > moments[one, 0, 0]
    return tails


@kernel
def pool_stretched(moments: NDArray, prior: NDArray, kept: int, gone: int) -> None:
    """Add one set's moments to another's, stretching the scatter between their means.

    A light set that is much wider leaves the shape of the other as it is.
    """
    keeper, leaver = moments[kept], moments[gone]
    n, m = keeper[0, 0], leaver[0, 0]
    _, first, second = _along_line(keeper, leaver, prior)
    keeper_counts = not (_EVEN_RATIO * n < m and first > _TAIL_VARIANCE * second)
    leaver_counts = not (_EVEN_RATIO * m < n and second > _TAIL_VARIANCE * first)
    extra = keeper_counts * leaver_counts * (_STRETCH - 1) / (n * m * (n + m))
    for p in range(len(keeper) - 1, -1, -1):  # Downwards: a total is read before it grows.
        for q in range(p, -1, -1):
            gap = (m * keeper[p, 0] - n * leaver[p, 0]) * (m * keeper[q, 0] - n * leaver[q, 0])
            keeper[p, q] = keeper_counts * keeper[p, q] + leaver_counts * leaver[p, q] + extra * gap


@inline
def _excess(moments: NDArray, one: int, other: int) -> float:
    """The log of how much more unequal in size two sets are than counts as even."""
    return max(abs(np.log(moments[one, 0, 0] / moments[other, 0, 0])) - np.log(_EVEN_RATIO), 0.0)


@inline
def _along_line(first: NDArray, second: NDArray, prior: NDArray) -> tuple[float, float, float]:
    """The squared distance between two means, and each set's variance in that direction."""
    line, squared_gap = np.zeros(len(first)), 0.0
    for p in range(1, len(line)):
        line[p] = first[p, 0] / first[0, 0] - second[p, 0] / second[0, 0] + 1e-30
        squared_gap += line[p] ** 2
    of_first = prior[0] + _scatter(first, line) / squared_gap
    of_second = prior[0] + _scatter(second, line) / squared_gap
    return squared_gap, of_first / (prior[1] + first[0, 0]), of_second / (prior[1] + second[0, 0])


@inline
def _scatter(moments: NDArray, line: NDArray) -> float:
    squares = total = 0.0
    for p in range(1, len(line)):
        row = 0.0
        for q in range(np.uintp(p)):
            row += moments[p, q] * line[q]
        squares += line[p] * (2 * row + moments[p, p] * line[p])
        total += moments[p, 0] * line[p]
    return max(squares - total * total / moments[0, 0], 0.0)
