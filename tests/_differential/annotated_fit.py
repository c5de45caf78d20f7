"""The part of a fit that differential expression reads, made from true labels without sampling."""

import numpy as np
import pandas as pd

from scsc._adata.old_counts import sum_counts
from scsc._adata.labels import read_groups
from scsc._adata.store import Result, write_result
from scsc.tl._fit_differential import add_differential


def annotated_result(adata, batch_key=()):
    subjects = read_groups(adata, None, "subject")
    types = adata.obs["cell_type"].astype("category").cat.remove_unused_categories()
    batches = [read_groups(adata, None, name).codes for name in batch_key]
    labels = np.column_stack([subjects.codes, types.cat.codes, *batches])
    keys, rows, n_cells = np.unique(labels, axis=0, return_inverse=True, return_counts=True)
    counts, genes = sum_counts(adata, None, None, rows, len(keys))
    subgroups = np.zeros(len(subjects.names), dtype=int)
    if "subgroup" in adata.obs:
        subgroups[subjects.codes] = pd.factorize(adata.obs["subgroup"], sort=True)[0]
    params = {"tool": "two_level_cluster", "subject_key": "subject", "batch_key": list(batch_key)}
    uns = {
        "params": params,
        "cell_types": types.cat.categories.to_numpy(dtype=object),
        "subjects": pd.DataFrame(
            {"subgroup": subgroups.astype(str), "n_cells": np.bincount(subjects.codes)},
            index=pd.Index(subjects.names, dtype=object),
        ).astype({"subgroup": object}),
        "state_tree": {"state_type": np.arange(len(types.cat.categories))},
        "sums": {
            "counts": counts,
            "genes": adata.var_names[genes].to_numpy(dtype=object),
            "subject": keys[:, 0],
            "state": keys[:, 1],
            "batch": keys[:, 2:],
            "n_cells": n_cells,
        },
    }
    columns = pd.Index(genes).get_indexer(range(adata.n_vars))
    return Result(obs={"cell_type": types}, var={"sums_column": columns}, uns=uns)


def annotated_fit(adata, batch_key=(), key="scsc"):
    result = annotated_result(adata, batch_key)
    add_differential(result, adata.var_names, key)
    write_result(adata, key, result)
    return adata
