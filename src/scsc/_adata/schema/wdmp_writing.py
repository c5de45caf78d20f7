"""A W-DMP fit with the user's names, laid out for the store."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.measurements import Values
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.labels import as_categorical, as_names, numbered
from scsc._adata.schema.packing import pack
from scsc._adata.schema.traces import NamedTraces, diagnostics_table
from scsc._adata.schema.wdmp import StoredPsi, WdmpParams, WdmpResult, WdmpTrace
from scsc._posterior.diagnostics import agreement
from scsc._posterior.partitions import count_posterior
from scsc._posterior.subsets import evenly_spaced
from scsc._wdmp.result import WdmpFit

_TRACED_WEIGHTS, _TRACED_COEFFICIENTS = 60, 20
_GENE_DRAW_BYTES, _FEWEST_GENE_DRAWS = 2**27, 20


@dataclass(frozen=True)
class WdmpInputs:
    """What was fitted, by name."""

    params: WdmpParams
    groups: NDArray
    group_order: NDArray
    psi: StoredPsi
    values: Values
    regressors: list[str]


def name_fit(fit: WdmpFit, inputs: WdmpInputs, rng: np.random.Generator) -> WdmpResult:
    """The fit's summaries and tables, in the user's names."""
    clusters, features = numbered(fit.weights.shape[2]), as_names(inputs.values.names)
    order, psi = inputs.group_order, inputs.psi
    composition = _intervals(
        fit.weights[:, order], "proportion", group=inputs.groups[order], cell_type=clusters
    )
    composition.insert(0, "by", as_names(["group"] * len(composition)))
    covariates = as_names(inputs.regressors)
    targets = features if inputs.values.genes is None else as_names(["all"])
    coefficients = _intervals(fit.coefficients, "mean", covariate=covariates, feature=targets)
    # The choice of traces goes by code, so that it does not depend on how groups are spelt.
    traces = {
        **fit.scalars,
        **_traces("weight", fit.weights, inputs.groups, clusters, _TRACED_WEIGHTS, rng),
        **_traces("coefficient", fit.coefficients, covariates, targets, _TRACED_COEFFICIENTS, rng),
    }
    values = np.column_stack([*traces.values()]).reshape(inputs.params.n_chains, -1, len(traces))
    agreements = {"cluster": agreement(list(fit.chain_clusters))}
    return WdmpResult(
        params=inputs.params,
        groups=inputs.groups,
        features=features,
        clusters=clusters,
        group_order=order,
        psi=replace(psi, value=float(fit.scalars["psi"].mean())) if "psi" in fit.scalars else psi,
        weights=fit.weights[fit.saved],
        cluster_means=fit.cluster_means,
        atoms=fit.atoms,
        histogram=fit.histogram,
        n_clusters=count_posterior(fit.scalars["n_clusters"]),
        n_raw_clusters=count_posterior(fit.scalars["n_raw_clusters"]),
        n_components=count_posterior(fit.scalars["n_components"]),
        composition=composition,
        coefficients=coefficients if len(coefficients) else None,
        trace=WdmpTrace(as_names(traces), values),
        diagnostics=diagnostics_table(NamedTraces(list(traces), values), agreements),
    )


def wdmp_entries(fit: WdmpFit, result: WdmpResult, genes: NDArray | None, n_vars: int) -> Entries:
    """All that is stored. ``genes`` are positions in var, if (group, gene) pairs were clustered."""
    entries = _of_rows(fit) if genes is None else _of_genes(fit, genes, n_vars)
    pack(entries, result)
    return entries


def _of_rows(fit: WdmpFit) -> Entries:
    return Entries(
        obs={
            "cluster": _categorical(fit.cluster),
            "raw_cluster": _categorical(fit.raw_cluster),
            "confidence": fit.confidence,
        },
        obsm={"draws": np.ascontiguousarray(fit.labels.T)},
    )


def _of_genes(fit: WdmpFit, genes: NDArray, n_vars: int) -> Entries:
    n_groups = fit.weights.shape[1]

    def by_gene(per_pair: Any, fill: float, dtype: Any) -> NDArray:
        table = np.full((n_vars, n_groups, *per_pair.shape[1:]), fill, dtype)
        table[genes] = per_pair.reshape(n_groups, len(genes), *per_pair.shape[1:]).swapaxes(0, 1)
        return table

    # varm also needs rows for the genes that were not modelled.
    n_draws = max(_GENE_DRAW_BYTES // (n_vars * n_groups), _FEWEST_GENE_DRAWS)
    labels = fit.labels[evenly_spaced(len(fit.labels), n_draws)]
    return Entries(
        varm={
            "cluster": by_gene(fit.cluster, -1, np.int16),
            "raw_cluster": by_gene(fit.raw_cluster, -1, np.int16),
            "confidence": by_gene(fit.confidence, np.nan, np.float32),
            "draws": by_gene(labels.T, -1, np.min_scalar_type(-1 - int(labels.max()))),
            "expression": by_gene(fit.pair_means, np.nan, np.float32),
        }
    )


def _intervals(draws: NDArray, name: str, **levels: NDArray) -> pd.DataFrame:
    """Mean and 95% interval of draws x rows x columns, one line per entry."""
    (first, rows), (second, columns) = levels.items()
    lower, upper = np.quantile(draws.reshape(len(draws), -1), [0.025, 0.975], axis=0)
    labels = {first: np.repeat(rows, len(columns)), second: np.tile(columns, len(rows))}
    mean = draws.mean(axis=0, dtype=float).ravel()
    return pd.DataFrame(labels, dtype=object).assign(**{name: mean}, lower=lower, upper=upper)


def _traces(
    prefix: str,
    draws: NDArray,
    rows: NDArray,
    columns: NDArray,
    at_most: int,
    rng: np.random.Generator,
) -> dict[str, NDArray]:
    """The draws of some random entries of draws x rows x columns."""
    chosen = np.divmod(np.sort(rng.permutation(draws[0].size)[:at_most]), len(columns))
    return {
        f"{prefix}[{rows[i]},{columns[j]}]": draws[:, i, j] for i, j in zip(*chosen, strict=True)
    }


def _categorical(codes: NDArray) -> pd.Categorical:
    return as_categorical(codes, numbered(codes.max() + 1))
