"""From a two-level fit to the entries that are stored."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from numpy.typing import NDArray

from scsc._adata.old_counts import Counts, sum_counts
from scsc._adata.store import Result
from scsc._posterior.partitions import (
    binder_draw,
    count_clusters,
    count_posterior,
    evenly_spaced,
    match_share,
    similarity,
    stratified_sample,
)
from scsc._two_level.fit import CellFit
from scsc.tl._cell_types import as_categorical, numbered
from scsc.tl._two_level_design import Design
from scsc.tl._two_level_subjects import SubjectFit

_SIMILARITY_CELLS = 1000
_AGREEMENT_CELLS = 10_000


def store_states(
    adata: AnnData,
    layer: str | None,
    counts: Counts,
    design: Design,
    fit: CellFit,
    rng: np.random.Generator,
) -> Result:
    """The states, their draws, tree and sums, and the genes' noise."""
    unsorted = np.argsort(fit.order)
    states, draws = fit.states.point[unsorted], np.ascontiguousarray(fit.states.draws.T)[unsorted]
    shown = stratified_sample(states, _SIMILARITY_CELLS, rng)
    result = Result(obs={"cell_state": as_categorical(states, numbered(states.max() + 1))})
    result.obsm["draws"] = draws
    result.uns["state_tree"] = {"linkage": fit.states.linkage}
    result.uns["cell_similarity"] = {
        "names": adata.obs_names[shown].to_numpy(object),
        "draws": draws[shown].T.copy(),
    }
    result.uns["sums"], expressed = _sum_by_state(adata, layer, counts, design, states)
    result.var["sums_column"] = np.full(adata.n_vars, -1)
    result.var["sums_column"][expressed] = np.arange(len(expressed))

    snapshots = [genes for chain in fit.chains for genes in chain.snapshots.values()]
    noise = np.mean(
        [np.column_stack([g.variance, g.dropout, g.is_marker]) for g in snapshots], 0, float
    )
    names = ["variance", "dropout_intercept", "dropout_slope"]
    names += ["marker_probability"] * fit.problem.model.select_genes
    for name, values in zip(names, noise.T, strict=False):
        result.var[name] = _for_all_genes(values, counts.genes, adata.n_vars)
    return result


def store_subjects(
    result: Result, adata: AnnData, genes: NDArray, design: Design, fit: CellFit, found: SubjectFit
) -> None:
    """The subgroups, the effects, and the traces that do not depend on the types."""
    draws, subjects = np.concatenate(found.labels), design.subjects
    names = numbered(found.point.max() + 1)
    result.obs["subgroup"] = as_categorical(found.point[subjects.codes], names)
    table = {
        "subgroup": names[found.point],
        "confidence": match_share(draws, found.point),
        "n_cells": np.bincount(subjects.codes),
    }
    result.uns["subjects"] = pd.DataFrame(table, pd.Index(subjects.names, dtype=object)).astype(
        {"subgroup": object}
    )
    result.uns["subject_similarity"] = similarity(draws)
    n_subgroups = count_clusters(draws).reshape(found.labels.shape[:2])
    result.uns["n_subgroups"] = count_posterior(n_subgroups)
    for name, effects in (("state", found.state_effects), ("subgroup", found.subgroup_effects)):
        result.varm[f"{name}_effects"] = _for_all_genes(effects.mean, genes, adata.n_vars)

    compared = evenly_spaced(adata.n_obs, _AGREEMENT_CELLS)
    result.uns["chains"] = {
        str(index): {
            "linkage": chain.linkage,
            "states": chain.point[compared].astype(chain.draws.dtype),
            "subgroups": labels[binder_draw(labels)],
        }
        for index, (chain, labels) in enumerate(zip(fit.states.chains, found.labels, strict=True))
    }
    traced = make_index_unique(
        pd.Index(adata.var_names[genes[fit.problem.traced_genes]].astype(str), dtype=object)
    )
    result.uns["state_trace"] = {
        "genes": traced.to_numpy(object),
        "values": found.state_effects.trace.astype(np.float32),
    }
    traces = {**_traces(fit, found, traced), **found.traces, "n_subgroups": n_subgroups}
    result.uns["trace"] = {"names": list(traces), "values": np.dstack(list(traces.values()))}


def _sum_by_state(
    adata: AnnData, layer: str | None, counts: Counts, design: Design, states: NDArray
) -> tuple[dict[str, Any], NDArray]:
    pairs, rows = np.unique(design.unit * (states.max() + 1) + states, return_inverse=True)
    unit, state = np.divmod(pairs, states.max() + 1)
    totals, expressed = sum_counts(adata, None, layer, rows, len(pairs))
    sums = {
        "counts": totals,
        "genes": adata.var_names[expressed].to_numpy(object),
        "subject": design.unit_subject[unit],
        "state": state,
        "batch": design.unit_batch[unit],
        "n_cells": np.bincount(rows),
        "size": np.bincount(rows, counts.size_factors),
    }
    return sums, expressed


def _for_all_genes(values: NDArray, genes: NDArray, n_genes: int) -> NDArray:
    filled = np.full((n_genes, *values.shape[1:]), np.nan)
    filled[genes] = values
    return filled


def _traces(fit: CellFit, found: SubjectFit, genes: pd.Index) -> dict[str, NDArray]:
    """Chains x draws, by name."""
    effects, traces = found.subgroup_effects.trace, {}
    noise = np.array(
        [[np.column_stack([g.variance, g.dropout]) for g in c.traced] for c in fit.chains]
    )
    for index, gene in enumerate(genes):
        for subgroup in range(1, effects.shape[-1]):
            traces[f"beta[{gene},{subgroup}]"] = effects[:, :, index, subgroup]
    for column, symbol in enumerate(("sigma2", "lambda0", "lambda1")):
        traces |= {
            f"{symbol}[{gene}]": noise[:, :, index, column] for index, gene in enumerate(genes)
        }
    for name in fit.chains[0].scalars[0]:
        traces[name] = np.array([[draw[name] for draw in chain.scalars] for chain in fit.chains])
    return traces
