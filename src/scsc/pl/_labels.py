"""Names, legends and colour strips that take only the room there is."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from scsc.pl._figure import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from scsc.pl._colours import Colouring

FONT_SIZE = 8
_SMALLEST_FONT = 5.5
_LINE_HEIGHT = 1.3
_MOST_LEGEND_ENTRIES = 40
_STRIP_POINTS = 11

_Row = tuple[str, Any, str]
"""A legend's label, colour and font weight."""
_BLANK: _Row = ("", "none", "normal")


def points(ax: Axes, axis: Literal["x", "y"]) -> float:
    """The length of an axis, before the figure's layout is settled."""
    return (ax.bbox.width if axis == "x" else ax.bbox.height) * 72 / ax.figure.dpi


def name_ticks(ax: Axes, axis: Literal["x", "y"], names: Iterable[object], items: str) -> None:
    """Name the positions 0, 1, ...; if no legible font fits, say how many there are instead."""
    labels, ruler = [literal(name) for name in names], ax.xaxis if axis == "x" else ax.yaxis
    room = points(ax, axis) / len(labels)
    size = min(FONT_SIZE, room / _LINE_HEIGHT)
    if size < _SMALLEST_FONT:
        ruler.set_ticks([])
        ruler.set_label_text(f"{len(labels):,} {items}")
        return
    upright = axis == "y" or max(map(len, labels)) * size < room
    ruler.set_ticks(range(len(labels)), labels, fontsize=size, rotation=0 if upright else 90)
    ruler.set_tick_params(length=2)


def add_legend(ax: Axes, sections: Mapping[str, Mapping[str, Any]]) -> None:
    """List the colours of one or more variables to the right of the axes."""
    from matplotlib.patches import Patch

    columns = _pack(sections, max(int(points(ax, "y") / FONT_SIZE / _LINE_HEIGHT), 2))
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
        if len(entries) > _MOST_LEGEND_ENTRIES:
            entries = {f"{len(entries):,} values": "none"}
        rows: list[_Row] = [(title, "none", "bold")] if title else []
        rows += [(label, colour, "normal") for label, colour in entries.items()]
        if columns and len(columns[-1]) + len(rows) <= capacity:
            columns[-1] += rows
        else:
            columns += [rows[start : start + capacity] for start in range(0, len(rows), capacity)]
    return columns


def add_strips(ax: Axes, colourings: Sequence[Colouring]) -> None:
    """Draw one row of colours per variable above the axes, the first one nearest."""
    height = len(colourings) * _STRIP_POINTS / points(ax, "y")
    strips = ax.inset_axes((0, 1.01, 1, height), frame_on=False, xticks=[])
    colours = [colouring.colours for colouring in colourings]
    strips.imshow(colours, aspect="auto", interpolation="nearest", origin="lower")
    for boundary in range(1, len(colours)):
        strips.axhline(boundary - 0.5, color="white", linewidth=1.5)
    titles = [literal(colouring.title) for colouring in colourings]
    strips.set_yticks(range(len(titles)), titles, fontsize=FONT_SIZE - 1)
    strips.tick_params(length=0)
    strips.grid(False)


def add_note(ax: Axes, text: str) -> None:
    """Say why a panel is empty."""
    lines = textwrap.fill(literal(text), max(int(points(ax, "x") / 6), 20))
    ax.text(0.5, 0.5, lines, ha="center", va="center", fontsize=9, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=FONT_SIZE)
    ax.grid(False)
