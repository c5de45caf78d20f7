"""One row per cell type."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._adata.symbols import symbols_by_gene
from scsc._sums import sum_by

_N_MARKERS, _N_CANDIDATES = 5, 200


def cell_types(
    adata: Data, *, gene_symbols: str | None = None, key: str = "scsc", mod: str | None = None
) -> pd.DataFrame:
    """Get each cell type's size, stability and best markers.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`, or a subset of it.
    gene_symbols
        The column of var that names the markers, in place of ``var_names``.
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
        Five genes to name it by, joined by commas. Of the 200 that the test ranks highest, these
        are the most plentiful and exclusive: with mean counts of x in the type and y elsewhere,
        they have the largest ``(log1p(x) - log1p(y)) * (1 - y / x) ** 2``.
    """
    result = read_two_level(adata, mod, key)
    types, n_types = result.cell_types, result.n_types
    cells = result.cell_codes.table(result.cells_by_state.shape)
    cells = sum_by(result.state_type, cells.T, n_types).T
    symbols = symbols_by_gene(result.adata, gene_symbols)
    columns = {
        "n_cells": cells.sum(axis=0),
        "n_subjects": np.count_nonzero(cells, axis=0),
        "stability": _stability(result),
        "markers": [", ".join(symbols.get(g, g) for g in genes) for genes in _markers(result)],
    }
    table = pd.DataFrame(columns, pd.Index(types.names, name="cell_type")).iloc[types.order]
    return table[table["n_cells"] > 0]


def _markers(result: TwoLevelResult) -> list[pd.Index]:
    """The surest genes are often those that differ a little in every cell, as ribosomal ones do."""
    sums, genes = result.type_sums, result.genes
    counts = sum_by(sums.label, sums.counts, result.n_types)
    sizes, totals = np.bincount(sums.label, sums.size, result.n_types), counts.sum(axis=0)
    # The markers were ranked before or after any renaming of the genes.
    fitted, current, markers = pd.Index(genes.summed), pd.Index(genes.current), []
    for code, candidates in enumerate(genes.top_markers(_N_CANDIDATES)):
        found = (np.flatnonzero(names.isin(candidates)) for names in (fitted, current))
        columns = max(found, key=len)
        own = counts[[code]].toarray()[0, columns]
        others = (totals[columns] - own) / max(sizes.sum() - sizes[code], 1e-9)
        own = own / max(sizes[code], 1e-9)
        gain = (np.log1p(own) - np.log1p(others)) * (1 - others / np.maximum(own, 1e-9)) ** 2
        markers.append(current[columns[np.argsort(-gain, kind="stable")[:_N_MARKERS]]])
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
