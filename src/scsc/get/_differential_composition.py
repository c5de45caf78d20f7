"""Differences in cell-type proportions as a tidy table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scsc._adata.differential import stored_test, without_key
from scsc._adata.old_view import read_old_view

if TYPE_CHECKING:
    import pandas as pd

    from scsc._adata.modality import Data


def differential_composition(
    adata: Data, groupby: str = "subgroup", *, key: str = "scsc", mod: str | None = None
) -> pd.DataFrame:
    """Get the differences in cell-type proportions between groups of subjects.

    Subjects are the replicates. The differences are not adjusted for covariates or batch.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit.
    groupby
        ``"subgroup"``, or a column of obs that was passed to
        :func:`scsc.tl.differential_expression`.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    One row per ``group``, ``reference`` and ``cell_type``: the ``difference`` in proportion, its
    interval (``lower``, ``upper``) at the level of the test, and whether that leaves out zero
    (``significant``). The numbers are NaN if there is one group, or a group of one subject.
    """
    result = read_old_view(adata, mod, key, "two_level_cluster")
    groupby = without_key(groupby, key)
    if groupby == "cell_type":
        raise ValueError("Composition is compared between groups of subjects, such as 'subgroup'.")
    return stored_test(result, groupby)["composition"].copy()
