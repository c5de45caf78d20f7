"""The probability of a zero, true or dropped out, tabulated per gene as eta requires.

Like T of ``count_table``, the table holds the log probability plus c^2 / (2 variance).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, routine
from scsc._mcmc.vectors import aligned_zeros
from scsc._wu_luo.likelihood.count_table import (
    MAX_ETA,
    MIN_ETA,
    cubic,
    fill_count_table,
    look_up,
    table_origin,
)

STEP = 0.125
N_ROWS = int((MAX_ETA - MIN_ETA) / STEP) + 8
MAX_LOST_COUNTS = 2048
_NEGLIGIBLE = 14.0  # Terms this far below the largest, in log, are left out.
_EXACT_COUNTS = 8
_MARGIN = 1  # Rows.


class ZeroTables(NamedTuple):
    """Every gene's table. Each knows what it was built for, so none goes stale."""

    pieces: NDArray
    """Genes x rows x 4 cubic coefficients."""
    built_for: NDArray
    """Genes x (variance, dropout intercept, dropout slope, first row, last row)."""


def empty_zero_tables(n_genes: int) -> ZeroTables:
    return ZeroTables(aligned_zeros((n_genes, N_ROWS, 4), float), np.zeros((n_genes, 5)))


@inline
def zero_row(eta: float) -> tuple[int, float]:
    """The row that holds eta, and eta's distance from the row's start."""
    row = int((eta - MIN_ETA) / STEP)
    return row, eta - MIN_ETA - row * STEP


@inline
def look_up_zero(pieces: NDArray, eta: float) -> tuple[float, float, float]:
    row, distance = zero_row(eta)
    return cubic(pieces[row, 0], pieces[row, 1], pieces[row, 2], pieces[row, 3], distance)


@inline
def log_normal_cdf(z: float) -> float:
    if z > 6:
        return 0.0
    if z > -30:
        return math.log(0.5 * math.erfc(-z / math.sqrt(2)))
    return -z * z / 2 - math.log(-z * math.sqrt(2 * math.pi))


@routine
def cover(
    tables: ZeroTables,
    gene: int,
    noise: tuple[float, float, float],
    low: float,
    high: float,
    scratch: tuple[NDArray, NDArray, NDArray],
) -> None:
    """Make the gene's table valid from eta ``low`` to ``high``.

    ``noise`` is the variance and the dropout intercept and slope. ``scratch`` is the shared
    table, the gene's count table (which may be extended) and an array for the lost counts.
    """
    built = tables.built_for[gene]
    first, last = zero_row(low)[0], zero_row(high)[0]
    if built[0] != noise[0] or built[1] != noise[1] or built[2] != noise[2]:
        built[0], built[1], built[2] = noise
        built[3] = min(last + _MARGIN + 1, N_ROWS)  # No rows yet: the range is empty.
        built[4] = built[3] - 1
    elif built[3] <= first and last <= built[4]:
        return
    # A margin saves coming back after each small step.
    first, last = max(first - _MARGIN, 0), min(last + _MARGIN, N_ROWS - 1)
    for missing in ((first, int(built[3]) - 1), (int(built[4]) + 1, last)):
        if missing[0] <= missing[1]:
            _fill_rows(tables.pieces[gene], missing, noise, scratch)
    built[3], built[4] = min(built[3], first), max(built[4], last)


@routine
def _fill_rows(
    pieces: NDArray,
    rows: tuple[int, int],
    noise: tuple[float, float, float],
    scratch: tuple[NDArray, NDArray, NDArray],
) -> None:
    """Hermite cubics from the first row to the last, inclusive."""
    (first, last), (shared, count_table, lost) = rows, scratch
    n_lost = _list_lost_counts(lost, noise, MIN_ETA + (last + 1) * STEP)
    fill_count_table(count_table, shared, noise[0], lost[n_lost - 1, 0] / noise[0])
    origin = table_origin(noise[0])
    start, value, slope = 1, 0.0, 0.0
    for row in range(first, last + 2):
        before, slope_before = value, slope
        position = MIN_ETA + row * STEP + origin
        value, slope, start = _sum_over_lost(count_table, lost, start, n_lost, position)
        if row > first:
            piece, chord = pieces[row - 1], (value - before) / STEP
            piece[0], piece[1] = before, slope_before
            piece[2] = (3 * chord - 2 * slope_before - slope) / STEP
            piece[3] = (slope_before + slope - 2 * chord) / STEP**2


@routine
def _list_lost_counts(lost: NDArray, noise: tuple[float, float, float], top_eta: float) -> int:
    """Nodes of the sum over counts that drop out: shift in the count table, and log weight.

    Small counts are taken one by one. Larger ones thin out, never further apart than the
    distribution is wide.
    """
    variance, intercept, slope = noise
    growth = min(math.sqrt(variance), 0.15)
    reach = math.exp(top_eta + 5 * math.sqrt(variance))
    top_count = min(reach + 5 * math.sqrt(reach) + 4, 3e6)
    log_variance = math.log(variance)
    lost[0, 0] = lost[0, 1] = 0.0
    for node in range(1, MAX_LOST_COUNTS):
        stretch = math.exp(growth * max(node - _EXACT_COUNTS, 0))
        count = min(node, _EXACT_COUNTS) + (stretch - 1 / stretch) / (2 * growth)
        log_dropout = log_normal_cdf(intercept + slope * math.log2(count + 1))
        lost[node, 0] = variance * count
        lost[node, 1] = log_dropout - count * log_variance - math.lgamma(count + 1)
        lost[node, 1] += math.log((stretch + 1 / stretch) / 2)
        if count > top_count or log_dropout < -45:
            break
    return node + 1


@inline
def _sum_over_lost(
    count_table: NDArray, lost: NDArray, start: int, n_lost: int, position: float
) -> tuple[float, float, int]:
    """The table's value and slope at one eta, and the first node that a larger eta needs."""
    peak, slope, _ = look_up(count_table, position)
    total, previous, next_start = 1.0, -np.inf, start
    for node in range(start, n_lost):
        term, term_slope, _ = look_up(count_table, position + lost[node, 0])
        term += lost[node, 1]
        if term > peak:
            shrink = math.exp(peak - term)
            total, slope, peak = total * shrink + 1, slope * shrink + term_slope, term
            while lost[next_start, 2] < peak - _NEGLIGIBLE and next_start < node:
                next_start += 1
        elif term > peak - _NEGLIGIBLE:
            share = math.exp(term - peak)
            total, slope = total + share, slope + share * term_slope
        elif term < previous:
            break
        lost[node, 2] = previous = term
    return peak + math.log(total), slope / total, next_start
