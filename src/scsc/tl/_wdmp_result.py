"""What ``wdmp`` stores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.store import Result
from scsc._posterior.partitions import count_posterior, evenly_spaced, similarity, stratified_sample
from scsc.tl._diagnostics import diagnose

if TYPE_CHECKING:
    from anndata import AnnData

    from scsc._adata.measurements import Values
    from scsc._adata.regressors import Regressors
    from scsc._wdmp.measurements import Measurements
    from scsc.tl._wdmp_summary import Summary

_SIMILARITY_ITEMS = 1000
_TRACED_WEIGHTS, _TRACED_COEFFICIENTS = 60, 20
_HISTOGRAM_BINS = 40
_GENE_DRAW_BYTES, _FEWEST_GENE_DRAWS = 2**27, 20


@dataclass(frozen=True)
class Inputs:
    """What was fitted, with the user's names."""

    groups: NDArray
    """Their names."""
    pool: NDArray
    values: Values
    regressors: Regressors
    data: Measurements


def build_result(
    adata: AnnData, inputs: Inputs, summary: Summary, rng: np.random.Generator
) -> Result:
    """All entries but ``params`` and ``psi``."""
    shown = stratified_sample(summary.cluster, _SIMILARITY_ITEMS, rng)
    if inputs.values.genes is None:
        result = _for_observations(adata, summary, shown)
    else:
        result = _for_genes(adata.n_vars, inputs, summary, shown)
    data, weights = inputs.data, summary.weights[:, inputs.pool]
    clusters = _names(range(weights.shape[2]))
    scalars = pd.DataFrame([draw.scalars for draw in summary.draws])
    standardised = np.array([draw.coefficients for draw in summary.draws])
    coefficients = standardised * data.scale / inputs.regressors.matrix.std(axis=0)[:, None]
    coefficients_table = _intervals(coefficients, "mean", _coefficient_levels(inputs))
    composition = _intervals(weights, "proportion", {"group": inputs.groups, "cell_type": clusters})
    traces = {name: column.to_numpy(float) for name, column in scalars.items()}
    traces |= _traces("weight", weights, composition, _TRACED_WEIGHTS, rng)
    traces |= _traces("coefficient", coefficients, coefficients_table, _TRACED_COEFFICIENTS, rng)
    values = np.column_stack([*traces.values()]).reshape(
        len(summary.chain_clusters), -1, len(traces)
    )
    composition.insert(0, "by", _names(["group"] * len(composition)))
    adjusted = data.residuals(standardised.mean(axis=0)) * data.scale + data.centre
    result.uns |= {
        "groups": inputs.groups,
        "features": _names(inputs.values.names),
        "clusters": clusters,
        "cluster_means": _cluster_means(data, adjusted, summary.cluster),
        "weights": weights[summary.saved],
        "composition": composition,
        "atoms": {
            "weights": summary.atoms["weights"][:, :, inputs.pool],
            "means": summary.atoms["means"] * data.scale + data.centre,
            "variances": summary.atoms["variances"] * data.scale**2,
            "cluster": summary.atoms["cluster"].astype(np.int16),
        },
        **{
            name: count_posterior(scalars[name].to_numpy())
            for name in ("n_clusters", "n_raw_clusters", "n_components")
        },
        "trace": {"names": _names(traces), "values": values},
        "diagnostics": diagnose(list(traces), values, {"cluster": summary.chain_clusters}),
    }
    if len(coefficients_table):
        result.uns["coefficients"] = coefficients_table
    if adjusted.shape[1] == 1:
        result.uns["histogram"] = _histogram(data, adjusted[:, 0], len(inputs.groups))
    return result


def _for_observations(adata: AnnData, summary: Summary, shown: NDArray) -> Result:
    together = similarity(summary.labels[:, shown])
    return Result(
        obs={
            "cluster": _categorical(summary.cluster),
            "raw_cluster": _categorical(summary.raw_cluster),
            "confidence": summary.confidence,
        },
        obsm={"draws": np.ascontiguousarray(summary.labels.T)},
        uns={"cell_similarity": {"names": _names(adata.obs_names[shown]), "matrix": together}},
    )


def _for_genes(n_vars: int, inputs: Inputs, summary: Summary, shown: NDArray) -> Result:
    n_groups, n_genes = len(inputs.groups), len(inputs.values.names)

    def spread(per_unit: NDArray, fill: float, dtype: Any) -> NDArray:
        table = np.full((n_vars, n_groups, *per_unit.shape[1:]), fill, dtype)
        table[inputs.values.genes] = (
            per_unit.reshape(n_groups, n_genes, -1)
            .swapaxes(0, 1)
            .reshape(n_genes, *table.shape[1:])
        )
        return table

    # varm also needs rows for the genes that were not modelled.
    n_draws = max(_GENE_DRAW_BYTES // (n_vars * n_groups), _FEWEST_GENE_DRAWS)
    labels = summary.labels[evenly_spaced(len(summary.labels), n_draws)]
    return Result(
        varm={
            "cluster": spread(summary.cluster, -1, np.int16),
            "raw_cluster": spread(summary.raw_cluster, -1, np.int16),
            "confidence": spread(summary.confidence, np.nan, np.float32),
            "draws": spread(labels.T, -1, np.min_scalar_type(-1 - int(labels.max()))),
        },
        uns={
            "gene_similarity": {
                "groups": inputs.groups[shown // n_genes],
                "genes": _names(inputs.values.names)[shown % n_genes],
                "matrix": similarity(labels[:, shown]),
            }
        },
    )


def _coefficient_levels(inputs: Inputs) -> dict[str, NDArray]:
    features = inputs.values.names if inputs.values.genes is None else ["all"]
    return {"covariate": _names(inputs.regressors.names), "feature": _names(features)}


def _intervals(draws: NDArray, name: str, levels: dict[str, NDArray]) -> pd.DataFrame:
    """Mean and 95% interval of draws x rows x columns, one line per entry."""
    (first, rows), (second, columns) = levels.items()
    lower, upper = np.quantile(draws.reshape(len(draws), -1), [0.025, 0.975], axis=0)
    labels = {first: np.repeat(rows, len(columns)), second: np.tile(columns, len(rows))}
    mean = draws.mean(axis=0, dtype=float).ravel()
    return pd.DataFrame(labels, dtype=object).assign(**{name: mean}, lower=lower, upper=upper)


def _traces(
    prefix: str, draws: NDArray, table: pd.DataFrame, at_most: int, rng: np.random.Generator
) -> dict[str, NDArray]:
    """The draws of some random lines of a table from ``_intervals``."""
    flat = draws.reshape(len(draws), -1)
    lines = np.sort(rng.permutation(len(table))[:at_most])
    return {f"{prefix}[{table.iat[i, 0]},{table.iat[i, 1]}]": flat[:, i] for i in lines}


def _cluster_means(data: Measurements, adjusted: NDArray, cluster: NDArray) -> NDArray:
    labels = cluster if data.unit is None else cluster[data.unit]
    return np.array([adjusted[labels == k].mean(axis=0) for k in range(cluster.max() + 1)])


def _histogram(data: Measurements, adjusted: NDArray, n_groups: int) -> dict[str, NDArray]:
    """Kept for the density plot, since X may be normalised after the fit."""
    group = data.group if data.unit is None else data.group[data.unit]
    edges = np.histogram_bin_edges(adjusted, _HISTOGRAM_BINS)
    counts = np.histogram2d(group, adjusted, (np.arange(n_groups + 1), edges))[0]
    return {"edges": edges, "counts": counts.astype(np.int64)}


def _names(labels: Any) -> NDArray:
    return np.array([str(label) for label in labels], dtype=object)


def _categorical(codes: NDArray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(_names(range(codes.max() + 1)), dtype=object))
