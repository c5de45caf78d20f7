"""Builds the entries of a two-level result, and keeps them in step when its labels change."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.inputs import CohortInput
from scsc._adata.schema.cells import CellCodes, stamp_of, store_cell_codes
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.labels import Labels, as_categorical, numbered, store_names
from scsc._adata.schema.packing import narrow, pack
from scsc._adata.schema.records import States, Subgroups
from scsc._adata.schema.result import TwoLevelResult
from scsc._posterior.partitions import count_clusters, count_posterior
from scsc._posterior.types import StateTree, type_probabilities
from scsc._sums import Sums


def new_result(
    given: CohortInput, states: NDArray, draws: NDArray, sums: Sums, embedding: NDArray | None
) -> TwoLevelResult:
    """The start of a result, for ``with_subgroups`` and then ``with_tree`` and ``with_types``."""
    units, genes, expressed = given.units, given.counts.genes, given.counts.expressed
    entries = Entries(uns={"params": given.params, "stamp": stamp_of(draws[:1000], sums.size)})
    of_cell = units.subject[units.of_cell], states, units.batch[units.of_cell]
    store_cell_codes(entries, CellCodes(*of_cell))
    entries.obsm["draws"] = np.ascontiguousarray(narrow(draws))
    if embedding is not None:
        entries.obsm["X"] = embedding.astype(np.float32, copy=False)
    pack(entries, sums, "sums")
    store_names(entries, "subject", given.subject_names)
    store_names(entries, "gene", genes.names[expressed])
    n_vars = given.counts.adata.n_vars
    columns = over_var(np.arange(len(expressed)), genes.in_var[expressed], n_vars, -1)
    entries.var["sums_column"] = columns.astype(np.int32)
    return TwoLevelResult(given.data, given.mod, given.key, entries).renewed(sums)


def over_var(values: NDArray, rows: NDArray, n_vars: int, fill: float = np.nan) -> NDArray:
    """Spread values over var. A row of -1 is a gene that only raw has."""
    spread = np.full((n_vars, *values.shape[1:]), fill, values.dtype)
    spread[rows[rows >= 0]] = values[rows >= 0]
    return spread


def with_subgroups(
    result: TwoLevelResult, subgroups: Subgroups, labels: Labels | None = None
) -> TwoLevelResult:
    """Set the subgroups, which are numbered unless ``labels`` are given."""
    codes = np.arange(subgroups.point.max() + 1)
    labels = labels or Labels(numbered(len(codes)), codes, "")
    pack(result.entries, subgroups, "subgroups")
    result.entries.uns.pop("diagnostics", None)  # Format 1 stored them.
    of_cell = labels.rank[subgroups.point[result.subject_of_cell]]
    _set_column(result.entries, "subgroup", of_cell, labels.names[labels.order])
    store_names(result.entries, "subgroup", labels.names)
    return result.renewed(result.sums)


def with_tree(
    result: TwoLevelResult, tree: StateTree, states: States, names: NDArray | None = None
) -> TwoLevelResult:
    """Set the states, which are numbered unless ``names`` are given. ``with_types`` must follow."""
    _store_tree(result, tree, states)
    names = numbered(len(states.origin)) if names is None else names
    _set_column(result.entries, "cell_state", result.state_of_cell, names)
    return result.renewed(result.sums)


def with_types(
    result: TwoLevelResult, levels: dict[str, tuple[NDArray, NDArray]]
) -> TwoLevelResult:
    """Set the types and their probabilities.

    ``levels`` gives each state's code and the codes' names: for "cell_type", and where there are
    any for "lineage" and "subtype". The stored tests and effects are then out of date.
    """
    entries, of_state = result.entries, {level: codes for level, (codes, _) in levels.items()}
    states = replace(
        result.state_record,
        state_type=of_state["cell_type"],
        state_lineage=of_state.get("lineage"),
        state_subtype=of_state.get("subtype"),
    )
    _store_tree(result, result.tree, states)
    store_cell_codes(entries, result.cell_codes)
    entries.uns.pop("diagnostics", None)
    for level, (codes, names) in levels.items():
        _set_column(entries, level, codes[result.state_of_cell], names)
    result = result.renewed(result.sums)

    probabilities = type_probabilities(result.draws, result.types_by_draw, result.n_types)
    entries.obsm["probabilities"] = probabilities
    entries.obs["confidence"] = probabilities[np.arange(len(probabilities)), result.type_of_cell]
    entries.uns["n_cell_types"] = count_posterior(_numbers_of_types(result))
    return result


def store_markers(result: TwoLevelResult, tables: dict[str, Any]) -> None:
    result.entries.beside["markers"] = tables


def store_resolution(result: TwoLevelResult, resolution: float) -> None:
    """``with_types`` must follow."""
    result.entries.uns["params"] = {**result.params, "resolution": resolution}


def _numbers_of_types(result: TwoLevelResult) -> NDArray:
    """In each draw: as the sampler counted them, or else from the draws' trees."""
    if result.posterior.has_traces and result.types_as_fitted is not None:
        traces = result.posterior.traces
        if "n_cell_types" in traces.names:
            return traces.values[..., traces.names.index("n_cell_types")].astype(int)
    return count_clusters(result.types_by_draw[:, result.cells_by_state.any(axis=0)])


def _store_tree(result: TwoLevelResult, tree: StateTree, states: States) -> None:
    both = Entries(uns={"cut": 1 / result.resolution})
    pack(both, tree)
    pack(both, states)
    result.entries.uns["state_tree"] = both.uns


def _set_column(entries: Entries, level: str, codes: NDArray, names: NDArray) -> None:
    store_names(entries, level, names)
    new, old = as_categorical(codes, names), entries.obs.get(level)
    # A column that stays as it is keeps its colours.
    same_names = list(getattr(getattr(old, "dtype", None), "categories", ())) == list(names)
    if not (same_names and np.array_equal(pd.Categorical(old).codes, codes)):
        entries.obs[level] = new
