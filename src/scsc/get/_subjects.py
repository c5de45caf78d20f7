"""One row per subject."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.columns import obs_frame
from scsc._adata.fitted import subject_rows
from scsc._adata.modality import Data, modality
from scsc._adata.store import read_result


def subjects(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Get each subject's subgroup, beside what ``obs`` says about the subject.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`, or a subset of it.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    One row per subject with cells in ``adata``, indexed by its name as a string. The columns are
    ``subgroup``, ``confidence`` (the posterior probability of that subgroup), ``n_cells`` (in
    ``adata``), and every column of ``obs`` that is constant within subjects, with the suffix
    ``_obs`` if its name is taken.
    """
    result = read_result(modality(adata, mod), key, "two_level_cluster")
    subject_key = result.uns["params"]["subject_key"]
    present, first, codes, n_cells = np.unique(
        subject_rows(adata, mod, result), return_index=True, return_inverse=True, return_counts=True
    )
    stored = result.uns["subjects"]
    table = stored.iloc[present].assign(n_cells=n_cells).rename_axis(subject_key)
    subgroups = [str(code) for code in range(stored["subgroup"].nunique())]
    table["subgroup"] = pd.Categorical(table["subgroup"], subgroups).remove_unused_categories()
    own = {subject_key, *(f"{key}_{name}" for name in result.obs)}
    for name, column in obs_frame(adata, mod).items():
        values = column.array.take(first)
        if name not in own and values.take(codes).equals(column.array):
            while name in table:
                name = f"{name}_obs"
            table[name] = values
    return table
