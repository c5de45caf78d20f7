"""The likelihood of a count when its weight is integrated out.

An unnormalised weight s is Gamma(alpha + j) with j ~ Poisson(shared): ``shared`` is what the
other groups say about it. With the group's auxiliary ``rate`` u and x = shared / (1 + u),

    E[s^n exp(-u s)] = exp(-u x) (1 + u)^(-alpha - n) sum_k C(n, k) x^k G(alpha + n) / G(alpha + k),

a Laguerre polynomial (G is the Gamma function). The index k, from 0 to n, is the number of items
that the group *borrows* from the shared part; given k, j is k + Poisson(x).
"""

import math

from numpy.random import Generator

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.variates import draw_gamma, draw_poisson

_LONGEST_RECURRENCE = 64
_NEGLIGIBLE = 1e-14


@kernel
def log_kappa(n: float, rate: float, shared: float, alpha: float) -> float:
    """log E[s^n exp(-rate s)]."""
    x = shared / (1 + rate)
    return log_laguerre(n, x, alpha) - rate * x - (alpha + n) * math.log1p(rate)


@kernel
def log_laguerre(n: float, x: float, alpha: float) -> float:
    """Log of the sum over k."""
    if n == 0:
        return 0.0
    if n <= _LONGEST_RECURRENCE and x < 1e4:  # The value cannot overflow for a moderate alpha.
        value = companion = 1.0
        for i in range(int(n)):
            value = (i + alpha) * value + x * companion
            companion = (i + 1) * companion + value
        if value < 1e300:
            return math.log(value)
    k = _largest_term(n, x, alpha)
    total = math.log(_add_terms(n, x, alpha, k, math.inf)[0]) + math.lgamma(alpha + n)
    total -= math.lgamma(alpha + k)
    if k > 0:
        total += k * math.log(x) + math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    return total


@kernel
def draw_borrowed(n: float, x: float, alpha: float, rng: Generator) -> float:
    """Draw k in proportion to its term."""
    if n == 0 or x == 0:
        return 0.0
    mode = _largest_term(n, x, alpha)
    total = _add_terms(n, x, alpha, mode, math.inf)[0]
    return _add_terms(n, x, alpha, mode, rng.random() * total)[1]


@inline
def draw_shape(borrowed: float, x: float, alpha: float, rng: Generator) -> float:
    """Draw alpha + j given k."""
    return alpha + borrowed + draw_poisson(x, rng)


@kernel
def draw_weight(n: float, rate: float, shared: float, alpha: float, rng: Generator) -> float:
    """Draw s from its posterior."""
    x = shared / (1 + rate)
    shape = draw_shape(draw_borrowed(n, x, alpha, rng), x, alpha, rng)
    return draw_gamma(shape + n, rng) / (1 + rate)


@inline
def _largest_term(n: float, x: float, alpha: float) -> float:
    """The first k with (k + 1)(alpha + k) >= (n - k) x."""
    linear, excess = alpha + 1 + x, n * x - alpha
    if excess <= 0:
        return 0.0
    return min(n, float(math.ceil(2 * excess / (linear + math.sqrt(linear**2 + 4 * excess)))))


@inline
def _add_terms(n: float, x: float, alpha: float, mode: float, enough: float) -> tuple[float, float]:
    """Add terms outwards from the mode, as 1, up to ``enough``; return the sum and the last k."""
    total, term, k = 1.0, 1.0, mode
    while k < n and term > _NEGLIGIBLE and total < enough:
        term *= (n - k) * x / ((k + 1) * (alpha + k))
        total += term
        k += 1
    if total >= enough:
        return total, k
    term, k = 1.0, mode
    while k > 0 and term > _NEGLIGIBLE and total < enough:
        k -= 1
        term *= (k + 1) * (alpha + k) / ((n - k) * x)
        total += term
    return total, k
