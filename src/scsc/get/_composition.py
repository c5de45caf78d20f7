"""Proportions of the clusters in groups of cells."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.fitted import subject_rows
from scsc._adata.modality import Data, modality
from scsc._adata.old_view import read_old_view
from scsc._adata.store import Result


def composition(
    adata: Data, by: str = "subgroup", *, key: str = "scsc", mod: str | None = None
) -> pd.DataFrame:
    """Get the proportions of the cell types, with credible intervals.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`. A
        subset serves if it holds whole subgroups or whole subjects, as ``by`` asks.
    by
        ``"subgroup"`` or ``"subject"``. A W-DMP fit has only the groups of its ``group_key``,
        which the default gives.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    One row per group and cell type, with the columns ``group``, ``cell_type``, ``proportion`` (the
    posterior mean), and ``lower`` and ``upper`` (its 95% interval).
    """
    fitted = modality(adata, mod)
    result = read_old_view(adata, mod, key)
    table = result.uns["composition"]
    levels = list(table["by"].unique())
    by = "group" if by == "subgroup" and "group" in levels else by
    if by not in levels:
        raise ValueError(f"by must be one of {levels} for key={key!r}, not {by!r}.")
    table = table[table["by"] == by].drop(columns="by")
    if fitted.n_obs != result.uns["fitted_shape"][0]:
        whole = None if by == "group" else _whole_groups(adata, mod, result, by)
        if whole is None:
            raise ValueError(
                f"The proportions by {by} rest on cells that this subset lacks. Use the full "
                "object, or run the tool on the subset."
            )
        table = table[table["group"].isin(whole)]
    return table.reset_index(drop=True)


def _whole_groups(data: Data, mod: str | None, result: Result, by: str) -> pd.Index | None:
    """The groups in a subset, or None if one of them has lost cells."""
    subjects = result.uns["subjects"]
    at_hand = np.bincount(subject_rows(data, mod, result), minlength=len(subjects))
    groups = subjects.index if by == "subject" else subjects["subgroup"].to_numpy()
    sizes = subjects[["n_cells"]].assign(at_hand=at_hand).groupby(groups).sum()
    sizes = sizes[sizes["at_hand"] > 0]
    return sizes.index if (sizes["at_hand"] == sizes["n_cells"]).all() else None
