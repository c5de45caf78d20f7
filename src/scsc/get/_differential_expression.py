"""Differential expression as a tidy table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsc._adata.differential import STATISTICS, slot_of, stored_test, without_key
from scsc._adata.modality import modality
from scsc._adata.old_view import read_old_view

if TYPE_CHECKING:
    from scsc._adata.modality import Data


def differential_expression(
    adata: Data, groupby: str, *, key: str = "scsc", mod: str | None = None
) -> pd.DataFrame:
    """Get the genes that differ between cell types, subgroups or other groups of subjects.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit.
    groupby
        ``"cell_type"`` or ``"subgroup"``, which every fit tests, or a column of obs that was
        passed to :func:`scsc.tl.differential_expression`.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    One row per expressed gene and comparison, with the genes in the order of var.

    ``gene``, ``group``, ``reference``, ``cell_type``
        What is compared. ``cell_type`` is ``"all"`` for the effect that the types share, and
        when types are compared with each other.
    ``log2_fold_change``, ``lower``, ``upper``
        The group over the reference, with its interval.
    ``lfsr``
        Local false sign rate: the probability that the change is zero or of the other sign.
    ``significant``
        The call.
    ``note``
        Usually empty. A comparison that cannot be tested says why here, and has no interval and
        no calls.
    """
    target = modality(adata, mod)
    result = read_old_view(adata, mod, key, "two_level_cluster")
    groupby = without_key(groupby, key)
    comparisons = stored_test(result, groupby)["comparisons"]
    values = {name: result.varm[f"de_{slot_of(groupby)}_{name}"].T for name in STATISTICS}
    has_estimate = ~np.isnan(values["log2_fold_change"])
    # A comparison with no estimates keeps its rows, so that its note is seen.
    is_marked = ~has_estimate.any(axis=1, keepdims=True) & (
        np.asarray(result.var["sums_column"]) >= 0
    )
    rows, genes = np.nonzero(has_estimate | is_marked)
    labels = comparisons.iloc[rows].reset_index(drop=True)
    return pd.DataFrame(
        {
            "gene": target.var_names[genes],
            **labels[["group", "reference", "cell_type"]],
            **{name: statistic[rows, genes] for name, statistic in values.items()},
            "note": labels["note"],
        }
    )
