"""The genes that set cell types or groups of subjects apart, as a heatmap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from scsc._adata.modality import Data
from scsc._adata.schema.differential import without_key
from scsc._adata.schema.result import read_two_level
from scsc._adata.symbols import gene_named, symbols_of
from scsc._arguments import check_count, listed
from scsc.pl._effect_tables import Effects, tested_effects, type_effects
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import add_footnote, add_note, name_ticks, set_title
from scsc.pl._legends import add_scale, add_strips

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def effects(
    adata: Data,
    groupby: str = "cell_type",
    *,
    genes: str | Sequence[str] | None = None,
    n_genes: int | None = None,
    cell_type: str | int | None = None,
    gene_symbols: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the log2 fold changes of the top genes as a heatmap.

    Cell types are drawn against their mean, and a type's top genes are those whose log1p expression
    exceeds that of the next type by most. Other groupings show their stored test, with a dot on
    each call; their top genes are the calls whose intervals lie farthest from zero.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`.
    groupby
        ``"cell_type"``, ``"subgroup"``, or what was passed to
        :func:`scsc.tl.differential_expression`. A test with one comparison has a row for the shared
        effect and for each cell type. A test with several has a row for each, of shared effects.
    genes
        Draw these genes instead of the top ones.
    n_genes
        Top genes per group, the reference included. By default there are at most 50 in all, and 15
        per group.
    cell_type
        Show only a test's effects in this type, or with ``"all"`` the shared ones.
    gene_symbols
        The column of var with the genes' symbols.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it unless ``ax`` is
        given.
    ax
        Draw on these axes.

    Returns
    -------
    The axes of the heatmap, if the figure is not shown.
    """
    result, groupby = read_two_level(adata, mod, key), without_key(groupby, key)
    n_genes = None if n_genes is None else check_count("n_genes", n_genes)
    names = [gene_named(result.adata, gene, gene_symbols) for gene in listed(genes)]
    if genes is not None and not names:
        raise ValueError("genes is empty. Give at least one name, or None.")
    if groupby != "cell_type":
        found = tested_effects(result, groupby, cell_type, names, n_genes)
    elif cell_type is None:
        found = type_effects(result, names, n_genes)
    else:
        raise ValueError("cell_type picks from a test of subjects, such as groupby='subgroup'.")
    symbols = symbols_of(result.adata, found.values.columns, gene_symbols)
    n_rows, n_columns = found.values.shape
    axes = axes_for(ax, (max(4.5, 2.6 + n_columns / 6.5), max(2.2, 1.7 + n_rows / 5.5)))
    if n_rows:
        _draw(axes, found, symbols)
    else:
        add_note(axes, found.note)
    return finish(axes, show, ax)


def _draw(ax: Axes, found: Effects, genes: list[str]) -> None:
    from matplotlib import colormaps

    values = found.values.to_numpy(float)
    # A gene with a few counts can have any fold change, so the calls set the scale.
    sure = values if found.called is None or not found.called.any() else values[found.called]
    reach = np.nanmax(np.abs(sure), initial=0) or 1
    colour_map = colormaps["RdBu_r"].with_extremes(bad="0.8")
    image = ax.imshow(
        values, colour_map, vmin=-reach, vmax=reach, aspect="auto", interpolation="none"
    )
    if found.called is not None:
        rows, columns = np.nonzero(found.called)
        is_dark = np.abs(values[found.called]) > 0.6 * reach
        ax.scatter(columns, rows, 4, np.where(is_dark, "white", "black"), linewidths=0)
    name_ticks(ax, "x", genes, "genes")
    noun = found.values.index.name
    name_ticks(ax, "y", found.values.index, f"{noun.lower() or 'group'}s")
    ax.set_ylabel(ax.get_ylabel() or noun)
    ax.grid(False)
    if found.highest_in is not None:
        add_strips(ax, [found.highest_in])
    add_scale(ax, image, found.unit)
    add_footnote(ax, found.note)
    if found.title:
        set_title(ax, found.title)
