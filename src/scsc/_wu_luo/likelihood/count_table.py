"""The Poisson-lognormal mass of any count, from one function of one variable.

Completing the square in the lognormal mixture gives, with c = eta + log(variance),

    log P(x | eta) = T(c + variance * x) - c^2 / (2 variance) - x log(variance) - log(x!)

T is smooth, so a gene needs one small table of cubic pieces for all counts and all eta.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, routine
from scsc._mcmc.vectors import lane, load, store

MIN_VARIANCE, MAX_VARIANCE = 1e-4, 20.0
MIN_ETA, MAX_ETA = -40.0, 24.0

# Knots are the floats from FIRST_KNOT up with a short mantissa: dense where T curves, sparse for
# large counts, and found by a shift of bits.
FIRST_KNOT = 32.0
_FIRST_BITS = int(np.float64(FIRST_KNOT).view(np.int64))
_DROPPED_BITS = 44
N_PIECES = 21 * 256
_ORIGIN = 56.0
_VARIANCE_STEP = 0.25
_FIRST_LOG_VARIANCE = math.log(MIN_VARIANCE) - 1.5 * _VARIANCE_STEP

# Rows are the coefficients of 1, f, f^2, f^3 in the weights of the nodes at -1, 0, 1, 2.
_LAGRANGE = np.ascontiguousarray(np.linalg.inv(np.vander([-1, 0, 1, 2], increasing=True)))


@inline
def lagrange_weights(fraction: float) -> NDArray:
    """Cubic interpolation weights of four even nodes, between the middle two."""
    weights = load(_LAGRANGE, 12, 4) * fraction + load(_LAGRANGE, 8, 4)
    return (weights * fraction + load(_LAGRANGE, 4, 4)) * fraction + load(_LAGRANGE, 0, 4)


@inline
def knot_index(position: float, dropped_bits: int) -> int:
    """The last knot at or below a position."""
    return int(np.float64(position).view(np.int64) - _FIRST_BITS) >> dropped_bits


@inline
def knot_position(index: int, dropped_bits: int) -> float:
    return np.int64((index << dropped_bits) + _FIRST_BITS).view(np.float64)


@inline
def table_origin(variance: float) -> float:
    """Add this to ``eta + variance * x`` to get a position in the table."""
    return math.log(variance) + _ORIGIN


@inline
def cubic(c0: float, c1: float, c2: float, c3: float, x: float) -> tuple[float, float, float]:
    """A cubic's value, slope and half its second derivative."""
    second = c3 * x + c2
    first = second * x + c1
    slope_tail = c3 * x + second
    return first * x + c0, slope_tail * x + first, c3 * x + slope_tail


@inline
def look_up(table: NDArray, position: float) -> tuple[float, float, float]:
    """T, its slope and half its second derivative."""
    piece = min(knot_index(max(position, FIRST_KNOT), _DROPPED_BITS), N_PIECES - 1)
    row = table[np.uint64(piece)]
    return cubic(row[0], row[1], row[2], row[3], position - knot_position(piece, _DROPPED_BITS))


@routine
def fill_count_table(table: NDArray, shared: NDArray, variance: float, max_count: float) -> None:
    """Tabulate T for one variance, as far as ``max_count`` needs."""
    top = max(MAX_ETA + 1 + variance * max_count + table_origin(variance), FIRST_KNOT)
    place = (math.log(variance) - _FIRST_LOG_VARIANCE) / _VARIANCE_STEP
    node, weights = int(place), lagrange_weights(place - int(place))
    below, left, right = lane(weights, 0), lane(weights, 1), lane(weights, 2)
    above = lane(weights, 3)
    layer = 4 * N_PIECES
    for at in range(0, 4 * min(knot_index(top, _DROPPED_BITS) + 1, N_PIECES), 4):
        first = at + node * layer
        total = load(shared, at, 4) * (1 / variance) + load(shared, first, 4) * below
        total = total + load(shared, first + layer, 4) * left
        total = total + load(shared, first + 2 * layer, 4) * right
        store(table, at, total + load(shared, first + 3 * layer, 4) * above)


@cache
def shared_table() -> NDArray:
    """Cubic pieces from which every gene's T is mixed.

    Layer 0 is the value at the integrand's mode, times the variance. The others hold the rest of
    the integral on a grid of log variances.
    """
    from scipy.interpolate import CubicHermiteSpline, CubicSpline
    from scipy.special import wrightomega

    knots = ((np.arange(N_PIECES + 1) << _DROPPED_BITS) + _FIRST_BITS).view(np.float64)
    mode = wrightomega(knots - _ORIGIN)
    log_mode = np.log(mode)
    grid = np.arange(log_mode[0] - 1, log_mode[-1] + 1, 0.2)
    last = math.log(MAX_VARIANCE) + 2.5 * _VARIANCE_STEP
    variances = np.exp(np.arange(_FIRST_LOG_VARIANCE, last, _VARIANCE_STEP))
    rest = CubicSpline(grid, np.transpose([_around_mode(np.exp(grid), v) for v in variances]))
    values = np.column_stack([(mode + log_mode / 2) * log_mode - mode, rest(log_mode)])
    slopes = np.column_stack([log_mode, rest(log_mode, 1) / (1 + mode[:, None])])
    return np.ascontiguousarray(CubicHermiteSpline(knots, values, slopes).c[::-1].T)


def _around_mode(mode: NDArray, variance: float) -> NDArray:
    """Log of the integral over the log rate, relative to its value at the mode."""
    step = 0.08
    nodes = np.arange(-4.5, 3.0, step)  # Stretched by sinh, for the long left tail.
    scale = np.sqrt(variance / (1 + mode))[:, None]
    away = scale * np.sinh(nodes)
    density = np.exp(-(away**2 / 2 + mode[:, None] * (np.expm1(away) - away)) / variance)
    return np.log(density @ np.cosh(nodes) * step / np.sqrt(2 * np.pi * (1 + mode)))
