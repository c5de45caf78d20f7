"""The tree that joins states into cell types.

Two sets of cells are distinct types if a gap parts them and marker genes tell them apart; the
stronger the markers, the narrower the gap may be. Neither measure grows with the number of cells.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.summary.profiles import Profiles

_N_MARKERS = 10
_MIN_DETECTED = 0.05
_GAP_AT_UNIT_STRENGTH = 36.0
_CLEAR_GAP, _TOTAL_GAP = 4.5, 9.0
_LINEAGE_STRENGTH = 5.0
_TOGETHER, _WELL_MIXED = 0.5, 0.8  # Of ``_coexistence``.
_RIVAL_MARGIN = 2.0
_STRONGEST_RESPONSE = 0.85  # Relative to the markers that part the data's lineages.
_LEAST_DISCOUNT = 0.1


def build_type_tree(profiles: Profiles) -> NDArray:
    """A scipy linkage over the states, joining the least distinct sets first."""
    sets = Profiles(*(values.astype(float) for values in profiles))
    n_states, sizes = len(sets.by_unit), sets.by_unit.sum(axis=1)
    within = sets.scatter.sum(axis=0) - (sets.position.T / sizes) @ sets.position
    within /= max(sizes.sum() - n_states, 1)
    # Gap, marker strength, distance in expression, and coexistence, for each pair of sets.
    pairs = np.zeros((4, n_states, n_states))

    def compare(row: int, others: NDArray) -> None:
        one, rest = sets.take(row), sets.take(others)
        gap, strength = _gap(one, rest, within), _marker_strength(one, rest)
        distance = np.square(_log_expression(one) - _log_expression(rest)).sum(axis=1)
        values = gap, strength, distance, _coexistence(one.by_unit, rest.by_unit)
        pairs[:, row, others] = pairs[:, others, row] = values

    for row in range(1, n_states):
        compare(row, np.arange(row))
    weights = np.outer(sizes, sizes).ravel()
    strongest = np.quantile(pairs[1].ravel(), 0.75, weights=weights, method="inverted_cdf")
    alive, node, n_leaves = np.arange(n_states), np.arange(n_states), np.ones(n_states)
    linkage = np.zeros((n_states - 1, 4))
    for step in range(n_states - 1):
        gap, strength, distance, coexistence = pairs[:, alive[:, None], alive]
        distinctness = np.sqrt(gap / _needed_gap(strength, strongest))
        related = strength < _STRONGEST_RESPONSE * strongest
        heights = _discount_counterparts(distinctness, distance, coexistence, related)
        kept, gone = alive[list(np.unravel_index(heights.argmin(), heights.shape))]
        for values in (*sets, n_leaves):
            values[kept] += values[gone]
        linkage[step] = node[kept], node[gone], heights.min(), n_leaves[kept]
        node[kept], alive = n_states + step, alive[alive != gone]
        compare(kept, alive[alive != kept])
    linkage[:, 2] = np.maximum.accumulate(linkage[:, 2])
    return linkage


def _needed_gap(strength: NDArray, strongest: float) -> NDArray:
    """The gap at which sets with markers of this strength count as two types.

    Beside lineages, weak markers signal a state such as the cell cycle. Where the data hold no
    lineages, markers are judged against the strongest there are, if the gap is clear.
    """
    absolute = _GAP_AT_UNIT_STRENGTH / np.maximum(strength, 1e-3) ** 2
    relative = absolute * (strongest / _LINEAGE_STRENGTH) ** 2
    return np.minimum(absolute, np.clip(relative, _CLEAR_GAP, _TOTAL_GAP))


def _gap(one: Profiles, rest: Profiles, within: NDArray) -> NDArray:
    """Distance between the centres, over the cells' spread along the line that joins them."""
    sizes = one.by_unit.sum(), rest.by_unit.sum(axis=1)
    line = one.position / sizes[0] - rest.position / sizes[1][:, None]
    # A small set's own spread is too narrow, as its cells were chosen for lying together.
    n_borrowed = len(within)
    borrowed = n_borrowed * (line @ within * line).sum(axis=1)
    spread = 1e-12
    for side, size in zip((one, rest), sizes, strict=True):
        squares = (line[:, None] @ side.scatter @ line[..., None]).ravel()
        squares -= (side.position * line).sum(axis=1) ** 2 / size
        spread += np.sqrt(np.maximum(squares + borrowed, 0) / (size + n_borrowed)) / 2
    return np.square(line).sum(axis=1) / spread


def _marker_strength(one: Profiles, rest: Profiles) -> NDArray:
    """The mean of the largest log fold changes, among genes that the higher side expresses."""
    folds: NDArray = np.zeros(rest.counts.shape)
    for high, low in ((one, rest), (rest, one)):
        expressed = high.detected > _MIN_DETECTED * high.by_unit.sum(axis=-1, keepdims=True)
        fold = high.counts / high.exposure * low.exposure / (low.counts + 1)
        np.maximum(folds, fold * expressed, out=folds)
    n_markers = min(_N_MARKERS, folds.shape[1])
    largest = np.partition(folds, -n_markers, axis=1)[:, -n_markers:]
    return np.log(np.maximum(largest, 1)).mean(axis=1)


def _log_expression(sets: Profiles) -> NDArray:
    return np.log1p(sets.counts / sets.exposure)


def _coexistence(one: NDArray, rest: NDArray) -> NDArray:
    """About 1 if two sets mix at random in the units, and 0 if no unit holds both."""
    both = one + rest
    mixed = (one * rest / np.maximum(both, 1)).sum(axis=1) * (1 / one.sum() + 1 / rest.sum(axis=1))
    # Cells that are alone in their units can show neither.
    by_chance = (both.sum(axis=1) - (both > 0).sum(axis=1)) / (both.sum(axis=1) - 1)
    return np.where(by_chance > 0.25, mixed / np.maximum(by_chance, 0.25), 1.0)


def _discount_counterparts(
    distinctness: NDArray, distance: NDArray, coexistence: NDArray, related: NDArray
) -> NDArray:
    """Let one type's versions in different subjects join, despite a gap.

    Two related sets are counterparts if they occur in different subjects, and neither has a much
    closer match among the sets that occur with the other. A type that some subjects lack has none.
    """
    np.fill_diagonal(distinctness, np.inf)
    np.fill_diagonal(distance, np.inf)
    for a, b in np.argwhere(np.triu(related & (coexistence < _WELL_MIXED), 1)):
        rivals = distance[a, coexistence[b] > _TOGETHER], distance[b, coexistence[a] > _TOGETHER]
        if (distance[a, b] <= _RIVAL_MARGIN * np.concatenate(rivals)).all():
            distinctness[a, b] *= max((coexistence[a, b] / _WELL_MIXED) ** 2, _LEAST_DISCOUNT)
    return distinctness
