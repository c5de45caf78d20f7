"""The stored effects of states and types, in natural logs."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from scsc._adata.schema.differential import stored_credible, stored_test
from scsc._adata.schema.result import TwoLevelResult
from scsc._differential.summary import shared_effects
from scsc._posterior.partitions import contingency
from scsc._sums import sum_by


def store_effects(result: TwoLevelResult, modelled: NDArray | None) -> None:
    """Pool the states' effects by type, after taking those of the rows ``modelled`` of var afresh.

    Call it after the tests, which give the subgroups' effects.
    """
    varm = result.entries.varm
    if modelled is not None:
        modelled = modelled[modelled >= 0]  # Only raw has the others.
        effects = np.full((result.adata.n_vars, len(result.state_type)), np.nan, np.float32)
        effects[modelled] = effects_from_sums(result, modelled)
        varm["state_effects"] = effects
    of_states, rows = np.asarray(varm["state_effects"]), modelled_rows(varm["state_effects"])
    varm["cell_type_effects"] = np.full((len(of_states), result.n_types), np.nan, of_states.dtype)
    varm["cell_type_effects"][rows] = pool_effects(of_states[rows], type_weights(result))


def modelled_rows(effects: NDArray) -> NDArray:
    """Of genes x states or types."""
    return np.flatnonzero(~np.isnan(effects).all(axis=1))


def store_subgroup_effects(result: TwoLevelResult, effects: NDArray) -> None:
    """From columns of the sums x subgroups. Genes without counts get zeros."""
    result.entries.varm["subgroup_effects"] = np.pad(effects, [(0, 1), (0, 0)])[
        result.genes.sums_column
    ]


def effects_from_sums(result: TwoLevelResult, rows: NDArray) -> NDArray:
    """Some genes of var x states."""
    genes = result.genes
    return _effects(result, genes.sums_column[rows], np.nan_to_num(genes.subgroup_effects[rows]))


def effects_beyond_var(result: TwoLevelResult, columns: NDArray) -> NDArray:
    """The same for columns of the sums whose genes only raw has."""
    shifts = np.zeros((len(columns), len(result.subgroups)))
    test = stored_test(result, "subgroup")
    if test.genes is not None and stored_credible(result) is None:
        shifts = shared_effects(test.genes, test.design.reference, shifts.shape[1])[columns]
    return _effects(result, columns, shifts * (columns >= 0)[:, None])


def _effects(result: TwoLevelResult, columns: NDArray, subgroup_effects: NDArray) -> NDArray:
    """The log of the mean counts at a size factor of 1, less the subgroups' effects.

    One count's worth of the gene's mean is added, so that a state without counts has an effect.
    """
    sums, n_states = result.sums, len(result.state_type)
    counts = sum_by(sums.label, sums.counts[:, columns], n_states).toarray().T
    counts *= (columns >= 0)[:, None]
    sizes = np.zeros((subgroup_effects.shape[1], n_states))
    np.add.at(sizes, (result.subgroup_of_subject[sums.subject], sums.label), sums.size)
    exposure = np.exp(subgroup_effects, dtype=float) @ sizes
    mean = np.maximum(counts.sum(axis=1), 1) / exposure.sum(axis=1)
    return np.log((counts + 1) / (exposure + 1 / mean[:, None]))


def type_weights(result: TwoLevelResult, source: NDArray | None = None) -> NDArray:
    """States x types: the summed size factors. ``source`` first maps the states to others."""
    rows = result.sum_rows
    source = np.arange(len(result.state_type)) if source is None else source
    sizes = np.bincount(rows.label, rows.size, len(source))
    weights = contingency(source, result.state_type, sizes)
    return np.pad(weights, ((0, 0), (0, result.n_types - weights.shape[1])))


def pool_effects(state_effects: NDArray, weights: NDArray) -> NDArray:
    """The log of the mean expression over each type's states, which are the last axis.

    A type without cells has NaN.
    """
    with np.errstate(invalid="ignore"):
        pooled = np.log(np.exp(state_effects, dtype=float) @ (weights / weights.sum(axis=0)))
    return pooled.astype(state_effects.dtype)
