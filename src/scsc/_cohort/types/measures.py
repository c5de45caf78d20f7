"""How two sets of cells differ. No measure is in units of depth or of the number of genes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.types.profiles import Profiles
from scsc._mcmc.jit import inline, kernel

_N_MARKERS = 10
_LEAST_DETECTED = np.float32(0.05)
_ONE = np.float32(1)


class Measures(NamedTuple):
    """One entry per pair of sets. Those down to ``concentration`` are logs."""

    contact: NDArray
    """Neighbours across the border, per cell of the smaller set."""
    modularity: NDArray
    """The same neighbours, over what random wiring would give: Leiden's criterion."""
    distance: NDArray
    """Between the centres, squared."""
    gap: NDArray
    """That distance over the cells' spread along it. Halves of one normal cloud have 2.7."""
    divergence: NDArray
    """Chi-squared between the rates of all genes, less its noise, per count."""
    turnover: NDArray
    """The share of counts that would have to move to other genes."""
    markers: NDArray
    """The mean of the ten largest log fold changes, on the side where they are weaker. Poor cells
    only lose genes and stressed ones only gain some; types do both."""
    switches: NDArray
    """The same for the differences in the share of cells that detect a gene."""
    strongest: NDArray
    """The chi-squared of the ten genes that differ most, per cell."""
    concentration: NDArray
    """Their share of that of all genes. Types differ in markers, and protocols in everything."""
    smaller: NDArray
    """The number of cells of the smaller set."""
    apart: NDArray
    """From 0 to 1: how far each set lies in subjects that lack the other, as in a response."""
    lone: NDArray
    """1 where a single subject holds either set, and 0 where several hold both."""
    shifted: NDArray
    """From 0 to 1: how much of their difference the subjects' other cells share."""
    company: NDArray
    """How much more often than by chance the sets share a subject, in log; at least 0."""


def within_covariance(sets: Profiles) -> NDArray:
    scatter = sets.scatter.sum(axis=0) - (sets.position.T / sets.size) @ sets.position
    return scatter / max(sets.size.sum() - len(sets.size), 1)


@kernel
def measure(
    sets: Profiles, one: int, others: NDArray, within: NDArray, unit_sizes: NDArray
) -> NDArray:
    """Fields of ``Measures`` x ``others``."""
    table, total = np.empty((15, len(others))), unit_sizes.sum()
    scratch = np.empty((4, sets.counts.shape[1]), np.float32)
    for pair, other in enumerate(others):
        n_one, n_other = sets.size[one], sets.size[other]
        smaller, contact = min(n_one, n_other), sets.contact[one, other]
        distance, spread, shift = _along_line(sets, one, other, within)
        excess, moved, both, above_noise = _compare_rates(sets, one, other, scratch[0])
        strongest = _N_MARKERS * _mean_of_largest(scratch[0], False)
        markers, switches = _weaker_markers(sets, one, other, scratch)
        apart = _apart(sets, one, other, unit_sizes), _apart(sets, other, one, unit_sizes)
        n_units = min(_spread_over_units(sets, one), _spread_over_units(sets, other))
        # Each small constant is where the measure stops being more than noise.
        values = (
            math.log(contact / smaller + 0.003),
            math.log(contact * total / (n_one * n_other) + 0.03),
            math.log(distance),
            math.log(distance / spread + 0.1),
            math.log(excess / both + 0.001),
            math.log(moved / both + 0.001),
            math.log(markers + 0.1),
            math.log(max(switches, 0.0) + 0.05),
            math.log(strongest + 0.1),
            math.log((strongest + 1e-3) / (above_noise + 1e-3)),
            smaller,
            min(apart),
            min(max(2.5 - n_units, 0.0), 1.0),
            math.sqrt(shift / (shift + distance)),
            _company(sets, one, other, unit_sizes),
        )
        for field, value in enumerate(values):
            table[field, pair] = value
    return table


@inline
def _along_line(sets: Profiles, a: int, b: int, within: NDArray) -> tuple[float, float, float]:
    """The squared distance of the centres, the spread times the distance, and the squared shift."""
    line, distance, shift = np.empty(len(within)), 1e-9, 0.0
    for axis in range(len(line)):
        line[axis] = sets.position[a, axis] / sets.size[a] - sets.position[b, axis] / sets.size[b]
        distance += line[axis] ** 2
        shift += (sets.shift[a, axis] / sets.size[a] - sets.shift[b, axis] / sets.size[b]) ** 2
    # A small set's own spread is too narrow, as its cells were chosen for lying together.
    borrowed, spread = len(line) * _quadratic(within, line), 1e-12
    for side in (a, b):
        along = 0.0
        for axis in range(len(line)):
            along += sets.position[side, axis] * line[axis]
        squares = _quadratic(sets.scatter[side], line) - along**2 / sets.size[side]
        spread += math.sqrt(max(squares + borrowed, 0) / (sets.size[side] + len(line))) / 2
    return distance, spread, shift


@inline
def _quadratic(matrix: NDArray, vector: NDArray) -> float:
    total = 0.0
    for row in range(len(vector)):
        inner = 0.0
        for column in range(len(vector)):
            inner += matrix[row, column] * vector[column]
        total += inner * vector[row]
    return total


@inline
def _compare_rates(
    sets: Profiles, a: int, b: int, by_gene: NDArray
) -> tuple[float, float, float, float]:
    """Sums over genes: chi-squared less its noise, absolute differences, rates, and ``by_gene``.

    That is filled with each gene's chi-squared where it exceeds the noise.
    """
    excess = moved = both = above_noise = np.float32(0)
    for gene in range(sets.damped.shape[1]):
        per_a, per_b = _ONE / sets.damped_exposure[a, gene], _ONE / sets.damped_exposure[b, gene]
        x, y = sets.damped[a, gene] * per_a, sets.damped[b, gene] * per_b
        own = ((x - y) * (x - y) - x * per_a - y * per_b) / (x + y + np.float32(0.01))
        by_gene[gene] = max(own, np.float32(0))
        excess += own
        above_noise += by_gene[gene]
        moved += abs(x - y)
        both += x + y
    return max(float(excess), 0.0), float(moved), float(both) + 1e-9, float(above_noise)


@inline
def _weaker_markers(sets: Profiles, a: int, b: int, scratch: NDArray) -> tuple[float, float]:
    per_a, per_b = np.float32(1 / (sets.size[a] + 2)), np.float32(1 / (sets.size[b] + 2))
    up, down, on, off = scratch[0], scratch[1], scratch[2], scratch[3]
    for gene in range(len(on)):
        on[gene] = sets.detected[a, gene] * per_a - sets.detected[b, gene] * per_b
        off[gene] = -on[gene]
    _fold_changes(sets, a, b, per_a, up)
    _fold_changes(sets, b, a, per_b, down)
    markers = min(_mean_of_largest(up, True), _mean_of_largest(down, True))
    return markers, min(_mean_of_largest(on, False), _mean_of_largest(off, False))


@inline
def _fold_changes(sets: Profiles, high: int, low: int, per_cell: float, folds: NDArray) -> None:
    for gene in range(len(folds)):
        fold = sets.counts[high, gene] * sets.exposure[low, gene]
        fold /= sets.exposure[high, gene] * (sets.counts[low, gene] + _ONE)
        is_expressed = sets.detected[high, gene] * per_cell > _LEAST_DETECTED
        folds[gene] = max(fold, _ONE) if is_expressed else _ONE


@kernel
def _mean_of_largest(values: NDArray, of_logs: bool) -> float:
    largest = np.empty(min(_N_MARKERS, len(values)), np.float32)
    for place in range(len(largest)):
        largest[place] = -np.inf
    least = largest[0]
    for gene in range(len(values)):
        if values[gene] > least:
            place = 1
            while place < len(largest) and largest[place] < values[gene]:
                largest[place - 1] = largest[place]
                place += 1
            largest[place - 1] = values[gene]
            least = largest[0]
    total = 0.0
    for value in largest:
        total += math.log(value) if of_logs else float(value)
    return total / len(largest)


@inline
def _apart(sets: Profiles, own: int, other: int, unit_sizes: NDArray) -> float:
    """The share of a set's cells whose unit holds less than half its due of the other set."""
    share, together = sets.size[other] / unit_sizes.sum(), 0.0
    for unit in range(len(unit_sizes)):
        held = (sets.by_unit[other, unit] + 0.5) / (0.5 * unit_sizes[unit] * share + 0.5)
        together += sets.by_unit[own, unit] * min(held, 1.0)
    return 1 - together / sets.size[own]


@inline
def _company(sets: Profiles, a: int, b: int, unit_sizes: NDArray) -> float:
    shared = 0.0
    for unit in range(len(unit_sizes)):
        shared += sets.by_unit[a, unit] * sets.by_unit[b, unit] / unit_sizes[unit]
    return math.log(max(shared * unit_sizes.sum() / (sets.size[a] * sets.size[b]), 1.0))


@inline
def _spread_over_units(sets: Profiles, own: int) -> float:
    """The effective number of units that hold a set."""
    squares = 0.0
    for n_cells in sets.by_unit[own]:
        squares += n_cells**2
    return sets.size[own] ** 2 / squares
