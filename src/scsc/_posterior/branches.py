"""How well the branches of the tree of states recur in the draws."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.types import StateTree


def branch_stability(tree: StateTree, states: NDArray, draws: NDArray) -> NDArray:
    """Per node, its mean Jaccard index with the closest node of each draw's own tree.

    The index is over cells, and ``draws`` is cells x draws of the states. Nodes are numbered as in
    scipy, and one without cells has NaN.
    """
    members = _members(tree.linkage)
    n_states, states = members.shape[1], states.astype(np.intp)
    sizes, total = members @ np.bincount(states, minlength=n_states), np.zeros(len(members))
    for index, drawn in enumerate(draws.T):
        own = _members(tree.draw_linkages[index]) if len(tree.draw_linkages) else members
        pairs = np.bincount(states * n_states + drawn, minlength=n_states**2).reshape(n_states, -1)
        both = members @ pairs @ own.T
        either = sizes[:, None] + own @ pairs.sum(axis=0) - both
        total += (both / np.maximum(either, 1)).max(axis=1)
    return np.where(sizes > 0, total / draws.shape[1], np.nan)


def _members(linkage: NDArray) -> NDArray:
    """Nodes x leaves: 1 where the leaf lies below the node."""
    members = np.eye(2 * len(linkage) + 1, len(linkage) + 1)
    for node, children in enumerate(linkage[:, :2].astype(int), len(linkage) + 1):
        members[node] = members[children].sum(axis=0)
    return members
