"""The stored sums as an AnnData."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsc._adata.features import read_genes
from scsc._adata.lazy import in_memory
from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._adata.subsets import warn_of_removed_cells
from scsc._adata.variables import Variables
from scsc._sums import sum_by


def pseudobulk(adata: Data, *, key: str = "scsc", mod: str | None = None) -> AnnData:
    """Get the raw counts summed by subject and cell type, for use with other tools.

    The sums were stored by the fit, so ``X`` is not read.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    One row for each subject and each type that it has, with sparse integer counts of all genes.
    obs has ``subject``, ``cell_type``, ``n_cells``, ``"<key>_subgroup"``, and your columns that are
    constant in a subject.

    Examples
    --------
    >>> bulk = scsc.get.pseudobulk(adata)
    >>> counts = bulk[bulk.obs["cell_type"] == "B"].to_df()  # As pydeseq2 takes them.
    """
    result = read_two_level(adata, mod, key)
    warn_of_removed_cells(result)
    sums, subjects, types = result.type_sums, result.subjects, result.cell_types
    rows = np.flatnonzero(result.cells_at_hand[sums.subject])
    place = subjects.rank[sums.subject[rows]] * len(types) + types.rank[sums.label[rows]]
    _, first, pooled = np.unique(place, return_index=True, return_inverse=True)
    subject, cell_type = sums.subject[rows[first]], sums.label[rows[first]]
    obs = pd.DataFrame(
        {
            "subject": subjects.categorical(subject).remove_unused_categories(),
            "cell_type": types.categorical(cell_type).remove_unused_categories(),
            "n_cells": sum_by(pooled, sums.n_cells[rows]),
            result.subgroups.column: result.subgroups.categorical(
                result.subgroup_of_subject[subject]
            ),
        }
    )
    given = Variables(result).table().loc[subjects.names[subject]]
    obs = obs.join(given.loc[:, ~given.columns.isin(obs.columns)].reset_index(drop=True))
    obs.index = pd.Index(subjects.names[subject] + "_" + types.names[cell_type], dtype=object)
    var, columns = _genes(result)
    # The column past the last is empty, and serves the genes without counts.
    counts = sparse.csr_matrix(sum_by(pooled, sums.counts[rows]))
    counts.resize(len(obs), counts.shape[1] + 1)
    return AnnData(counts[:, columns % counts.shape[1]].sorted_indices(), obs, var)


def _genes(result: TwoLevelResult) -> tuple[pd.DataFrame, np.ndarray]:
    """The user's columns of var for the features that are genes, and their columns of the sums."""
    adata, use_raw = result.adata, result.genes.are_raw
    var = in_memory(adata.raw.var if use_raw else adata.var)
    own = var.columns.isin(result.own_columns("var"))
    genes = read_genes(adata, use_raw).in_matrix
    return var.iloc[genes, ~own].copy(), result.genes.reported[1][genes]
