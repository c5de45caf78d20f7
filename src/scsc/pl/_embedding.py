"""A fit's labels on an embedding of the cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scsc._adata.columns import obs_column
from scsc._adata.modality import Data
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.slots import LEVELS, full_name
from scsc._arguments import check_choice, listed
from scsc._posterior.subsets import stratified_sample
from scsc.pl._colours import Colouring, colour_by
from scsc.pl._figure import finish, literal
from scsc.pl._labels import FONT_SIZE, TITLES, set_title
from scsc.pl._legends import add_legend, add_scale
from scsc.pl._panels import panels_for
from scsc.pl._point_names import name_points
from scsc.pl._positions import Positions, find_positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CELLS = 50_000
_PLAIN_COLOURS = 10
_NUMBERED = [TITLES[level] for level in (*LEVELS, "cluster")]


def embedding(
    adata: Data,
    basis: str | None = None,
    *,
    level: str | Sequence[str] | None = None,
    color: str | Sequence[str] | None = None,
    gene_symbols: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | list[Axes] | None:
    """Plot the cell types, subgroups and confidence on a UMAP or another embedding.

    Over 50,000 cells are represented by a sample of that size that holds every type.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`, or a
        subset of it.
    basis
        A key of obsm, with or without its ``X_``. The default is the UMAP or the t-SNE, or else the
        first axes of ``obsm["X_scsc"]`` or of what W-DMP clustered. Other fits fall back on the
        PCA, which is computed from ``X`` if none is stored.
    level
        Show these instead, one panel each: ``"lineage"``, ``"cell_type"``, ``"subtype"`` or
        ``"cell_state"``.
    color
        Columns of obs to show instead, or after the levels.
    gene_symbols
        The column of var with the genes' symbols, for axes that are genes.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it unless ``ax`` is
        given.
    ax
        Draw one column, by default the types, on these axes.

    Returns
    -------
    If the figure is not shown, a list of axes; or the axes alone, for one name or with ``ax``.
    """
    slots = _checked_slots(adata, mod, key, listed(level))
    columns = [full_name(key, slot) for slot in listed(level)] + listed(color)
    is_single = ax is not None or (len(columns) == 1 and isinstance(level or color, str))
    if level is None and color is None:
        columns = [full_name(key, slot) for slot in (slots if ax is None else slots[:1])]

    rng = np.random.default_rng(0)
    codes = pd.factorize(obs_column(adata, mod, full_name(key, slots[0])), use_na_sentinel=False)[0]
    rows = rng.permutation(stratified_sample(codes, _MOST_CELLS, rng))  # No group lies on top.
    titles = {full_name(key, slot): title for slot, title in TITLES.items()}
    colourings = [colour_by(adata, mod, name, rows, titles.get(name)) for name in columns]
    positions = find_positions(adata, mod, key, basis, rows, gene_symbols)

    panels = panels_for(ax, len(columns), (4.4, 3.6), "color")
    for panel, name, colouring in zip(panels, columns, colourings, strict=True):
        _draw(panel, positions, colouring, (0, 1) if name == full_name(key, "confidence") else None)
    return finish(panels[0] if is_single else panels, show, ax)


def _checked_slots(data: Data, mod: str | None, key: str, levels: list[str]) -> list[str]:
    """The fit's columns that are shown by default, once ``levels`` are known to be there."""
    result = read_fit(data, mod, key)
    if isinstance(result, TwoLevelResult):
        for level in levels:
            check_choice("level", level, LEVELS)
            result.of_state(level)
        return ["cell_type", "subgroup", "confidence"]
    if result.params.cluster == "genes":
        raise ValueError(
            f"key={key!r} holds clusters of genes, so no cell has a label. Use scsc.pl.wdmp."
        )
    if levels:
        raise ValueError("A fit of W-DMP has no levels. Name columns of obs in color.")
    return ["cluster", "confidence"]


def _draw(
    ax: Axes, positions: Positions, colouring: Colouring, limits: tuple[float, float] | None
) -> None:
    x, y = positions.points.T
    size = np.clip(16_000 / len(x), 0.8, 25)
    style: dict[str, Any] = {"s": size, "linewidths": 0, "rasterized": True}
    if colouring.palette is None:
        scale = colouring.scale
        scale.set_clim(*limits or scale.get_clim())
        style |= {"cmap": scale.cmap, "norm": scale.norm, "plotnonfinite": True}
        add_scale(ax, ax.scatter(x, y, c=colouring.values, **style))
    else:
        ax.scatter(x, y, c=colouring.colours, **style)
        add_legend(ax, {"": colouring.legend})
        _number_clusters(ax, positions, colouring)
    set_title(ax, colouring.title)
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(literal(positions.labels[0]), fontsize=FONT_SIZE + 1)
    ax.set_ylabel(literal(positions.labels[1]), fontsize=FONT_SIZE + 1)
    ax.spines[["top", "right"]].set_visible(False)


def _number_clusters(ax: Axes, positions: Positions, colouring: Colouring) -> None:
    """Many colours are hard to match with a legend, and numbers are short enough for the plot."""
    names, is_labelled = np.array(list(colouring.palette or ())), colouring.values >= 0
    if len(names) > _PLAIN_COLOURS and colouring.title in _NUMBERED and max(map(len, names)) < 4:
        cells = pd.DataFrame(positions.points[is_labelled]).groupby(colouring.values[is_labelled])
        sizes = cells.size().sort_values(ascending=False, kind="stable")
        centres = cells.median().loc[sizes.index]
        # A number would hide a small cluster, so it goes above.
        centres[1] += np.where(sizes < 0.02 * sizes.sum(), 0.03 * np.ptp(ax.get_ylim()), 0)
        name_points(ax, centres.to_numpy(), names[centres.index])
