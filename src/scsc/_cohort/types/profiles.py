"""What is known about sets of cells. All of it adds up when two sets are joined."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.neighbours import count_contacts
from scsc._cohort.cells.sparse import tally_rows
from scsc._sums import sum_by


class Geometry(NamedTuple):
    """Where the cells lie, under one alignment."""

    points: NDArray
    """Cells x components, less their units' shifts."""
    shifts: NDArray
    """Units x components."""
    mixed: float
    """1 where subjects hold many types each, and 0 for sorted samples."""
    neighbours: NDArray


class Profiles(NamedTuple):
    """One row per set."""

    size: NDArray
    by_unit: NDArray
    position: NDArray
    """The sum of the cells' points. ``scatter`` sums their outer products."""
    scatter: NDArray
    shift: NDArray
    counts: NDArray
    """By gene, like the next four. An exposure sums the cells' sizes times their factors."""
    exposure: NDArray
    damped: NDArray
    damped_exposure: NDArray
    detected: NDArray
    contact: NDArray
    """Sets x sets, as in ``count_contacts``."""

    def pool(self, kept: int, gone: int) -> None:
        for values in self:
            values[kept] += values[gone]
        self.contact[:, kept] += self.contact[:, gone]

    def copy(self) -> Profiles:
        return Profiles(*(values.copy() for values in self))


def profile_states(cells: Cells, geometry: Geometry, states: NDArray, factors: NDArray) -> Profiles:
    """``states`` are codes without gaps, and ``factors`` are units x genes."""
    n, points = states.max() + 1, geometry.points
    by_unit = np.ascontiguousarray(cells.by_unit(states, n).T, float)
    size = by_unit.sum(axis=1)
    ordered = points.take(np.argsort(states.astype(np.int16), kind="stable"), axis=0)
    members = np.split(ordered, np.cumsum(size[:-1], dtype=int))
    counts, damped, detected = tally_rows(cells.counts, cells.damped.value, states, n)

    def exposure(sizes: NDArray) -> NDArray:
        by_state = cells.by_unit(states, n, sizes).T + 1e-6
        return by_state.astype(np.float32) @ factors

    return Profiles(
        size=size,
        by_unit=by_unit,
        position=sum_by(states, points).astype(float),
        scatter=np.array([own.T @ own for own in members], float),
        shift=by_unit @ geometry.shifts,
        counts=counts,
        exposure=exposure(cells.size_factor),
        damped=damped,
        damped_exposure=exposure(cells.size / max(np.median(cells.size), 1)),
        detected=detected,
        contact=count_contacts(states, geometry.neighbours, n),
    )
