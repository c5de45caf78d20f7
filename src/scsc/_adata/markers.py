"""Markers of the cell types, in the form of scanpy's rank_genes_groups."""

from __future__ import annotations

from typing import Any

import numpy as np

from scsc._adata.schema.result import TwoLevelResult
from scsc._differential.result import Evidence
from scsc._differential.summary import significance
from scsc._mcmc.threads import thread_pool

_DTYPES = {"names": "O", "scores": "f4", "logfoldchanges": "f4", "pvals": "f8", "pvals_adj": "f8"}


def marker_tables(result: TwoLevelResult, evidence: Evidence, n_threads: int) -> dict[str, Any]:
    """From each type against the rest: one field per type, and all genes by falling score.

    scanpy's ``values_to_plot`` needs every gene, so one without counts is listed as unchanged.
    """
    genes, columns = result.genes.reported
    types, names = result.cell_types.names, np.asarray(genes, dtype=object)
    # np.zeros sets up fields of objects several times faster than np.empty does.
    tables = {
        name: np.zeros(len(names), [(field, dtype) for field in types])
        for name, dtype in _DTYPES.items()
    }

    def rank(row: int) -> None:
        p_value, adjusted, _ = significance(evidence, row, with_lfsr=False)
        score, effect = (
            np.append(x[row], np.float32(0)) for x in (evidence.score, evidence.effect)
        )
        score[np.isnan(score)] = effect[np.isnan(effect)] = 0
        order, field = np.argsort(-score[columns]), types[row]
        ranked = columns[order]
        tables["names"][field] = names[order]
        tables["scores"][field] = score[ranked]
        tables["logfoldchanges"][field] = effect[ranked] / np.float32(np.log(2))
        tables["pvals"][field] = np.append(p_value, 1)[ranked]
        tables["pvals_adj"][field] = np.append(adjusted, 1)[ranked]

    with thread_pool(n_threads) as pool:
        list(pool.map(rank, range(len(types))))
    params = {
        "groupby": result.cell_types.column,
        "reference": "rest",
        "method": "scsc",
        "use_raw": result.genes.are_raw,
    }
    return {name: table.view(np.recarray) for name, table in tables.items()} | {"params": params}
