"""One row per cell type."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._sums import sum_by

_N_MARKERS, _N_CANDIDATES = 5, 200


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
        Five genes to name it by, joined by commas: of those that the test ranks highest, the
        ones whose log(1 + count per cell) exceeds that of the other cells most.
    """
    result = read_two_level(adata, mod, key)
    types, n_types = result.cell_types, result.n_types
    cells = result.cell_codes.table(result.cells_by_state.shape)
    cells = sum_by(result.state_type, cells.T, n_types).T
    columns = {
        "n_cells": cells.sum(axis=0),
        "n_subjects": np.count_nonzero(cells, axis=0),
        "stability": _stability(result),
        "markers": _markers(result),
    }
    table = pd.DataFrame(columns, pd.Index(types.names, name="cell_type")).iloc[types.order]
    return table[table["n_cells"] > 0]


def _markers(result: TwoLevelResult) -> list[str]:
    """The surest genes are often those that differ a little in every cell, as ribosomal ones do."""
    sums, genes = result.type_sums, pd.Index(result.genes.summed)
    counts = sum_by(sums.label, sums.counts, result.n_types)
    sizes, totals = np.bincount(sums.label, sums.size, result.n_types), counts.sum(axis=0)
    markers = []
    for code, candidates in enumerate(result.genes.top_markers(_N_CANDIDATES)):
        columns = np.flatnonzero(genes.isin(candidates))
        own = counts[[code]].toarray()[0, columns]
        others = (totals[columns] - own) / max(sizes.sum() - sizes[code], 1e-9)
        gain = np.log1p(own / max(sizes[code], 1e-9)) - np.log1p(others)
        markers.append(", ".join(genes[columns[np.argsort(-gain, kind="stable")[:_N_MARKERS]]]))
    return markers


def _stability(result: TwoLevelResult) -> NDArray:
    types, n_types = result.type_of_cell, result.n_types
    sizes, total = np.bincount(types, minlength=n_types), np.zeros(n_types)
    for states, of_state in zip(result.draws.T, result.types_by_draw, strict=True):
        drawn = of_state[states]
        both = np.bincount(types[drawn == types], minlength=n_types)
        either = sizes + np.bincount(drawn, minlength=n_types)[:n_types] - both
        total += both / np.maximum(either, 1)
    return total / len(result.types_by_draw)
