"""Posterior probabilities that two items share a cluster."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.fitted import subject_rows
from scsc._adata.memory import refuse_if_too_large
from scsc._adata.modality import Data, modality
from scsc._adata.store import Result, read_result
from scsc._posterior import partitions

_SAMPLE_SIZE = 1000
_BYTES_PER_PAIR = 9  # The matrix, and the temporaries that build it.


def similarity(
    adata: Data,
    level: str,
    names: Iterable | None = None,
    *,
    key: str = "scsc",
    mod: str | None = None,
) -> pd.DataFrame:
    """Get the posterior probability, for each pair, of being in the same cluster.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`, or a
        subset of it.
    level
        ``"subject"`` (same subgroup), ``"cell"`` (same cell type, or same W-DMP cluster), or
        ``"gene"`` (same cluster, over the (group, gene) pairs of ``wdmp(cluster="genes")``).
    names
        The subjects, cells or genes to compare. By default all are, except that more than 1,000
        cells or pairs are represented by a sample of 1,000 that holds every cluster.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    A symmetric table, with the names as its index and its columns. For ``"gene"`` these have the
    levels ``group`` and ``gene``.
    """
    fitted = modality(adata, mod)
    result = read_result(fitted, key)
    levels = _levels(result)
    if level not in levels:
        raise ValueError(f"level must be one of {levels} for key={key!r}, not {level!r}.")
    if level == "subject":
        index, matrix = _of_subjects(adata, mod, result, names)
    else:
        index, matrix = (_of_cells if level == "cell" else _of_genes)(fitted, result, names)
    return pd.DataFrame(matrix, index, index, copy=False)


def _levels(result: Result) -> list[str]:
    if result.uns["params"]["tool"] == "two_level_cluster":
        return ["subject", "cell"]
    return ["gene" if result.uns["params"]["cluster"] == "genes" else "cell"]


def _of_subjects(
    data: Data, mod: str | None, result: Result, names: Iterable | None
) -> tuple[pd.Index, NDArray]:
    index = result.uns["subjects"].index
    rows = np.unique(subject_rows(data, mod, result))
    if names is not None:
        rows = rows[_positions(index[rows], names, "subjects")]
    return index[rows], result.uns["subject_similarity"][np.ix_(rows, rows)]


def _of_cells(adata: AnnData, result: Result, names: Iterable | None) -> tuple[pd.Index, NDArray]:
    tree = result.uns.get("state_tree")
    if names is None:
        rows = _sample(result.obs["cell_type" if tree else "cluster"])
    else:
        rows = _positions(adata.obs_names, names, "cells")
    # From the draws, which follow the cells through subsetting, sorting and renaming.
    draws = result.obsm["draws"][rows]
    matrix = _from_draws(tree["state_type"][draws] if tree else draws, "cells")
    return adata.obs_names[rows].rename(None), matrix


def _of_genes(adata: AnnData, result: Result, names: Iterable | None) -> tuple[pd.Index, NDArray]:
    clusters, groups = result.varm["cluster"], result.uns["groups"]
    genes = np.flatnonzero(clusters[:, 0] >= 0)
    if names is not None:
        genes = genes[_positions(adata.var_names[genes], names, "genes")]
    group, gene = np.repeat(np.arange(len(groups)), len(genes)), np.tile(genes, len(groups))
    if names is None:
        pairs = _sample(clusters[gene, group])
        group, gene = group[pairs], gene[pairs]
    labels = groups[group], adata.var_names[gene]
    index = pd.MultiIndex.from_arrays(labels, names=["group", "gene"])
    return index, _from_draws(result.varm["draws"][gene, group], "(group, gene) pairs")


def _sample(clusters: pd.Series | NDArray) -> NDArray:
    codes = pd.factorize(clusters, use_na_sentinel=False)[0]
    return partitions.stratified_sample(codes, _SAMPLE_SIZE, np.random.default_rng(0))


def _from_draws(draws: NDArray, items: str) -> NDArray:
    refuse_if_too_large(
        _BYTES_PER_PAIR * len(draws) ** 2,
        f"A similarity matrix of {len(draws):,} {items}",
        f"Pass fewer names, or none for a sample of {_SAMPLE_SIZE:,}.",
    )
    return partitions.similarity(np.ascontiguousarray(draws.T))


def _positions(index: pd.Index, names: Iterable, items: str) -> NDArray:
    """Where the names are; a name that occurs several times gives all its positions."""
    wanted = pd.Index([names] if isinstance(names, str) else names).astype(str).unique()
    positions = index.get_indexer_for(wanted)
    if (positions < 0).any():
        absent = list(wanted[~wanted.isin(index)][:5])
        raise KeyError(f"names must be among the fitted {items} of this object, unlike {absent}.")
    return positions
