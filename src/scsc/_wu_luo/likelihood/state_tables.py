"""Tables of each gene's log likelihood whose rows hold many states, for scoring cells."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel
from scsc._mcmc.vectors import load
from scsc._wu_luo.counts import SIZE_STEP, SortedCounts
from scsc._wu_luo.likelihood.by_gene import largest_count
from scsc._wu_luo.likelihood.count_table import (
    FIRST_KNOT,
    MAX_ETA,
    MIN_ETA,
    fill_count_table,
    knot_index,
    knot_position,
    look_up,
    table_origin,
)
from scsc._wu_luo.likelihood.zero_table import ZeroTables, cover, look_up_zero
from scsc._wu_luo.position import GeneParameters, noise_of

LANES = 32
"""States to a row."""
DROPPED_BITS = 45  # The first knots are then SIZE_STEP apart.


class StateTables(NamedTuple):
    """Per gene: a row of effects, then rows of (value, slope) for zeros, then for counts."""

    states: NDArray
    """The states to score, at most ``LANES``."""
    centre: NDArray
    """By gene: a typical effect. Values are relative to it, to suit single precision."""
    lowest: NDArray
    """By gene: the sum of log size and subgroup effect at its first knot."""
    zero_start: NDArray
    count_start: NDArray
    """Rows at which a gene's two tables start. A gene that is no marker has none."""
    rows: NDArray


@lean_kernel
def size_state_tables(
    counts: SortedCounts, genes: GeneParameters, spans: NDArray, tables: StateTables
) -> None:
    """Lay the tables out; ``spans`` is each gene's range of log size plus subgroup effect."""
    row = 0
    for gene in range(len(spans)):
        tables.zero_start[gene] = tables.count_start[gene] = row
        if genes.is_marker[gene]:
            top = FIRST_KNOT + spans[gene]
            tables.count_start[gene] = row + 1 + 2 * (int(spans[gene] / SIZE_STEP) + 2)
            top += genes.variance[gene] * largest_count(counts, gene)
            row = tables.count_start[gene] + 2 * (knot_index(top, DROPPED_BITS) + 2)
    tables.zero_start[len(spans)] = row


@lean_kernel
def fill_state_tables(
    span: tuple[int, int],
    counts: SortedCounts,
    genes: GeneParameters,
    zeros: ZeroTables,
    tables: StateTables,
    scratch: tuple[NDArray, NDArray, NDArray],
) -> None:
    for gene in range(span[0], span[1]):
        if not genes.is_marker[gene]:
            continue
        noise, effects, lowest = (
            noise_of(genes, gene),
            genes.state_effects[gene],
            tables.lowest[gene],
        )
        variance, log_variance, origin = noise[0], math.log(noise[0]), table_origin(noise[0])
        zero_rows = tables.rows[tables.zero_start[gene] + 1 : tables.count_start[gene]]
        count_rows = tables.rows[tables.count_start[gene] : tables.zero_start[gene + 1]]
        low, high, centre = np.inf, -np.inf, tables.centre[gene]
        for state in tables.states:
            low, high = min(low, effects[state]), max(high, effects[state])
        high += SIZE_STEP * (len(zero_rows) // 2 - 1)
        fill_count_table(scratch[1], scratch[0], variance, 1.01 * largest_count(counts, gene))
        cover(zeros, gene, noise, _clip(lowest + low), _clip(lowest + high), scratch)

        for index, state in enumerate(tables.states):
            tables.rows[tables.zero_start[gene], index] = effects[state] - centre
        for knot in range(len(zero_rows) // 2):
            for index, state in enumerate(tables.states):
                eta = _clip(lowest + knot * SIZE_STEP + effects[state])
                value, slope, _ = look_up_zero(zeros.pieces[gene], eta)
                c = eta + log_variance
                zero_rows[2 * knot, index] = value - c * c / (2 * variance)
                zero_rows[2 * knot + 1, index] = slope - c / variance
        for knot in range(len(count_rows) // 2):
            at = lowest + knot_position(knot, DROPPED_BITS) - FIRST_KNOT + centre
            base, base_slope, _ = look_up(scratch[1], at + origin)
            for index, state in enumerate(tables.states):
                gap = effects[state] - centre
                value, slope, _ = look_up(scratch[1], at + origin + gap)
                square = gap * (at + log_variance + gap / 2) / variance
                count_rows[2 * knot, index] = value - base - square
                count_rows[2 * knot + 1, index] = slope - base_slope - gap / variance


@inline
def hermite_weights(distance: float, width: float) -> tuple:
    """For the value and slope on the left, then on the right."""
    scale = np.float32(distance)
    f = scale / np.float32(width)
    rest = np.float32(1) - f
    right = f * f * (np.float32(1) + rest + rest)
    return np.float32(1) - right, scale * rest * rest, right, -scale * f * rest


@inline
def mix_rows(rows: NDArray, row: int, weights: tuple) -> NDArray:
    """A weighted sum of four rows that follow each other."""
    at = row * LANES
    total = load(rows, at, LANES) * weights[0] + load(rows, at + LANES, LANES) * weights[1]
    total = total + load(rows, at + 2 * LANES, LANES) * weights[2]
    return total + load(rows, at + 3 * LANES, LANES) * weights[3]


@inline
def _clip(eta: float) -> float:
    return min(max(eta, MIN_ETA), MAX_ETA)
