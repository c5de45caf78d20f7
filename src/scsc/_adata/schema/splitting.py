"""Adds states to a result, each split off one that it has."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from scsc._adata.schema.cells import stamp_of, store_cell_codes
from scsc._adata.schema.effects import effects_from_sums, modelled_rows
from scsc._adata.schema.packing import pack
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.writing import with_tree
from scsc._posterior.types import StateTree
from scsc._sums import Sums


def with_split_states(
    result: TwoLevelResult,
    source: NDArray,
    names: NDArray,
    *,
    states: NDArray,
    draws: NDArray,
    sums: Sums,
) -> TwoLevelResult:
    """``source`` gives every new state's old one. ``with_types`` must follow."""
    entries, tree, n_old = result.entries, result.tree, len(result.state_type)
    effects = entries.varm["state_effects"][:, source]
    modelled = modelled_rows(effects)
    before = effects_from_sums(result, modelled)[:, source]
    linkages = [_with_twigs(each, source[n_old:]) for each in (tree.linkage, *tree.draw_linkages)]
    of_draws = np.array(linkages[1:], tree.draw_linkages.dtype).reshape(-1, *linkages[0].shape)
    record = result.state_record.changed(lambda codes: codes[source])

    entries.uns["stamp"] = stamp_of(draws[:1000], sums.size)
    store_cell_codes(entries, result.cell_codes._replace(state=states))
    entries.obsm["draws"] = draws
    pack(entries, sums, "sums")
    result = with_tree(result.renewed(sums), StateTree(linkages[0], of_draws), record, names)
    # A part differs from its state as its counts do, whichever model gave the state's effects.
    effects[modelled] += effects_from_sums(result, modelled) - before
    entries.varm["state_effects"] = effects
    return result


def _with_twigs(linkage: NDArray, parents: NDArray) -> NDArray:
    """The tree with a new leaf for each parent, joined to it at a height of zero."""
    n_old, n_new = len(linkage) + 1, len(parents)
    node = np.concatenate([np.arange(n_old), 2 * n_new + n_old + np.arange(n_old - 1)])
    grown = np.zeros((len(linkage) + n_new, 4))
    for step, parent in enumerate(parents):
        grown[step, :2] = node[parent], n_old + step
        node[parent] = n_old + n_new + step
    grown[n_new:, :2], grown[n_new:, 2] = node[linkage[:, :2].astype(int)], linkage[:, 2]
    n_leaves = [1] * (n_old + n_new)
    for left, right in grown[:, :2].astype(int).tolist():
        n_leaves.append(n_leaves[left] + n_leaves[right])
    grown[:, 3] = n_leaves[n_old + n_new :]
    return grown
