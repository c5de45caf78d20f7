"""The rule that joins states: the log odds that two sets of cells are one type.

It is a logistic regression on the measures, learnt from annotated cohorts by
``benchmarks/joining.py``. Most measures enter relative to the data set's own, which is what frees
the rule of depth, protocol and the number of genes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.types.measures import Measures


class Context(NamedTuple):
    """What is usual among a chain's states, before any is joined."""

    near: Measures
    """Between a state and its nearest: the differences within a type."""
    far: Measures
    """The upper quartile over all pairs: the differences between lineages."""
    purity: float
    """The log share of neighbours that lie in a cell's own state. It is low in noisy data."""
    mixed: float
    """1 where subjects hold many types each, and 0 for sorted samples."""


def terms(pair: Measures, usual: Context) -> dict[str, NDArray]:
    near, far, purity, _ = usual
    return {
        "intercept": np.ones_like(pair.gap),
        "modularity": pair.modularity,
        "contact": pair.contact,
        "divergence": pair.divergence,
        "turnover": pair.turnover,
        "information": pair.information - near.information,
        "markers": pair.markers - near.markers,
        "switches": pair.switches - far.switches,
        "apart x modularity": pair.both_apart * (pair.modularity - near.modularity),
        "apart x markers": pair.both_apart * pair.markers,
        "shifted x divergence": pair.shifted * (pair.divergence - near.divergence),
        "purity x markers": purity * pair.markers,
        "purity x gap": purity * (pair.gap - far.gap),
        "purity x distance": purity * (pair.distance - near.distance),
    }


WEIGHTS = np.array(
    [-4.14, 0.11, 0.5, -1.33, 1.09, 0.71, -3.16, -1.2, -1.07, -1.82, 1.31, -3.76, 1.88, 1.11]
)

CLEAR_GAP = 4.7
_LOG_ODDS_PER_DOUBLING = 1.75


def heights(pair: Measures, usual: Context, weights: NDArray = WEIGHTS) -> NDArray:
    """Above 1, the sets are more likely two types than one."""
    learnt = weights @ np.array(list(terms(pair, usual).values()))
    by_gap = 4 * (np.log(CLEAR_GAP) - pair.gap) + 6 * pair.one_apart + 30 / np.exp(pair.smaller)
    return np.exp2(-np.minimum(learnt, by_gap) / _LOG_ODDS_PER_DOUBLING)
