"""Proportions of the clusters in groups of cells."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from scsc import get
from scsc._adata.modality import Data
from scsc._adata.old_view import read_old_view
from scsc.pl._colours import Colouring, of_labels, palette_of
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import add_legend, add_strips, name_ticks, open_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_INTERVALS = 15
_MOST_NAMES = 80


def composition(
    adata: Data,
    by: str = "subgroup",
    *,
    kind: Literal["intervals", "bars"] | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the proportions of the cell types, or the weights of W-DMP's clusters.

    Parameters
    ----------
    adata, by
        As in :func:`scsc.get.composition`, which gives the numbers.
    kind
        ``"intervals"`` draws each posterior mean with its 95% interval, and is the default for up
        to 15 groups. ``"bars"`` stacks the means, ordered by subgroup or by ``psi_key``.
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
    The axes, if the figure is not shown.
    """
    if kind not in (None, "intervals", "bars"):
        raise ValueError(f"kind must be 'intervals', 'bars' or None, not {kind!r}.")
    table = get.composition(adata, by, key=key, mod=mod)
    stored = read_old_view(adata, mod, key).uns
    params, groups, types = stored["params"], table["group"].unique(), table["cell_type"].unique()
    if params["tool"] == "wdmp":
        title = column = params["group_key"]
        type_title, type_column, fitted = "Cluster", f"{key}_cluster", stored["groups"]
    else:
        title, type_title, type_column = by.capitalize(), "Cell type", f"{key}_cell_type"
        column = params["subject_key"] if by == "subject" else f"{key}_subgroup"
        fitted = groups

    if kind == "intervals" or (kind is None and len(groups) <= _MOST_INTERVALS):
        palette = palette_of(adata, mod, column, fitted)
        axes = axes_for(
            ax, (np.clip(2.5 + len(types) * max(len(table) / len(types), 4) / 16, 5, 14), 4)
        )
        _draw_intervals(axes, table, palette)
        name_ticks(axes, "x", types, f"{type_title.lower()}s")
        axes.set_xlabel(axes.get_xlabel() or type_title)
        add_legend(axes, {title: {group: palette[group] for group in groups}})
    else:
        means = table.pivot(index="group", columns="cell_type", values="proportion")
        means = means.loc[groups, types]
        blocks = _blocks(adata, mod, key, stored, by, means.index)
        order = np.lexsort([-means.iloc[:, 0], *(codes for codes, _ in blocks)])
        strips = [strip._replace(colours=strip.colours[order]) for _, strip in blocks]
        palette = palette_of(adata, mod, type_column, types)
        axes = axes_for(
            ax, (max(7, 4 + len(groups) / 8) if len(groups) <= _MOST_NAMES else 10, 4.5)
        )
        _draw_bars(axes, means.iloc[order], palette)
        name_ticks(
            axes, "x", means.index[order], "groups" if params["tool"] == "wdmp" else f"{by}s"
        )
        if strips:
            add_strips(axes, strips)
        add_legend(axes, {type_title: palette} | {strip.title: strip.legend for strip in strips})
    return finish(axes, show, ax)


def _draw_intervals(ax: Axes, table: pd.DataFrame, palette: dict[str, Any]) -> None:
    (group, groups), (cell_type, types) = (pd.factorize(table[c]) for c in ("group", "cell_type"))
    x = cell_type + 0.8 * (group + 0.5) / len(groups) - 0.4
    colours = of_labels("", group, {name: palette[name] for name in groups}).colours
    for shaded in range(1, len(types), 2):
        ax.axvspan(shaded - 0.5, shaded + 0.5, color="0.95", linewidth=0, zorder=0)
    ax.vlines(x, table["lower"], table["upper"], color=colours, linewidth=1.2)
    ax.scatter(x, table["proportion"], np.clip(1500 / len(table), 4, 20), colours, clip_on=False)
    ax.set(xlim=(-0.5, len(types) - 0.5), ylim=(0, None), ylabel="Proportion, with 95% interval")
    open_frame(ax)


def _draw_bars(ax: Axes, means: pd.DataFrame, palette: dict[str, Any]) -> None:
    edges, bottom = np.arange(len(means) + 1) - 0.5, np.zeros(len(means))
    for name, column in means.items():
        top = bottom + column.to_numpy()
        ax.stairs(top, edges, baseline=bottom, fill=True, color=palette[name], linewidth=0)
        bottom = top
    if len(means) <= _MOST_NAMES:
        ax.vlines(edges, 0, 1, "white", linewidth=0.6)
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1), ylabel="Proportion", yticks=[0, 0.25, 0.5, 0.75])
    open_frame(ax)


def _blocks(
    data: Data, mod: str | None, key: str, stored: dict[str, Any], by: str, groups: pd.Index
) -> list[tuple[np.ndarray, Colouring]]:
    """The coarser grouping of the groups, if there is one: its codes and its colours."""
    if by == "subject":
        subgroups = stored["subjects"]["subgroup"].astype(int)
        codes, levels = subgroups[groups].to_numpy(), np.unique(subgroups).astype(str)
        title, column = "Subgroup", f"{key}_subgroup"
    elif "psi_key" in stored["params"]:
        codes, levels = stored["psi"]["blocks"][stored["group_order"]], stored["psi"]["levels"]
        title = column = stored["params"]["psi_key"]
    else:
        return []
    return [(codes, of_labels(title, codes, palette_of(data, mod, column, levels)))]
