"""Drawing each cell's state from its log odds."""

import math

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import lean_kernel

_NEGLIGIBLE = -20.0  # A state this far below a cell's best, in log odds, is never drawn.


def draw_states(log_odds: NDArray, uniform: NDArray) -> NDArray:
    """Cells x draws, by inversion of as many uniform numbers."""
    states = np.empty(uniform.shape, np.int64)
    log_odds, uniform = np.ascontiguousarray(log_odds), np.ascontiguousarray(uniform)
    _draw_states(log_odds, uniform, np.empty(log_odds.shape[1]), states)
    return states


@lean_kernel
def _draw_states(log_odds: NDArray, uniform: NDArray, cumulative: NDArray, states: NDArray) -> None:
    for cell in range(len(states)):
        row, total = log_odds[cell], 0.0
        best = row[0]
        for score in row:
            best = max(best, score)
        for state in range(len(row)):
            if row[state] - best > _NEGLIGIBLE:
                total += math.exp(row[state] - best)
            cumulative[state] = total
        for draw in range(states.shape[1]):
            threshold, below = uniform[cell, draw] * total, 0
            for state in range(len(row) - 1):
                below += cumulative[state] <= threshold
            states[cell, draw] = below
