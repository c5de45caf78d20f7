"""Markers of the cell types, in the form of scanpy's rank_genes_groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from scsc._adata.store import Result

if TYPE_CHECKING:
    from scsc._differential.comparison import Comparison


def marker_tables(
    result: Result, comparisons: Sequence[Comparison], var_names: Sequence[Any], key: str
) -> dict[str, Any]:
    """From each type against the rest: one field per type, genes by falling score."""
    columns = np.asarray(result.var["sums_column"])
    names, columns = np.array(var_names, dtype=object)[columns >= 0], columns[columns >= 0]
    types = [str(name) for name in result.uns["cell_types"]]
    dtypes = {
        "names": "O",
        "scores": "f4",
        "logfoldchanges": "f4",
        "pvals": "f8",
        "pvals_adj": "f8",
    }
    tables = {
        table: np.recarray(len(names), dtype=[(name, dtype) for name in types])
        for table, dtype in dtypes.items()
    }
    for name, (found, *_) in zip(types, comparisons, strict=True):
        order = np.argsort(-found.score[columns], kind="stable")
        ranked = columns[order]
        tables["names"][name] = names[order]
        tables["scores"][name] = found.score[ranked]
        tables["logfoldchanges"][name] = found.effect[ranked] / np.log(2)
        tables["pvals"][name] = found.p_value[ranked]
        tables["pvals_adj"][name] = found.adjusted_p_value[ranked]
    params = {
        "groupby": f"{key}_cell_type",
        "reference": "rest",
        "method": "scsc",
        "use_raw": False,
    }
    return {**tables, "params": params}
