"""Cell types as cuts of a tree of states, with the doubt about that tree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.agglomeration import cut_tree, separate_leaves
from scsc._posterior.partitions import by_falling_size, contingency, match_one_to_one

LEVEL_RESOLUTIONS = {"lineage": 0.5, "cell_type": 1.0, "subtype": 5 / 3}
"""The resolution of each level, relative to that of the cell types."""


@dataclass(frozen=True)
class StateTree:
    """How states join. A resolution r cuts at the height 1 / r."""

    linkage: NDArray
    """As in scipy."""
    draw_linkages: NDArray
    """Per draw of the cells' states, that draw's own tree. Empty if the tree is beyond doubt."""

    @classmethod
    def certain(cls, linkage: NDArray) -> StateTree:
        return cls(linkage, np.zeros((0, *linkage.shape), np.float32))

    @classmethod
    def flat(cls, n_states: int) -> StateTree:
        """Every state is a type."""
        return cls.certain(separate_leaves(n_states))

    def cut(self, resolution: float, sizes: NDArray | None = None) -> NDArray:
        """Each state's cluster, coded by falling number of cells."""
        return by_falling_size(cut_tree(self.linkage, 1 / resolution), sizes)


def types_by_draw(
    tree: StateTree, resolution: float, state_type: NDArray, sizes: NDArray, n_draws: int
) -> NDArray:
    """Draws x states: the type that a draw's own cut gives each state.

    Codes above those of ``state_type`` are clusters that match no reported type. A type that the
    user has merged or split is a definition, so the tree casts no doubt on it.
    """
    types = np.tile(state_type.astype(np.intp), (n_draws, 1))
    if not len(tree.draw_linkages):
        return types
    clusters = cut_tree(tree.linkage, 1 / resolution)
    overlap = contingency(clusters, state_type) > 0
    as_found = (overlap.sum(axis=1)[clusters] == 1) & (overlap.sum(axis=0)[state_type] == 1)
    type_of_cluster = overlap.argmax(axis=1)
    for row, linkage in zip(types, tree.draw_linkages, strict=True):
        own = cut_tree(linkage, 1 / resolution)
        matched = match_one_to_one(contingency(own, clusters, sizes))[own]
        drawn = np.where(matched >= 0, type_of_cluster[matched], state_type.max() + 1 + own)
        row[as_found] = drawn[as_found]
    return types


def type_probabilities(draws: NDArray, types: NDArray, n_types: int) -> NDArray[np.float32]:
    """Cells x types, from cells x draws of states and the table of ``types_by_draw``.

    A draw that puts a cell in none of the reported types favours none of them.
    """
    weights = np.vstack([np.eye(n_types), np.full(n_types, 1 / n_types)]).astype(np.float32)
    votes = np.zeros((len(draws), n_types), np.float32)
    for states, of_state in zip(draws.T, np.minimum(types, n_types), strict=True):
        votes += weights[of_state].take(states, axis=0)
    return votes / np.float32(len(types))
