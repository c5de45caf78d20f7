"""The rule that joins states: the log odds that two sets of cells are one type.

It is a logistic regression on the measures, learnt from annotated cohorts by
``benchmarks/joining.py``. What is usual in the data set enters beside each pair's own measures,
which frees the rule of depth, protocol and the number of genes. All its constants are here.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.types.measures import Measures

WEIGHTS = {
    "intercept": -4.33,
    "contact": 0.44,
    "gap": -2.26,
    "divergence": -0.5,
    "markers": -0.27,
    "switches": -1.44,
    "few cells": 6.1,
    "few cells x far distance": -3.66,
    "near markers": 2.85,
    "near divergence": -1.22,
    "far turnover": 1.55,
    "purity": -1.86,
    "apart x modularity": -0.42,
    "response": 7.04,
    "sorted, apart x divergence": 0.08,
    "sorted, lone": -2.89,
    "sorted, lone x divergence": -2.8,
    "sorted, company": 1.13,
}
BOUNDS = {
    "near markers": (0.2, 1.6),
    "near divergence": (-6.0, -2.0),
    "far turnover": (-2.0, -0.3),
    "purity": (-0.8, 0.0),
}
"""About the range of the real cohorts. Beyond it, a straight line would only be a guess."""

JOINING_ODDS = 0.4
"""The log odds that a join needs. A lost type costs the user more than a split one."""
CLEAR_GAP = 4.7
"""Sets this far apart in the same subjects are two types, however faint their markers."""
CLEAR_ROOT = 1.65
"""Where even the first split is weak, the tree is stretched until that split is this high."""
CUT_DOUBT = 0.1
"""The standard deviation of the log height at which types part."""

_LOG_ODDS_PER_DOUBLING = 1.75  # Of the height, so that the three levels lie at 2, 1 and 1/2.
_FEW_CELLS = 10
_GAP_SLOPE, _GAP_IF_APART, _GAP_CELLS = 4, 6, 30
_NO_ROOT = 0.85  # One cloud, cut in two, stays below this height.
_ROOT_SHARE = 0.03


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


def terms(pair: Measures, usual: Context) -> dict[str, NDArray | float]:
    """What the weights multiply."""
    near, far, purity, mixed = usual
    few = _FEW_CELLS / (_FEW_CELLS + pair.smaller)
    lone = (1 - mixed) * pair.both_apart * _lone(pair)
    return {
        "intercept": 1.0,
        "contact": pair.contact,
        "gap": pair.gap,
        "divergence": pair.divergence,
        "markers": pair.markers,
        "switches": pair.switches - far.switches,
        # A few cells that were chosen for lying together differ by chance.
        "few cells": few,
        "few cells x far distance": few * far.distance,
        "near markers": _bounded("near markers", near.markers),
        "near divergence": _bounded("near divergence", near.divergence),
        "far turnover": _bounded("far turnover", far.turnover),
        "purity": _bounded("purity", purity),
        # One type's versions in different subjects need not touch, and differ as other cells do.
        "apart x modularity": mixed * pair.apart * (pair.modularity - near.modularity),
        "response": mixed * pair.both_apart**2 * pair.shifted,
        # Between sorted samples only the size of a difference tells a type from a subject.
        "sorted, apart x divergence": (1 - mixed) * pair.apart * pair.divergence,
        "sorted, lone": lone,
        "sorted, lone x divergence": lone * pair.divergence,
        "sorted, company": (1 - mixed) * pair.company,
    }


def heights(pair: Measures, usual: Context) -> NDArray:
    """Above 1, the sets are two types."""
    learnt = sum(WEIGHTS[name] * values for name, values in terms(pair, usual).items())
    # A gap says less within one subject's own cells, beside a few cells, and between subjects,
    # unless several sorted samples show it.
    by_gap = _GAP_SLOPE * (np.log(CLEAR_GAP) - pair.gap + pair.company) + _GAP_CELLS / pair.smaller
    by_gap += _GAP_IF_APART * pair.both_apart * np.maximum(_lone(pair), usual.mixed)
    return np.exp2(-np.minimum(learnt - JOINING_ODDS, by_gap) / _LOG_ODDS_PER_DOUBLING)


def stretch(linkage: NDArray, sizes: NDArray) -> float:
    """The factor on a tree's heights. Without it, faint data would be cut at their root alone."""
    size, root = list(sizes), 0.0
    for first, second, height, _ in linkage:
        sides = size[int(first)], size[int(second)]
        size.append(sum(sides))
        if min(sides) > max(_ROOT_SHARE * sizes.sum(), _GAP_CELLS):
            root = height
    if not _NO_ROOT < root < CLEAR_ROOT:
        return 1.0
    return 1 + (CLEAR_ROOT / root - 1) * min((root - _NO_ROOT) / (1 - _NO_ROOT), 1)


def _lone(pair: Measures) -> NDArray:
    """1 where a single subject holds either set, and 0 where several hold both."""
    return np.clip(2.5 - pair.subjects, 0, 1)


def _bounded(name: str, value: NDArray | float) -> float:
    low, high = BOUNDS[name]
    return min(max(float(value), low), high)
