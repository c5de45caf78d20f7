"""One gene's expression in each subject and cell type, from the stored sums."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.schema.result import TwoLevelResult
from scsc.pl._colours import of_fitted
from scsc.pl._samples import SampleLayout, draw_samples, frame_types

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def column_of_gene(result: TwoLevelResult, gene: str) -> int:
    """Its column of the sums, or -1 if it has no counts."""
    names, columns = result.genes.reported
    columns = columns[names == gene]
    if len(columns) > 1:
        raise ValueError(f"{len(columns)} genes are named {gene!r}. Call var_names_make_unique().")
    if len(columns) == 0:
        raise KeyError(f"{gene!r} is only in adata.raw, which this fit did not read.")
    return int(columns[0])


def draw_gene(
    ax: Axes, result: TwoLevelResult, column: int, grouping: SampleLayout, types: NDArray
) -> None:
    """Draw a dot for each subject in each of these types, and each group's median."""
    sums = result.sums
    counts = sums.counts[:, [column]].toarray().ravel() * (column >= 0)
    totals = np.zeros((*result.cells_by_type.shape, 3))
    places = sums.subject, result.state_type[sums.label]
    np.add.at(totals, places, np.column_stack([counts, sums.size, sums.n_cells]))
    counts, size, n_cells = np.moveaxis(totals[grouping.subjects][:, types], 2, 0)
    expression = counts / np.where(n_cells > 0, size, np.nan)

    largest = np.clip(1500 / len(expression), 10, 36)
    style = {"s": largest * (0.25 + 0.75 * np.sqrt(n_cells[n_cells > 0] / n_cells.max(initial=1)))}
    if not grouping.colouring.title:
        codes = types[np.nonzero(n_cells)[1]]
        style["c"] = of_fitted(result.data, result.mod, "", result.cell_types, codes).colours
    draw_samples(ax, grouping, expression, alpha=0.85, **style)
    if grouping.width and pd.Index(grouping.offset).has_duplicates:  # Bars would hide lone dots.
        medians = pd.DataFrame(expression).groupby(grouping.offset).median()
        x, half = medians.index.to_numpy()[:, None] + np.arange(len(types)), 0.4 * grouping.width
        y, x = medians.to_numpy().ravel(), x.ravel()
        ax.hlines(y, x - half, x + half, "black", linewidth=1.2, zorder=3, label="medians")

    # Logarithmic over the top few decades, and linear below them so that zeros show.
    top = np.nanmax(expression, initial=0) or 1
    linear_below = 10 ** np.floor(np.log10(top) - 1.5)
    ax.set_yscale("symlog", linthresh=linear_below, linscale=0.5)
    ticks = linear_below * np.array([0, 1, 3, 10, 30, 100, 300])
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(ylim=(0, 1.3 * top), ylabel="Normalised counts per cell")
    frame_types(ax, result.cell_types.names[types], grouping.colouring)
