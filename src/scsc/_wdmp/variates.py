"""Random variates that several moves need, each compiled once."""

import math

from numpy.random import Generator

from scsc._mcmc.jit import inline, kernel

TINY = 1e-300  # Gamma draws of a small shape underflow, and their logs must stay finite.


@kernel
def draw_gamma(shape: float, rng: Generator) -> float:
    """A Gamma variate of rate 1, never zero."""
    return max(rng.standard_gamma(shape), TINY)


@kernel
def draw_poisson(mean: float, rng: Generator) -> float:
    """A Poisson variate, as a float."""
    return float(rng.poisson(mean))


@inline
def draw_index(n: int, rng: Generator) -> int:
    """A uniform draw from ``range(n)``."""
    return int(rng.random() * n)


@inline
def log_uniform(rng: Generator) -> float:
    """The threshold of a Metropolis-Hastings step."""
    return math.log(1 - rng.random())
