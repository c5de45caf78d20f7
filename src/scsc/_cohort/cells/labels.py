"""The log odds of cells' states, given the parameters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.sparse import multiply, pack
from scsc._mcmc.jit import lean_kernel


class Scorer(NamedTuple):
    """The parameters, arranged so that a cell's log odds take one product."""

    log_rates: NDArray
    """Genes x states, packed."""
    expected: NDArray
    """Units x states: the expected total of a cell of size 1."""
    log_weights: NDArray
    """Units x states."""

    @classmethod
    def of(cls, rates: NDArray, factors: NDArray, log_weights: NDArray) -> Scorer:
        """From states x genes and units x genes."""
        # Less a gene's mean log rate, which no state gains from, so that rounding stays small.
        logs = np.log(rates)
        return cls(
            pack((logs - logs.mean(axis=0)).T),
            (factors @ rates.T).astype(np.float64),
            log_weights.astype(np.float64),
        )

    def log_odds(self, cells: Cells, chosen: NDArray | None = None) -> NDArray:
        """Cells (or the chosen ones) x states, up to a constant per cell."""
        chosen = np.arange(len(cells)) if chosen is None else chosen
        scores = multiply(cells.damped, self.log_rates, chosen)
        unit = cells.unit[chosen].astype(np.int64, copy=False)
        _add_unit_terms(scores, cells.size[chosen], unit, self.expected, self.log_weights)
        return scores[:, : self.expected.shape[1]]


@lean_kernel
def _add_unit_terms(
    scores: NDArray, size: NDArray, unit: NDArray, expected: NDArray, log_weights: NDArray
) -> None:
    for cell in range(len(scores)):
        row, total, prior = scores[cell], expected[unit[cell]], log_weights[unit[cell]]
        for state in range(len(total)):
            row[state] += prior[state] - size[cell] * (total[state] - total[0])
