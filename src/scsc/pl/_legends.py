"""Legends, colour scales and colour strips around a plot."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from scsc.pl._figure import literal
from scsc.pl._labels import FONT_SIZE, LINE_HEIGHT, beside, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable

    from scsc.pl._colours import Colouring

_MOST_LEGEND_ENTRIES = 40
_STRIP_POINTS = 11
_SCALE_POINTS, _LONGEST_SCALE = 7, 130

_Row = tuple[str, Any, str]
"""A legend's label, colour and font weight."""
_BLANK: _Row = ("", "none", "normal")


def add_legend(ax: Axes, sections: Mapping[str, Mapping[str, Any]]) -> None:
    """List the colours of one or more variables to the right of the axes."""
    from matplotlib.patches import Patch

    columns = _pack(sections, max(int(points(ax, "y") / FONT_SIZE / LINE_HEIGHT), 2))
    if not columns:
        return
    longest = max(map(len, columns))
    rows = [row for column in columns for row in column + [_BLANK] * (longest - len(column))]
    legend = ax.legend(
        [Patch(facecolor=colour, linewidth=0) for _, colour, _ in rows],
        ["-"] * len(rows),  # Older matplotlib would drop a label that starts with "_".
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=len(columns),
        fontsize=FONT_SIZE,
        frameon=False,
        borderpad=0,
        labelspacing=0.25,
        handlelength=0.8,
        handletextpad=0.4,
        columnspacing=0.8,
    )
    for text, (label, _, weight) in zip(legend.get_texts(), rows, strict=True):
        text.set(text=literal(label), fontweight=weight)


def _pack(sections: Mapping[str, Mapping[str, Any]], capacity: int) -> list[list[_Row]]:
    """Columns of a legend. A section that does not fit below the last one starts a new column."""
    columns: list[list[_Row]] = []
    for title, entries in sections.items():
        if not entries:
            continue
        if len(entries) > _MOST_LEGEND_ENTRIES:
            entries = {f"{len(entries):,} values": "none"}
        rows: list[_Row] = [(title, "none", "bold")] if title else []
        rows += [(label, colour, "normal") for label, colour in entries.items()]
        if columns and len(columns[-1]) + len(rows) <= capacity:
            columns[-1] += rows
        else:
            columns += [rows[start : start + capacity] for start in range(0, len(rows), capacity)]
    return columns


def add_scale(ax: Axes, scale: ScalarMappable, label: str = "") -> None:
    """Draw a colour scale to the right of the axes."""
    height = min(_LONGEST_SCALE / points(ax, "y"), 1)
    bounds = _SCALE_POINTS, (1 - height) / 2, _SCALE_POINTS, height
    bar = ax.figure.colorbar(scale, ax.inset_axes(bounds, transform=beside(ax, "right")))
    bar.set_label(literal(label), fontsize=FONT_SIZE)
    bar.ax.tick_params(labelsize=FONT_SIZE, length=2)


def add_scales_below(ax: Axes, scales: Mapping[str, ScalarMappable], drop: float = 6) -> None:
    """Draw colour scales side by side, ``drop`` points below the axes."""
    step, place = 1 / len(scales), beside(ax, "bottom")
    width = min(0.8 * step, _LONGEST_SCALE / points(ax, "x"))
    for index, (label, scale) in enumerate(scales.items()):
        bounds = (index + 0.5) * step - width / 2, -_SCALE_POINTS - drop, width, _SCALE_POINTS
        bar = ax.figure.colorbar(scale, ax.inset_axes(bounds, transform=place), location="bottom")
        room = max(int(step * points(ax, "x") / 5.5), 10)
        bar.set_label(textwrap.fill(literal(label), room), fontsize=FONT_SIZE)
        bar.ax.locator_params(nbins=3)
        bar.ax.tick_params(labelsize=FONT_SIZE, length=2)


def explain_colours(ax: Axes, colouring: Colouring) -> None:
    """A legend for labels, or a scale for numbers."""
    if colouring.palette is None:
        add_scale(ax, colouring.scale, colouring.title)
    else:
        add_legend(ax, {colouring.title: colouring.legend})


def add_strips(ax: Axes, colourings: Sequence[Colouring]) -> None:
    """Draw one row of colours per variable above the axes, the first one nearest."""
    bounds = 0, 3, 1, len(colourings) * _STRIP_POINTS
    strips = ax.inset_axes(bounds, transform=beside(ax, "top"), frame_on=False, xticks=[])
    colours = [colouring.colours for colouring in colourings]
    strips.imshow(colours, aspect="auto", interpolation="nearest", origin="lower")
    for boundary in range(1, len(colours)):
        strips.axhline(boundary - 0.5, color="white", linewidth=1.5)
    titles = [literal(colouring.title) for colouring in colourings]
    strips.set_yticks(range(len(titles)), titles, fontsize=FONT_SIZE - 1)
    strips.tick_params(length=0)
    strips.grid(False)
