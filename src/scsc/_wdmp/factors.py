"""Draws of one component's factors: 2 alpha x groups normals, correlated through Psi."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel
from scsc._wdmp.series import draw_weight, log_kappa
from scsc._wdmp.variates import TINY, draw_gamma, log_uniform


@kernel
def draw_factors(
    n: float, rate: float, mean: NDArray, variance: float, out: NDArray, rng: Generator
) -> None:
    """Draw one group's factors exactly, given its count and their normal prior."""
    n_factors, length = len(mean), math.sqrt(dot(mean, mean, len(mean)))
    shared = length**2 / (2 * variance)
    radius = math.sqrt(2 * variance * draw_weight(n, rate * variance, shared, n_factors / 2, rng))
    cosine = _draw_cosine(radius * length / variance, n_factors, rng)
    for p in range(n_factors):
        out[p] = rng.standard_normal()
    if length == 0:  # No direction is preferred.
        along, across = 0.0, radius / math.sqrt(dot(out, out, n_factors))
    else:
        overlap = dot(out, mean, n_factors) / length**2
        for p in range(n_factors):
            out[p] -= overlap * mean[p]
        along = radius * cosine / length
        across = radius * math.sqrt(max(1 - cosine**2, 0) / max(dot(out, out, n_factors), TINY))
    for p in range(n_factors):
        out[p] = along * mean[p] + across * out[p]


@inline
def _draw_cosine(concentration: float, n_factors: int, rng: Generator) -> float:
    """The cosine to the mean direction of a von Mises-Fisher draw, by Wood's rejection method."""
    if n_factors == 1:
        return 1.0 if rng.random() * (1 + math.exp(-2 * concentration)) < 1 else -1.0
    free = n_factors - 1
    b = free / (2 * concentration + math.sqrt(4 * concentration**2 + free**2))
    mode = (1 - b) / (1 + b)
    while True:
        if free == 1:  # Beta(1/2, 1/2), the slowest case for Gamma draws.
            left, right = rng.standard_normal() ** 2, rng.standard_normal() ** 2
        else:
            left, right = draw_gamma(free / 2, rng), draw_gamma(free / 2, rng)
        cosine = (right - b * left) / (right + b * left)
        gain = concentration * (cosine - mode)
        gain += free * math.log((1 - mode * cosine) / (1 - mode**2))
        if not gain < log_uniform(rng):
            return cosine


@kernel
def factors_in_turn(
    root: NDArray, rates: NDArray, counts: NDArray, factors: NDArray, draw: bool, rng: Generator
) -> float:
    """Draw a component's factors group by group, or keep them; return their importance weight."""
    n_factors = len(factors)
    noise, mean, row = np.empty(factors.shape), np.empty(n_factors), np.empty(n_factors)
    log_weight = 0.0
    for group in range(len(rates)):
        variance = root[group, group] ** 2
        for p in range(n_factors):
            mean[p] = dot(root[group], noise[p], group)
        shared = dot(mean, mean, n_factors) / (2 * variance)
        log_weight += counts[group] * math.log(variance)
        log_weight += log_kappa(counts[group], rates[group] * variance, shared, n_factors / 2)
        if draw:
            draw_factors(counts[group], rates[group], mean, variance, row, rng)
        for p in range(n_factors):
            if draw:
                factors[p, group] = row[p]
            noise[p, group] = (factors[p, group] - mean[p]) / root[group, group]
    return log_weight


@kernel
def elliptical_slice(
    root: NDArray, rates: NDArray, counts: NDArray, factors: NDArray, rng: Generator
) -> None:
    """An elliptical slice step. It moves all groups at once, as a nearly singular Psi needs."""
    other, noise = np.empty(factors.shape), np.empty(len(rates))
    for p in range(len(factors)):
        for group in range(len(rates)):
            noise[group] = rng.standard_normal()
            other[p, group] = dot(root[group], noise, group + 1)
    level = _log_fit(rates, counts, factors, other, 0.0) + log_uniform(rng)
    angle = 2 * math.pi * rng.random()
    low, high = angle - 2 * math.pi, angle
    while _log_fit(rates, counts, factors, other, angle) < level:
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = low + (high - low) * rng.random()
    cosine, sine = math.cos(angle), math.sin(angle)
    for p in range(len(factors)):
        for group in range(len(rates)):
            factors[p, group] = cosine * factors[p, group] + sine * other[p, group]


@kernel
def _log_fit(
    rates: NDArray, counts: NDArray, factors: NDArray, other: NDArray, angle: float
) -> float:
    """Log likelihood of the counts at a point of the ellipse through two sets of factors."""
    cosine, sine, total = math.cos(angle), math.sin(angle), 0.0
    for group in range(len(rates)):
        weight = TINY
        for p in range(len(factors)):
            weight += 0.5 * (cosine * factors[p, group] + sine * other[p, group]) ** 2
        total += counts[group] * math.log(weight) - rates[group] * weight
    return total


@inline
def dot(first: NDArray, second: NDArray, n: int) -> float:
    """The inner product of the first ``n`` entries."""
    total = 0.0
    for i in range(n):
        total += first[i] * second[i]
    return total


@inline
def assign(target: NDArray, source: NDArray, scale: float) -> None:
    """Set one component's factors to a multiple of others."""
    for p in range(len(target)):
        for group in range(target.shape[1]):
            target[p, group] = scale * source[p, group]
