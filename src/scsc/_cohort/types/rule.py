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
    "intercept": -2.91,
    "contact": 0.79,
    "gap": -1.4,
    "switches": -1.24,
    "divergence": -0.69,
    "near markers": 1.71,
    "near divergence": -1.31,
    "far distance": -3.52,
    "few cells x purity": -1.06,
    "many cells x contact": -0.82,
    "many cells x markers": -4.12,
    "many cells x strongest": -0.48,
    "many cells x concentration": -1.72,
    "many cells x divergence": 1.18,
    "company x modularity": -0.38,
    "apart": -2.42,
    "apart x turnover": -6.67,
    "apart x shifted": 4.02,
    "sorted, lone": -9.46,
    "sorted, lone x divergence": -4.98,
    "sorted, company": 0.91,
}
BOUNDS = {
    "near markers": (0.2, 1.6),
    "near divergence": (-6.0, -2.0),
    "far distance": (-1.0, -0.3),
    "purity": (-0.8, 0.0),
}
"""About the range of the real cohorts. Beyond it, a straight line would only be a guess."""

JOINING_ODDS = 0.4
"""The log odds that a join needs. A lost type costs the user more than a split one."""
CLEAR_GAP = 7.0
"""Sets this far apart in the same subjects are two types, however faint their markers."""
CLEAR_ROOT = 1.65
"""Where even the first split is weak, the tree is stretched until that split is this high."""
CUT_DOUBT = 0.1
"""The standard deviation of the log height at which types part."""

_LOG_ODDS_PER_DOUBLING = 1.75  # Of the height, so that lineages part at 2.
_FEW_CELLS, _MANY_CELLS = 10, 100
_GAP_SLOPE, _GAP_IF_APART, _GAP_CELLS = 4, 6, 30
_CLOUD, _WEAK_ROOT = 0.5, 0.7  # One cloud, cut in two, stays below the first height.
_VALLEY = (3.5, 4.0)  # Halves of a flat cloud have a gap of 3.5, so a wider one has a valley.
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
    apart = mixed * pair.apart**2
    together = 1 - apart
    few = together * _FEW_CELLS / (_FEW_CELLS + pair.smaller)
    many = together * pair.smaller / (_MANY_CELLS + pair.smaller)
    lone = (1 - mixed) * pair.apart * pair.lone
    return {
        "intercept": 1.0,
        "contact": together * pair.contact,
        "gap": together * pair.gap,
        "switches": together * (pair.switches - far.switches),
        "divergence": together * (pair.divergence - near.divergence),
        "near markers": together * _bounded("near markers", near.markers),
        "near divergence": together * _bounded("near divergence", near.divergence),
        # In one cloud of noise even the far tiles lie close, though each has a gene of its own.
        "far distance": _bounded("far distance", far.distance),
        # A few cells that were chosen for lying together differ by chance.
        "few cells x purity": few * _bounded("purity", purity),
        # In many cells single genes are well measured, and types differ in a few of them.
        "many cells x contact": many * (pair.contact - far.contact),
        "many cells x markers": many * (pair.markers - far.markers),
        "many cells x strongest": many * pair.strongest,
        "many cells x concentration": many * pair.concentration,
        "many cells x divergence": many * pair.divergence,
        "company x modularity": pair.company * (pair.modularity - near.modularity),
        # One type's versions in different subjects need not touch, and differ as other cells do.
        "apart": apart,
        "apart x turnover": apart * (pair.turnover - far.turnover),
        "apart x shifted": apart * pair.shifted,
        # Between sorted samples only the size of a difference tells a type from a subject.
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
    by_gap += _GAP_IF_APART * pair.apart * np.maximum(pair.lone, usual.mixed)
    return np.exp2(-np.minimum(learnt - JOINING_ODDS, by_gap) / _LOG_ODDS_PER_DOUBLING)


def stretched(linkage: NDArray, gaps: NDArray, sizes: NDArray, mixed: float) -> NDArray:
    """A tree's heights, raised where faint data would else be one type. ``gaps`` are by join.

    Those of one cloud stay, and so do those of sorted samples, whose root may only part subjects.
    """
    size, root, widest = list(sizes), 0.0, 0.0
    for (first, second, height, _), gap in zip(linkage, gaps, strict=True):
        sides = size[int(first)], size[int(second)]
        size.append(sum(sides))
        if min(sides) > max(_ROOT_SHARE * sizes.sum(), _GAP_CELLS):
            root, widest = height, max(widest, gap)
    if not _CLOUD < root < CLEAR_ROOT:
        return linkage[:, 2]
    goal = np.interp(root, (_CLOUD, _WEAK_ROOT), (_CLOUD, CLEAR_ROOT))
    is_real = mixed * np.interp(widest, _VALLEY, (0, 1))
    power = 1 + is_real * np.log(goal / root) / np.log(root / _CLOUD)
    return np.maximum(linkage[:, 2], _CLOUD * (linkage[:, 2] / _CLOUD) ** power)


def _bounded(name: str, value: NDArray | float) -> float:
    low, high = BOUNDS[name]
    return min(max(float(value), low), high)
