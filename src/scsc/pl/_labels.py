"""Names, titles and notes that take only the room there is."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, cast

from scsc.pl._figure import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Transform


FONT_SIZE = 8
_SMALLEST_FONT = 5.5
LINE_HEIGHT = 1.3

TITLES = {
    "lineage": "Lineage",
    "cell_type": "Cell type",
    "subtype": "Subtype",
    "cell_state": "State",
    "cluster": "Cluster",
    "subgroup": "Subgroup",
    "subject": "Subject",
    "confidence": "Confidence",
}
"""What to call the columns that a fit writes."""


def points(ax: Axes, axis: Literal["x", "y"]) -> float:
    """The length of an axis, before the figure's layout is settled."""
    return (ax.bbox.width if axis == "x" else ax.bbox.height) * 72 / ax.figure.dpi


def beside(ax: Axes, side: Literal["right", "top", "bottom"]) -> Transform:
    """Coordinates in points from a side of the axes, and in shares along it."""
    from matplotlib.transforms import Affine2D, ScaledTranslation, blended_transform_factory

    corner = ScaledTranslation(1, side == "top", cast(Any, ax.transAxes))
    across = Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans + corner
    parts = (across, ax.transAxes) if side == "right" else (ax.transAxes, across)
    return blended_transform_factory(*parts)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def set_title(ax: Axes, text: str) -> None:
    """In as many lines as the width needs."""
    ax.set_title(textwrap.fill(literal(text), max(int(points(ax, "x") / 5), 30)), fontsize=10)


def name_ticks(ax: Axes, axis: Literal["x", "y"], names: Iterable[object], items: str) -> None:
    """Name the positions 0, 1, ...; if no legible font fits, say how many there are instead."""
    labels, ruler = [literal(name) for name in names], ax.xaxis if axis == "x" else ax.yaxis
    room = points(ax, axis) / len(labels)
    size = min(FONT_SIZE, room / LINE_HEIGHT)
    if size < _SMALLEST_FONT:
        ruler.set_ticks([])
        ruler.set_label_text(f"{len(labels):,} {items}")
        return
    upright = axis == "y" or 0.75 * max(map(len, labels)) * size < room
    turn: dict[str, Any] = {"rotation": 0 if upright else 90}
    if not upright and room > 2.5 * size:
        turn = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ruler.set_ticks(range(len(labels)), labels, fontsize=size, **turn)
    ruler.set_tick_params(length=2)


def add_note(ax: Axes, text: str) -> None:
    """Say why a panel is empty."""
    lines = textwrap.fill(literal(text), max(int(points(ax, "x") / 6), 20))
    ax.text(0.5, 0.5, lines, ha="center", va="center", fontsize=9, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])


def add_footnote(ax: Axes, text: str) -> None:
    """Small print under the label of the x axis."""
    if lines := textwrap.fill(literal(text), max(int(points(ax, "x") / 4.2), 30)):
        place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
        ax.annotate(
            lines, (0.5, 0), (0, -3), ha="center", va="top", size=FONT_SIZE - 1, c="0.3", **place
        )


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=FONT_SIZE)
    ax.grid(False)
