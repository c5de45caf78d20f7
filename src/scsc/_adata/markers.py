"""Markers of the cell types, in the form of scanpy's rank_genes_groups."""

from __future__ import annotations

from typing import Any

import numpy as np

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
    tables = {
        table: np.zeros(len(names), [(name, dtype) for name in types]).view(np.recarray)
        for table, dtype in _DTYPES.items()
    }
    for row, name in enumerate(types):
        p_value, adjusted, _ = significance(evidence, row, with_lfsr=False)
        score, effect = (
            np.nan_to_num(np.append(x[row], np.float32(0)), copy=False)
            for x in (evidence.score, evidence.effect)
        )
        order = np.argsort(-score[columns])
        ranked = columns[order]
        tables["names"][name] = names[order]
        tables["scores"][name] = score[ranked]
        tables["logfoldchanges"][name] = effect[ranked] / np.float32(np.log(2))
        tables["pvals"][name] = np.append(p_value, 1)[ranked]
        tables["pvals_adj"][name] = np.append(adjusted, 1)[ranked]
    params = {
        "groupby": result.cell_types.column,
        "reference": "rest",
        "method": "scsc",
        "use_raw": bool(result.params.get("use_raw")),
    }
    return {**tables, "params": params}
