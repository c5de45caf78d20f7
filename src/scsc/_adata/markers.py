"""Markers of the cell types, in the form of scanpy's rank_genes_groups."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scsc._adata.differential import reported_genes
from scsc._adata.schema.result import TwoLevelResult
from scsc._differential.result import Evidence
from scsc._differential.summary import significance

_DTYPES = {"names": "O", "scores": "f4", "logfoldchanges": "f4", "pvals": "f8", "pvals_adj": "f8"}


def marker_tables(result: TwoLevelResult, evidence: Evidence) -> dict[str, Any]:
    """From each type against the rest: one field per type, and all genes by falling score.

    scanpy's ``values_to_plot`` needs every gene, so one without counts is listed as unchanged.
    """
    genes, columns = reported_genes(result)
    types, names = result.cell_types.names, np.asarray(genes, dtype=object)
    tables = {name: np.empty((len(types), len(names)), dtype) for name, dtype in _DTYPES.items()}
    for row in range(len(types)):
        p_value, adjusted, _ = significance(evidence, row, with_lfsr=False)
        score, effect = (
            np.nan_to_num(np.append(x[row], np.float32(0)), copy=False)
            for x in (evidence.score, evidence.effect)
        )
        order = np.argsort(-score[columns])
        ranked = columns[order]
        tables["names"][row] = names[order]
        tables["scores"][row] = score[ranked]
        tables["logfoldchanges"][row] = effect[ranked] / np.float32(np.log(2))
        tables["pvals"][row] = np.append(p_value, 1)[ranked]
        tables["pvals_adj"][row] = np.append(adjusted, 1)[ranked]
    params = {
        "groupby": result.cell_types.column,
        "reference": "rest",
        "method": "scsc",
        "use_raw": bool(result.params.get("use_raw")),
    }
    return {**{name: _by_field(table, types) for name, table in tables.items()}, "params": params}


def _by_field(table: NDArray, fields: NDArray) -> np.recarray:
    dtype = np.dtype([(name, table.dtype) for name in fields])
    if dtype.hasobject:
        return np.rec.fromarrays(table, dtype)
    return np.ascontiguousarray(table.T).view(dtype)[:, 0].view(np.recarray)
