"""A stored W-DMP fit, typed. The fields are the entries that ``tl.wdmp`` documents."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import categories_of
from scsc._adata.modality import Data, modality
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.packing import unpack
from scsc._adata.schema.store import read_result
from scsc._posterior.partitions import contingency
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.result import Atoms, Histogram


@dataclass(frozen=True, kw_only=True)
class WdmpParams:
    """The arguments of the call, with the defaults filled in."""

    tool: str = "wdmp"
    group_key: str
    psi: Any
    """A number, "learn" or "matrix"."""
    psi_key: str | None
    cluster: str
    use_rep: str | None
    n_pcs: int | None
    covariates: tuple[str, ...]
    layer: str | None
    alpha: float
    priors: WdmpPriors
    min_separation: float
    init: str
    n_chains: int
    n_warmup: int
    n_draws: int


@dataclass(frozen=True)
class StoredPsi:
    """Either the whole matrix, or one value that holds within blocks."""

    matrix: NDArray | None = None
    value: float | None = None
    blocks: NDArray | None = None
    """Per group, its block."""
    levels: NDArray | None = None
    """Per block, its label in ``psi_key``."""


@dataclass(frozen=True)
class WdmpTrace:
    """The monitored quantities."""

    names: NDArray
    values: NDArray
    """Chains x draws x quantities."""


@dataclass(frozen=True, kw_only=True)
class WdmpResult:
    """What does not depend on the rows and genes at hand."""

    params: WdmpParams
    groups: NDArray
    features: NDArray
    clusters: NDArray
    """Names, in the order of all arrays."""
    group_order: NDArray
    """The groups' codes in the user's order, which tables follow."""
    psi: StoredPsi
    weights: NDArray
    """Saved draws x groups x clusters."""
    cluster_means: NDArray
    atoms: Atoms
    histogram: Histogram | None
    n_clusters: NDArray
    n_raw_clusters: NDArray
    n_components: NDArray
    """Entry n is the posterior probability of n."""
    composition: pd.DataFrame
    coefficients: pd.DataFrame | None
    trace: WdmpTrace
    diagnostics: pd.DataFrame


class GenePairs(NamedTuple):
    """Genes x groups, for the genes at hand; -1 or NaN for those that were not modelled."""

    cluster: NDArray
    expression: NDArray | None
    """Format 1 has none."""


class ClusterDraws(NamedTuple):
    """For the rows at hand, or for genes x groups: the reported cluster and its draws."""

    cluster: NDArray
    draws: NDArray


def read_wdmp(data: Data, mod: str | None, key: str) -> WdmpResult:
    """The fit under ``key``."""
    return unpack(read_result(modality(data, mod), key, "wdmp"), WdmpResult)


def read_gene_pairs(data: Data, mod: str | None, key: str) -> GenePairs:
    """The clusters of a fit with ``cluster="genes"``."""
    entries = read_result(modality(data, mod), key, "wdmp")
    if entries.find("params", "cluster") != "genes":
        raise ValueError(
            f"key={key!r} holds clusters of rows. Run scsc.tl.wdmp with cluster='genes'."
        )
    return GenePairs(np.asarray(entries.varm["cluster"]), entries.varm["expression"])


def read_cluster_draws(data: Data, mod: str | None, key: str) -> ClusterDraws:
    entries = read_result(modality(data, mod), key, "wdmp")
    of_genes = entries.find("params", "cluster") == "genes"
    clusters, draws = (entries.varm, entries.varm) if of_genes else (entries.obs, entries.obsm)
    return ClusterDraws(np.asarray(clusters["cluster"]), np.asarray(draws["draws"]))


def read_wdmp_composition(data: Data, mod: str | None, key: str) -> pd.DataFrame:
    """The groups' weights, with the clusters as obs now names and orders them."""
    adata = modality(data, mod)
    entries = read_result(adata, key, "wdmp")
    if adata.n_obs != entries.find("fitted_shape")[0]:
        raise ValueError(
            "The proportions by group rest on cells that this subset lacks. Use the full object, "
            "or run the tool on the subset."
        )
    result = unpack(entries, WdmpResult)
    codes, names = _clusters_in_obs(entries, result.clusters)
    rows = np.arange(len(result.groups))[:, None] * len(codes) + codes
    table = result.composition.iloc[rows.ravel()].drop(columns="by").reset_index(drop=True)
    return table.assign(cell_type=pd.Series(np.tile(names, len(rows)), dtype=object))


def _clusters_in_obs(entries: Entries, stored: NDArray) -> tuple[NDArray, NDArray]:
    """The clusters' codes in the user's order, and their names. The draws say which is which."""
    if "cluster" in entries.obs and "draws" in entries.obsm:
        seen = categories_of(entries.obs["cluster"], allow_missing=True, warn=False)
        draws, known = np.asarray(entries.obsm["draws"]), seen.codes >= 0
        if len(seen.names) == len(stored):
            draws = draws[known, :: max(draws.shape[1] // 20, 1)]
            codes = contingency(seen.codes[known].repeat(draws.shape[1]), draws.ravel()).argmax(1)
            if len(set(codes)) == len(stored):
                return codes, seen.names
    return np.arange(len(stored)), stored
