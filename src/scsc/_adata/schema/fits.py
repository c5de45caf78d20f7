"""From the fit of either model to the entries that are stored."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique
from numpy.typing import NDArray

from scsc._adata.features import Genes
from scsc._adata.schema.labels import store_names
from scsc._adata.schema.packing import pack
from scsc._adata.schema.records import StoredTraces, Subgroups
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.writing import over_var, with_subgroups
from scsc._cohort.result import CohortFit
from scsc._differential.result import CredibleDifferences
from scsc._posterior.diagnostics import agreement
from scsc._posterior.partitions import count_clusters, count_posterior, match_share
from scsc._wu_luo.result import OriginalFit


def with_cohort_fit(result: TwoLevelResult, fit: CohortFit, genes: Genes) -> TwoLevelResult:
    """Store the model, the subjects and the traces."""
    entries, subjects = result.entries, fit.subjects
    pack(entries, fit.model, "cell_model")
    pack(entries, subjects, "subject_fit")
    store_names(entries, "model_gene", genes.names[fit.model.genes])
    entries.uns["parted_by"] = subjects.parted_by
    if fit.marker_probability is not None:
        _store_by_gene(
            result, {"marker_probability": fit.marker_probability}, genes, fit.model.genes
        )

    # The subject level has chains of its own, which are thinned to the length of the cells'.
    n_draws, n_own = fit.traces.state_effects.shape[1], subjects.draws.shape[1]
    kept = np.arange(n_draws) * n_own // n_draws
    n_subgroups = _count_subgroups(result, subjects.draws)
    scalars = fit.traces.scalars | {"n_subgroups": n_subgroups[:, kept]}
    traces = StoredTraces(
        genes=_unique(genes.names[fit.traces.genes]),
        state_effects=fit.traces.state_effects.astype(np.float32),
        state_shares=fit.traces.state_shares,
        names=tuple(scalars),
        values=np.dstack(list(scalars.values())).astype(float),
        agreement={},
    )
    pack(entries, traces, "traces")
    return with_subgroups(result, Subgroups(point=subjects.point, confidence=subjects.confidence))


def with_original_fit(
    result: TwoLevelResult, fit: OriginalFit, genes: Genes, modelled: NDArray, columns: NDArray
) -> TwoLevelResult:
    """Store the genes' posterior means, the subgroups and the traces.

    ``columns`` holds each modelled gene's column of the sums, or -1.
    """
    _store_credible(result, fit, columns)
    effects = {"state_effects": fit.state_effects, "subgroup_effects": fit.subgroup_effects}
    means = {name: values.mean for name, values in effects.items()}
    _store_by_gene(result, fit.gene_means | means, genes, modelled)

    traced = _unique(genes.names[modelled[fit.traced_genes]])
    scalars = {
        f"{symbol}[{gene}]": values[..., index]
        for symbol, values in fit.gene_traces.items()
        for index, gene in enumerate(traced)
    }
    scalars |= fit.traces | {"n_subgroups": _count_subgroups(result, fit.subgroup_draws)}
    scalars["n_cell_types"] = scalars["n_states"]
    of_states = agreement(list(fit.chain_states))
    traces = StoredTraces(
        genes=traced,
        **{name: values.draws[:, :, fit.traced_genes] for name, values in effects.items()},
        names=tuple(scalars),
        values=np.dstack(list(scalars.values())).astype(float),
        agreement={
            "cell_type": of_states,
            "cell_state": of_states,
            "subgroup": agreement(list(fit.chain_subgroups)),
        },
    )
    pack(result.entries, traces, "traces")
    confidence = match_share(np.concatenate(fit.subgroup_draws), fit.subgroups)
    subgroups = Subgroups(point=fit.subgroups, confidence=confidence, draws=fit.subgroup_draws)
    return with_subgroups(result, subgroups)


def _store_credible(result: TwoLevelResult, fit: OriginalFit, columns: NDArray) -> None:
    from scsc._differential.credible import summarise_differences

    effects = fit.state_effects, fit.subgroup_effects
    summaries = [summarise_differences(np.concatenate(values.draws)) for values in effects]
    pack(result.entries, CredibleDifferences(columns, *summaries), "credible")


def _store_by_gene(
    result: TwoLevelResult, arrays: Mapping[str, NDArray], genes: Genes, modelled: NDArray
) -> None:
    for name, values in arrays.items():
        slot = result.entries.var if values.ndim == 1 else result.entries.varm
        slot[name] = over_var(values, genes.in_var[modelled], result.adata.n_vars)


def _count_subgroups(result: TwoLevelResult, draws: NDArray) -> NDArray:
    """Store the posterior of their number, and return its trace."""
    counts = count_clusters(np.concatenate(draws)).reshape(draws.shape[:2])
    result.entries.uns["n_subgroups"] = count_posterior(counts)
    return counts


def _unique(names: pd.Index) -> tuple[str, ...]:
    return tuple(make_index_unique(pd.Index(names.astype(str), dtype=object)))
