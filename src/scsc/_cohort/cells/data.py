"""The cells as the model sees them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.sparse import Rows, sum_rows


@dataclass(frozen=True)
class Cells:
    """Some cells, with the modelled genes only."""

    counts: Rows
    damped: Rows
    """log2(1 + count). It keeps a few large counts from deciding a cell's state."""
    size: NDArray
    """Per cell, the total of ``damped``: the exposure of the likelihood."""
    size_factor: NDArray
    unit: NDArray
    unit_batch: NDArray
    """Units x batch columns."""

    @classmethod
    def of(cls, counts: Rows, size_factor: NDArray, unit: NDArray, unit_batch: NDArray) -> Cells:
        damped = counts.with_values(np.log2(counts.value + np.float32(1)))
        return cls(counts, damped, damped.totals(), size_factor, unit, unit_batch)

    def __len__(self) -> int:
        return len(self.unit)

    def take(self, cells: NDArray) -> Cells:
        """Some of the cells. Units keep their codes."""
        rest = self.size_factor[cells], self.unit[cells], self.unit_batch
        return Cells.of(self.counts.take(cells), *rest)

    @property
    def n_units(self) -> int:
        return len(self.unit_batch)

    @cached_property
    def unit_sums(self) -> NDArray:
        """Units x genes, of ``damped``."""
        return sum_rows(self.damped, self.unit, self.n_units).astype(np.float32)

    def by_unit(self, labels: NDArray, n_labels: int, weights: NDArray | None = None) -> NDArray:
        """Units x labels: numbers of cells, or their summed weights."""
        table = np.bincount(self.unit * n_labels + labels, weights, self.n_units * n_labels)
        return table.reshape(self.n_units, n_labels)
