"""Names at places in a plot, as far as there is room."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scsc.pl._figure import literal
from scsc.pl._labels import FONT_SIZE, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def name_points(ax: Axes, xy: NDArray, names: Iterable[str], gap: float = 0) -> None:
    """Write each name on its point, or ``gap`` points inward of it, unless another is there."""
    from matplotlib.patheffects import withStroke

    limits, size = np.array([ax.get_xlim(), ax.get_ylim()]), FONT_SIZE - 1
    shares = (xy - limits[:, 0]) / np.ptp(limits, axis=1)
    style: dict[str, Any] = {"textcoords": "offset points", "size": size, "va": "center"}
    style["path_effects"] = [withStroke(linewidth=2, foreground="white")]
    taken: list[tuple[float, float, float]] = []
    for point, share, name in zip(xy, shares, names, strict=True):
        # The layout may yet shrink the axes.
        x, y = 0.75 * share * (points(ax, "x"), points(ax, "y"))
        side, half = 0 if not gap else 1 if share[0] < 0.5 else -1, 0.35 * size * len(name)
        x += side * (gap + half)
        if all(abs(y - row) > size or abs(x - at) > half + other for at, row, other in taken):
            taken.append((x, y, half))
            align = ("center", "left", "right")[side]
            ax.annotate(literal(name), point, (side * gap, 0), ha=align, **style)
