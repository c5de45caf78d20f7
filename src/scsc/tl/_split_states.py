"""Split the states that the user's labels cut across. Each state's main part keeps its code."""

from __future__ import annotations

from dataclasses import fields, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.counts import CellCounts, read_counts, read_size_factors
from scsc._adata.features import match_names
from scsc._adata.schema.labels import fresh_names
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.splitting import with_split_states
from scsc._adata.units import read_units
from scsc._cells import Units, sum_cells
from scsc._sums import Sums


def split_states(
    result: TwoLevelResult,
    labels: NDArray,
    main_label: NDArray,
    names: NDArray,
    layer: str | None,
    use_raw: bool,
) -> tuple[TwoLevelResult, NDArray]:
    """The result with states that each hold one of the ``labels``, and those labels."""
    old, n_states, n_labels = result.state_of_cell, len(main_label), labels.max() + 1
    moved = labels != main_label[old]
    parent, label = np.divmod(np.unique(old[moved] * n_labels + labels[moved]), n_labels)
    # A cell that is drawn in a split state goes to the part with its own label, if there is one.
    part = np.repeat(np.arange(n_states)[:, None], n_labels, axis=1)
    part[parent, label] = n_states + np.arange(len(parent))
    part = part.astype(np.min_scalar_type(part.max()))
    states, draws = part[old, labels].astype(np.intp), part[result.draws, labels[:, None]]

    source = np.concatenate([np.arange(n_states), parent])
    cells = np.flatnonzero(np.isin(old, parent))
    sums = _with_parts(result.sums, _sums_of(result, cells, states, layer, use_raw), source)
    names = np.concatenate([names, fresh_names(names, len(parent))])
    split = with_split_states(result, source, names, states=states, draws=draws, sums=sums)
    return split, np.concatenate([main_label, label])


def _sums_of(
    result: TwoLevelResult, cells: NDArray, states: NDArray, layer: str | None, use_raw: bool
) -> Sums:
    """Of some cells, with the columns of the stored sums."""
    params, stored = result.params, result.sums
    if layer is None and not use_raw:
        layer, use_raw = params.get("layer"), bool(params.get("use_raw"))
    counts = read_counts(result.adata[cells], None, layer=layer, use_raw=use_raw)
    columns = _stored_columns(result, counts)
    if (name := params.get("size_factors")) == "library":
        sizes = np.maximum(counts.totals, 1) * stored.size.sum() / stored.counts.sum()
    elif name is None:
        sizes = np.ones(len(cells))
    else:
        sizes = read_size_factors(result.data, result.mod, name, counts)[cells]

    batch = result.cell_codes.batch
    if batch.shape[1] != stored.batch.shape[1]:
        units, _ = read_units(result.data, result.mod, params["subject_key"], params["batch_key"])
        batch = units.batch[units.of_cell]
    keys = np.column_stack([result.subject_of_cell, batch])[cells].astype(np.intp)
    keys, unit = np.unique(keys, axis=0, return_inverse=True)
    sums = sum_cells(counts, Units(unit.ravel(), keys[:, 0], keys[:, 1:]), states[cells], sizes)
    columns = columns[counts.expressed]
    if (columns < 0).any():
        sums, columns = replace(sums, counts=sums.counts[:, columns >= 0]), columns[columns >= 0]
    parts = sums.counts.data, columns[sums.counts.indices], sums.counts.indptr
    return replace(
        sums, counts=sparse.csr_array(parts, (len(sums.label), len(result.genes.summed)))
    )


def _stored_columns(result: TwoLevelResult, counts: CellCounts) -> NDArray:
    """Each gene's column of the sums, or -1: by its row of var, or else by its name."""
    in_var = counts.genes.in_var
    columns = result.genes.sums_column[in_var]
    if (in_var < 0).any():
        by_name = match_names(counts.genes.names, pd.Index(result.genes.summed))
        columns = np.where(in_var < 0, by_name, columns)
    if n_lost := len(result.genes.summed) - len(np.unique(columns[columns >= 0])):
        raise ValueError(
            f"These labels cut across states, whose sums need all genes of the fit, but "
            f"{counts.place} lacks {n_lost:,}. Annotate before subsetting genes, pass use_raw=True "
            "if raw holds all counts, or name whole states with level='cell_state'."
        )
    return columns


def _with_parts(stored: Sums, parts: Sums, source: NDArray) -> Sums:
    """Replace the rows of the split states. Cells that have been removed stay in the main part."""
    is_split = np.isin(stored.label, source[parts.label])
    negative = replace(parts, counts=-parts.counts, n_cells=-parts.n_cells, size=-parts.size)
    rest = _stacked(stored.take(np.flatnonzero(is_split)), negative).pooled(source)
    emptied = rest.counts[np.flatnonzero(rest.n_cells <= 0)]
    if rest.counts.data.min(initial=0) < 0 or rest.n_cells.min() < 0 or emptied.data.any():
        raise ValueError(
            "These labels cut across states, which needs the raw counts that were fitted, but the "
            "counts at hand differ from those. Say where they are with layer= or use_raw=, or name "
            "whole states with level='cell_state'."
        )
    if rest.n_cells.any():
        rest = replace(rest, size=np.maximum(rest.size, 1e-9))
        rest = rest.take(np.flatnonzero(rest.n_cells > 0))
        parts = _stacked(parts, rest).pooled(np.arange(len(source)))
    return _stacked(stored.take(np.flatnonzero(~is_split)), parts)


def _stacked(first: Sums, second: Sums) -> Sums:
    joined = {}
    for field in fields(Sums):
        both = [getattr(sums, field.name) for sums in (first, second)]
        joined[field.name] = (
            sparse.vstack(both, "csr") if field.name == "counts" else np.concat(both)
        )
    return Sums(**joined)
