"""Everything in a result that depends on which states form a type."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.store import Result
from scsc._posterior.agglomeration import cut_tree
from scsc._posterior.partitions import count_posterior, membership, similarity
from scsc.tl._diagnostics import diagnose
from scsc.tl._fit_differential import add_differential

_TYPE_TRACES = re.compile(r"mu\[|n_cell_types$")


def cut_height(resolution: float) -> float:
    """The tree is scaled so that types part at a height of 1."""
    return 1 / resolution


def numbered(n: int) -> NDArray:
    return np.arange(n).astype(str).astype(object)


def as_categorical(codes: NDArray, names: NDArray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(list(names)))


def types_by_size(result: Result, resolution: float) -> NDArray:
    """Each state's type, coded by falling number of cells."""
    state_type = cut_tree(result.uns["state_tree"]["linkage"], cut_height(resolution))
    sums = result.uns["sums"]
    sizes = np.bincount(state_type[sums["state"]], sums["n_cells"])
    return np.argsort(np.argsort(-sizes, kind="stable"))[state_type]


def set_cell_types(
    result: Result,
    state_type: NDArray,
    names: NDArray,
    resolution: float,
    var_names: Sequence[Any],
    key: str,
) -> None:
    """Write the types, their probabilities, effects, traces, diagnostics and tests."""
    uns, cut = result.uns, cut_height(resolution)
    uns["params"] = {**uns["params"], "resolution": resolution}
    uns["state_tree"] = {**uns["state_tree"], "cut": cut, "state_type": state_type}
    uns["cell_types"] = names

    types = state_type[np.asarray(result.obs["cell_state"]).astype(int)]
    draws = result.obsm["draws"]
    type_draws = state_type.astype(draws.dtype)[draws.T]
    result.obs["cell_type"] = as_categorical(types, names)
    result.obsm["probabilities"] = membership(type_draws, len(names))
    result.obs["confidence"] = result.obsm["probabilities"][np.arange(len(types)), types]
    result.varm["cell_type_effects"] = _pool_states(result.varm["state_effects"], result)
    _refresh_cell_similarity(result, state_type)
    _refresh_traces(result, cut)
    add_differential(result, var_names, key)


def _pool_states(state_effects: NDArray, result: Result) -> NDArray:
    """The log of the mean expression over each type's states, which are the last axis."""
    sums, state_type = result.uns["sums"], result.uns["state_tree"]["state_type"]
    weights = (
        np.eye(state_type.max() + 1)[state_type] * np.bincount(sums["state"], sums["size"])[:, None]
    )
    return np.log(np.exp(state_effects, dtype=float) @ (weights / weights.sum(axis=0)))


def _refresh_cell_similarity(result: Result, state_type: NDArray) -> None:
    shown = result.uns["cell_similarity"]
    result.uns["cell_similarity"] = {**shown, "matrix": similarity(state_type[shown["draws"]])}


def _refresh_traces(result: Result, cut: float) -> None:
    uns = result.uns
    names, values = uns["trace"]["names"], uns["trace"]["values"]
    kept = [not _TYPE_TRACES.match(name) for name in names]
    effects = _pool_states(uns["state_trace"]["values"], result)
    chains = [uns["chains"][str(index)] for index in range(len(values))]
    chain_types = [cut_tree(chain["linkage"], cut) for chain in chains]
    n_types = values[..., list(names).index("n_states")]
    if "cell_type_key" not in uns["params"] and uns["params"]["model"] == "cohort":
        n_types = np.zeros_like(n_types) + [[types.max() + 1] for types in chain_types]

    effect_names = [f"mu[{g},{t}]" for g in uns["state_trace"]["genes"] for t in uns["cell_types"]]
    names = np.array([*effect_names, *np.asarray(names)[kept], "n_cell_types"], dtype=object)
    values = np.dstack([effects.reshape(*values.shape[:2], -1), values[..., kept], n_types])
    uns["trace"] = {"names": names, "values": values}
    uns["n_cell_types"] = count_posterior(n_types.astype(int))
    partitions = {
        "cell_type": [types[c["states"]] for types, c in zip(chain_types, chains, strict=True)],
        "cell_state": [chain["states"] for chain in chains],
        "subgroup": [chain["subgroups"] for chain in chains],
    }
    uns["diagnostics"] = diagnose(list(names), values, partitions)
