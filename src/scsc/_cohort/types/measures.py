"""How two sets of cells differ."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.types.genes import compare_rates, markers, room_for_genes, switches
from scsc._cohort.types.profiles import Profiles
from scsc._mcmc.jit import inline, kernel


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
    room = room_for_genes(sets)
    for pair, other in enumerate(others):
        n_one, n_other = sets.size[one], sets.size[other]
        smaller, contact = min(n_one, n_other), sets.contact[one, other]
        distance, spread, shift = _along_line(sets, one, other, within)
        divergence, turnover, strongest, concentration = compare_rates(sets, one, other, room)
        weaker_markers = min(markers(sets, one, other, room), markers(sets, other, one, room))
        weaker_switches = min(switches(sets, one, other, room), switches(sets, other, one, room))
        apart = _apart(sets, one, other, unit_sizes), _apart(sets, other, one, unit_sizes)
        n_units = min(_spread_over_units(sets, one), _spread_over_units(sets, other))
        # Each small constant is where the measure stops being more than noise.
        values = (
            math.log(contact / smaller + 0.003),
            math.log(contact * total / (n_one * n_other) + 0.03),
            math.log(distance),
            math.log(distance / spread + 0.1),
            math.log(divergence + 0.001),
            math.log(turnover + 0.001),
            math.log(weaker_markers + 0.1),
            math.log(weaker_switches + 0.05),
            math.log(strongest + 0.1),
            math.log(concentration),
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
