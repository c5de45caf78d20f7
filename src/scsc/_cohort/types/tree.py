"""One chain's tree: its states, joined by the rule."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.types import rule
from scsc._cohort.types.measures import Measures, measure, within_covariance
from scsc._cohort.types.profiles import Profiles
from scsc._posterior.agglomeration import agglomerate
from scsc._posterior.quantiles import weighted_quantile


class Sets:
    """Sets of cells that are being joined, with the measures of every pair."""

    def __init__(self, profiles: Profiles, mixed: float) -> None:
        self.profiles, n = profiles.copy(), len(profiles.size)
        self._fixed = within_covariance(profiles), profiles.by_unit.sum(axis=0)
        self._table, self._heights = np.zeros((len(Measures._fields), n, n)), np.zeros((n, n))
        for one in range(1, n):
            self._measure(one, np.arange(one))
        self.usual, self._is_current = self._context(mixed), np.ones(n, bool)
        first, second = np.triu_indices(n, 1)
        self._judge(first, second)

    def heights(self, one: int, others: NDArray) -> NDArray:
        """After ``pool``, this must first be asked of the kept set and all that remain."""
        if not self._is_current[one]:
            self._measure(one, others)
            self._judge(one, others)
            self._is_current[one] = True
        return self._heights[one, others]

    def measures(self, one: NDArray | int, others: NDArray | int) -> Measures:
        return Measures(*self._table[:, one, others])

    def pool(self, kept: int, gone: int) -> None:
        self.profiles.pool(kept, gone)
        self._is_current[kept] = False

    def _measure(self, one: int, others: NDArray) -> None:
        measured = measure(self.profiles, one, others, *self._fixed)
        self._table[:, one, others] = self._table[:, others, one] = measured

    def _judge(self, one: NDArray | int, others: NDArray) -> None:
        found = rule.heights(self.measures(one, others), self.usual)
        self._heights[one, others] = self._heights[others, one] = found

    def _context(self, mixed: float) -> rule.Context:
        size, contact, table = self.profiles.size, self.profiles.contact, self._table
        states = np.arange(len(size))
        nearest = np.where(states[:, None] == states, np.inf, Measures(*table).distance).argmin(1)
        first, second = np.triu_indices(len(size), 1)
        pairs = size[first] * size[second]
        return rule.Context(
            near=Measures(*weighted_quantile(table[:, states, nearest], 0.5, size)),
            far=Measures(*weighted_quantile(table[:, first, second], 0.75, pairs)),
            purity=float(np.log(contact.trace() / contact.sum() + 1e-9)),
            mixed=mixed,
        )


def join_states(profiles: Profiles, mixed: float) -> NDArray:
    """A scipy linkage, in which types part at a height of 1."""
    if len(profiles.size) == 1:
        return np.zeros((0, 4))
    sets, gaps, apart = Sets(profiles, mixed), [], list(range(len(profiles.size)))

    def pool(kept: int, gone: int) -> None:
        gaps.append(sets.measures(kept, gone).gap)
        sets.pool(kept, gone)
        apart.remove(gone)

    linkage = agglomerate(len(apart), sets.heights, pool)
    pool(*apart)  # The root, which needed no pooling.
    linkage[:, 2] = rule.stretched(linkage, np.exp(gaps), profiles.size, mixed)
    return linkage
