"""Posterior probabilities that two items share a cluster."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.labels import find_labels
from scsc._adata.memory import refuse_if_too_large
from scsc._adata.modality import Data, modality
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.packing import narrow
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.wdmp import ClusterDraws, read_cluster_draws
from scsc._arguments import listed
from scsc._posterior import partitions, subsets
from scsc._posterior.subsets import stratified_sample

_SAMPLE_SIZE = 1000
_MOST_COMPARISONS, _FEWEST_DRAWS = 10**9, 100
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
    fitted, result = modality(adata, mod), read_fit(adata, mod, key)
    if isinstance(result, TwoLevelResult):
        _check_level(level, ["subject", "cell"], key)
        index, matrix = (_of_subjects if level == "subject" else _of_cells)(result, names)
    elif result.params.cluster == "genes":
        _check_level(level, ["gene"], key)
        index, matrix = _of_genes(fitted, read_cluster_draws(adata, mod, key), result.groups, names)
    else:
        _check_level(level, ["cell"], key)
        index, matrix = _of_observations(fitted, read_cluster_draws(adata, mod, key), names)
    return pd.DataFrame(matrix, index, index, copy=False)


def chosen_cells(adata: AnnData, clusters: NDArray, names: Iterable | None) -> NDArray:
    """The rows that are compared."""
    return _sample(clusters) if names is None else _positions(adata.obs_names, names, "cells")


def chosen_pairs(
    adata: AnnData, clusters: NDArray, names: Iterable | None
) -> tuple[NDArray, NDArray]:
    """The gene and the group of each pair that is compared; ``clusters`` is genes x groups."""
    genes, n_groups = np.flatnonzero(clusters[:, 0] >= 0), clusters.shape[1]
    if names is not None:
        genes = genes[_positions(adata.var_names[genes], names, "genes")]
    gene, group = np.tile(genes, n_groups), np.repeat(np.arange(n_groups), len(genes))
    if names is not None:
        return gene, group
    pairs = _sample(clusters[gene, group])
    return gene[pairs], group[pairs]


def _check_level(level: str, levels: list[str], key: str) -> None:
    if level not in levels:
        raise ValueError(f"level must be one of {levels} for key={key!r}, not {level!r}.")


def _of_subjects(result: TwoLevelResult, names: Iterable | None) -> tuple[pd.Index, NDArray]:
    subjects, rows = result.subjects, result.subjects_at_hand
    index = pd.Index(subjects.names, dtype=object)
    if names is not None:
        wanted = listed(names)
        found = find_labels(wanted, index[rows])  # 1 and 1.0 name the subject "1".
        wanted = [name if i < 0 else index[rows[i]] for name, i in zip(wanted, found, strict=True)]
        rows = rows[_positions(index[rows], wanted, "subjects")]
    if (stored := result.subgroup_record.similarity) is not None:
        return index[rows], stored[np.ix_(rows, rows)]
    draws = np.asarray(result.subgroup_draws)
    # Thinned by the size of the fit, so that a subset of subjects gives the same numbers.
    at_most = max(_MOST_COMPARISONS // len(subjects) ** 2, _FEWEST_DRAWS)
    draws = draws[subsets.evenly_spaced(len(draws), at_most)]
    return index[rows], _from_draws(draws.T[rows], "subjects")


def _of_cells(result: TwoLevelResult, names: Iterable | None) -> tuple[pd.Index, NDArray]:
    rows = chosen_cells(result.adata, result.cell_types.rank[result.type_of_cell], names)
    cells = result.adata.obs_names[rows].rename(None)
    return cells, _from_draws(result.type_draws(rows).T, "cells")


def _of_observations(
    adata: AnnData, stored: ClusterDraws, names: Iterable | None
) -> tuple[pd.Index, NDArray]:
    rows = chosen_cells(adata, stored.cluster, names)
    return adata.obs_names[rows].rename(None), _from_draws(stored.draws[rows], "cells")


def _of_genes(
    adata: AnnData, stored: ClusterDraws, groups: NDArray, names: Iterable | None
) -> tuple[pd.Index, NDArray]:
    gene, group = chosen_pairs(adata, stored.cluster, names)
    labels = groups[group], adata.var_names[gene]
    index = pd.MultiIndex.from_arrays(labels, names=["group", "gene"])
    return index, _from_draws(stored.draws[gene, group], "(group, gene) pairs")


def _sample(clusters: NDArray) -> NDArray:
    codes = pd.factorize(clusters, use_na_sentinel=False)[0]
    return stratified_sample(codes, _SAMPLE_SIZE, np.random.default_rng(0))


def _from_draws(draws: NDArray, items: str) -> NDArray:
    refuse_if_too_large(
        _BYTES_PER_PAIR * len(draws) ** 2,
        f"A similarity matrix of {len(draws):,} {items}",
        f"Pass fewer names, or none for a sample of {_SAMPLE_SIZE:,}.",
    )
    return partitions.similarity(np.ascontiguousarray(narrow(draws).T))


def _positions(index: pd.Index, names: Iterable, items: str) -> NDArray:
    """Where the names are; a name that occurs several times gives all its positions."""
    wanted = pd.Index(listed(names)).astype(str).unique()
    positions = index.get_indexer_for(wanted)
    if (positions < 0).any():
        absent = list(wanted[~wanted.isin(index)][:5])
        raise KeyError(f"names must be among the fitted {items} of this object, unlike {absent}.")
    return positions
