"""Cells that share a state and a subgroup, and so share every gene's mean."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel
from scsc._mcmc.vectors import add_to
from scsc._wu_luo.counts import SIZE_STEP
from scsc._wu_luo.likelihood.count_table import lagrange_weights


class CellGroups(NamedTuple):
    """Occupied pairs of a state and a subgroup.

    A group's cells are spread over nodes of log size, so that its zeros cost a few terms.
    """

    of_cell: NDArray
    """-1 for a cell that is left out."""
    state: NDArray
    subgroup: NDArray
    state_used: NDArray
    subgroup_used: NDArray
    node_start: NDArray
    node_shift: NDArray
    """Position of a group's node in ``node_weight``, less its log size in steps."""
    node_weight: NDArray
    smallest: NDArray
    """The log size of a group's first node, and ``largest`` that of its last."""
    largest: NDArray
    size_moments: NDArray
    """Groups x sums of 1, log size and its square."""


def group_cells(
    log_size: NDArray, states: NDArray, subgroups: NDArray, shape: tuple[int, int]
) -> CellGroups:
    """Group cells by state (-1 leaves a cell out) and subgroup, of which there are ``shape``."""
    n_states, n_subgroups = shape
    pair = np.where(states < 0, -1, subgroups * n_states + states)
    lowest, highest = np.full((2, n_states * n_subgroups), [[np.inf], [-np.inf]])
    _find_node_ranges(log_size, pair, lowest, highest)
    occupied = np.flatnonzero(lowest <= highest)
    # In order of length, the loops over a group's nodes are predictable.
    occupied = occupied[np.argsort((highest - lowest)[occupied], kind="stable")]
    node_start = np.cumsum(np.append(0, (highest - lowest)[occupied] + 4), dtype=np.int64)
    group_of_pair = np.full(n_states * n_subgroups + 1, -1, np.int32)
    group_of_pair[occupied] = np.arange(len(occupied))
    subgroup, state = np.divmod(occupied, n_states)
    groups = CellGroups(
        of_cell=group_of_pair[pair],
        state=state,
        subgroup=subgroup,
        state_used=np.bincount(state, minlength=n_states) > 0,
        subgroup_used=np.bincount(subgroup, minlength=n_subgroups) > 0,
        node_start=node_start,
        node_shift=node_start[:-1] + 1 - lowest[occupied].astype(np.int64),
        node_weight=np.zeros(node_start[-1]),
        smallest=(lowest[occupied] - 1) * SIZE_STEP,
        largest=(highest[occupied] + 2) * SIZE_STEP,
        size_moments=np.zeros((len(occupied), 3)),
    )
    _weigh_nodes(log_size, groups)
    return groups


@inline
def spread_cell(weights: NDArray, node_shift: int, log_size: float, sign: float) -> None:
    """Add a cell to, or take it from, the four nodes around its log size."""
    place = log_size / SIZE_STEP
    node = math.floor(place)
    add_to(weights, node_shift + node - 1, lagrange_weights(place - node) * sign)


@lean_kernel
def _find_node_ranges(log_size: NDArray, pair: NDArray, lowest: NDArray, highest: NDArray) -> None:
    for cell in range(len(pair)):
        if pair[cell] >= 0:
            node = math.floor(log_size[cell] / SIZE_STEP)
            lowest[pair[cell]] = min(lowest[pair[cell]], node)
            highest[pair[cell]] = max(highest[pair[cell]], node)


@lean_kernel
def _weigh_nodes(log_size: NDArray, groups: CellGroups) -> None:
    for cell in range(len(log_size)):
        group, size = groups.of_cell[cell], log_size[cell]
        if group >= 0:
            spread_cell(groups.node_weight, groups.node_shift[group], size, 1.0)
            groups.size_moments[group, 0] += 1
            groups.size_moments[group, 1] += size
            groups.size_moments[group, 2] += size * size
