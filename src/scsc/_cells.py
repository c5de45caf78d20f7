"""What the models are told about the cells: their counts, and whom they come from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._sums import Sums


class Counts(Protocol):
    """Checked counts of cells x genes, in memory, on disk or on a cluster.

    Matrices that are handed out are canonical CSR with ``uint32`` counts. No result depends on how
    the counts are stored or split into blocks.
    """

    @property
    def totals(self) -> NDArray:
        """Per cell, the sum of its counts."""

    @property
    def n_detected(self) -> NDArray:
        """Per gene, the number of cells with a count."""

    def take(self, cells: NDArray) -> sparse.csr_array:
        """All genes of some cells, given in rising order. Do not modify the matrix."""

    def map(self, task: Callable[..., tuple[NDArray, ...]], *per_cell: NDArray) -> list[NDArray]:
        """Run ``task(block, *its rows of per_cell)`` on blocks of whole cells, where they lie.

        ``task`` is picklable, and returns arrays with a row per cell, which are concatenated.
        """

    def sum_by(self, rows: NDArray, n_rows: int) -> sparse.csr_array:
        """Add each cell's counts to its row: rows x the genes that any cell has a count of."""


@dataclass(frozen=True)
class Units:
    """A unit is a subject within one combination of batches. All codes are without gaps."""

    of_cell: NDArray
    subject: NDArray
    """By unit."""
    batch: NDArray
    """Units x batch columns, of which there may be none."""

    def __len__(self) -> int:
        return len(self.subject)


def sum_cells(counts: Counts, units: Units, labels: NDArray, size_factors: NDArray) -> Sums:
    """The sums of all expressed genes, by unit and label."""
    n_labels = int(labels.max()) + 1
    pairs, rows = np.unique(units.of_cell.astype(np.intp) * n_labels + labels, return_inverse=True)
    unit, label = np.divmod(pairs, n_labels)
    return Sums(
        counts=counts.sum_by(rows, len(pairs)),
        subject=units.subject[unit],
        label=label,
        batch=units.batch[unit],
        n_cells=np.bincount(rows),
        size=np.bincount(rows, size_factors),
    )
