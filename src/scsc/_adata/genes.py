"""The genes that the user wants modelled."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.columns import not_found
from scsc._adata.counts import CellCounts
from scsc._adata.lazy import column_of

AUTO = "auto"
"""The default of ``mask_var``: var["highly_variable"] if it is there, else a choice from counts."""


def masked_genes(counts: CellCounts, mask_var: Any) -> NDArray[np.intp] | None:
    """The columns of the counts that the user has chosen, or None if the choice is left to us.

    With ``use_raw``, a mask may run over var or over raw.var.
    """
    tables = [(counts.adata.var, counts.genes.in_var)]
    if counts.use_raw:
        tables.append((counts.adata.raw.var, counts.genes.in_matrix))
    what = "mask_var"
    if isinstance(mask_var, str) and mask_var == AUTO:
        mask_var = "highly_variable" if "highly_variable" in counts.adata.var.columns else None
    if mask_var is None:
        return None
    if isinstance(mask_var, str):
        tables = [(var, rows) for var, rows in tables if mask_var in var.columns]
        if not tables:
            raise not_found(mask_var, "var", counts.adata.var.columns)
        what, mask_var = f"var[{mask_var!r}]", column_of(tables[0][0], mask_var)
    mask = np.asarray(mask_var)
    fitting = [rows for var, rows in tables if mask.shape == var.shape[:1]]
    if not fitting or pd.api.types.infer_dtype(mask, skipna=False) != "boolean":
        raise ValueError(
            f"{what} must hold True or False for each of the {counts.adata.n_vars:,} genes. For a "
            "list of genes, pass mask_var=adata.var_names.isin(genes); to have them chosen, None."
        )
    if not mask.any():
        raise ValueError(f"{what} selects no gene. Pass mask_var=None to have genes chosen.")
    chosen = np.flatnonzero(np.append(mask.astype(bool), False)[fitting[0]])
    if not len(chosen):
        raise ValueError(
            f"{what} selects no gene of {counts.place}; rows that var['feature_types'] marks as "
            "something else do not count. To model those, subset the object to them."
        )
    if not counts.n_detected[chosen].any():
        raise ValueError(
            f"{counts.place} is zero for all the chosen genes. Check layer and mask_var."
        )
    return chosen
