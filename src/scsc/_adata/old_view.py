"""A typed result in the layout that the tests of genes and the plots still read."""

import numpy as np
import pandas as pd

from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_fit
from scsc._adata.store import Result


def read_old_view(data: Data, mod: str | None, key: str, tool: str | None = None) -> Result:
    result = read_fit(data, mod, key, tool)
    return old_view(result) if isinstance(result, TwoLevelResult) else result


def old_view(result: TwoLevelResult) -> Result:
    entries, sums = result.entries, result.sums
    subjects = pd.DataFrame(
        {
            "subgroup": result.subgroup_of_subject.astype(str).astype(object),
            "n_cells": result.cells_by_state.sum(axis=1),
        },
        pd.Index(result.subjects.names, dtype=object),
    )
    uns = entries.uns | {
        "sums": vars(sums) | {"state": sums.label, "genes": result.genes},
        "subjects": subjects,
        "cell_types": result.cell_types.names,
        "state_tree": entries.uns["state_tree"] | {"state_type": result.state_type},
    }
    var, credible, codes = dict(entries.var), result.credible, result.types_as_fitted
    uns.pop("credible", None)
    if credible and codes is not None and (codes == np.arange(len(codes))).all():
        uns["credible"] = vars(credible)
        columns = np.full(len(result.genes) + 1, -1)
        columns[credible.genes] = np.arange(len(credible.genes))
        columns[-1] = -1
        var["draws_column"] = columns[result.sums_column]
    return Result(entries.obs, entries.obsm, var, entries.varm, uns, entries.beside)
