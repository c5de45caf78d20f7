"""One row per cell type."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level

_N_MARKERS = 5


def cell_types(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Get each cell type's size, stability and best markers.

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
    One row per type with cells in ``adata``, in the order of the categories in obs.

    ``n_cells``, ``n_subjects``
        Its cells in ``adata``, and how many subjects they come from.
    ``stability``
        The mean, over the draws of all chains, of the Jaccard index between those cells and the
        cells that the draw gives the type. At 1, every draw finds just these cells.
    ``markers``
        The five genes that best set it above the other types, joined by commas.
    """
    result = read_two_level(adata, mod, key)
    types, n_types = result.cell_types, result.n_types
    cells = result.cell_codes.table(result.cells_by_state.shape)
    cells = cells @ np.eye(n_types, dtype=np.int64)[result.state_type]
    columns = {
        "n_cells": cells.sum(axis=0),
        "n_subjects": np.count_nonzero(cells, axis=0),
        "stability": _stability(result),
        "markers": [", ".join(genes) for genes in result.top_markers(_N_MARKERS)],
    }
    table = pd.DataFrame(columns, pd.Index(types.names, name="cell_type")).iloc[types.order]
    return table[table["n_cells"] > 0]


def _stability(result: TwoLevelResult) -> NDArray:
    types, n_types = result.type_of_cell, result.n_types
    sizes, total = np.bincount(types, minlength=n_types), np.zeros(n_types)
    for states, of_state in zip(result.draws.T, result.types_by_draw, strict=True):
        drawn = of_state[states]
        both = np.bincount(types[drawn == types], minlength=n_types)
        either = sizes + np.bincount(drawn, minlength=n_types)[:n_types] - both
        total += both / np.maximum(either, 1)
    return total / len(result.types_by_draw)
