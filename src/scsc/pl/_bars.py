"""Proportions as stacked bars."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scsc.pl._colours import Colouring, of_labels
from scsc.pl._distinct import distinct
from scsc.pl._labels import name_ticks, open_frame
from scsc.pl._legends import add_legend, add_scales_below, add_strips

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMES = 80


def bars_size(names: pd.Index) -> tuple[float, float]:
    if len(names) > _MOST_NAMES:
        return 10, 4.5
    return max(6, 4 + len(names) / 8), 4 + max(map(len, names)) / 14


def draw_bars(ax: Axes, means: pd.DataFrame, palette: dict[str, Any]) -> None:
    """One bar for each row, with the columns stacked from the top, as a legend lists them."""
    edges, top = np.arange(len(means) + 1) - 0.5, np.ones(len(means))
    for name, column in means.items():
        bottom = top - column.to_numpy()
        ax.stairs(top, edges, baseline=bottom, fill=True, color=palette[name], linewidth=0)
        top = bottom
    if len(means) <= _MOST_NAMES:
        ax.vlines(edges, 0, 1, "white", linewidth=0.6)
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1), ylabel="Proportion", yticks=[0, 0.25, 0.5, 0.75])
    open_frame(ax)


def draw_annotated_bars(
    ax: Axes, means: pd.DataFrame, title: str, palette: dict[str, Any], strips: Sequence[Colouring]
) -> None:
    """The same under colour bars, by which the rows are sorted. The index's name is their noun."""
    # Groups have an order that means something, and subjects seldom do.
    last = -means.iloc[:, 0] if means.index.name == "subject" else np.arange(len(means))
    order = np.lexsort([last, *(strip.values for strip in reversed(strips))])
    parts = of_labels(title, np.arange(len(palette)), palette)
    _, *strips = distinct([parts, *(strip.take(order) for strip in strips)])
    draw_bars(ax, means.iloc[order], palette)
    name_ticks(ax, "x", means.index[order], f"{means.index.name}s")
    if strips:
        add_strips(ax, strips)
    add_legend(ax, {each.title: each.legend for each in (parts, *strips)})
    if scales := {strip.title: strip.scale for strip in strips if strip.palette is None}:
        labels = ax.xaxis.get_tightbbox() or ax.bbox
        add_scales_below(ax, scales, labels.height * 72 / ax.figure.dpi + 12)
