"""Figures with one panel for each name that the user gave."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = 3


def panels_for(ax: Axes | None, count: int, size: tuple[float, float], argument: str) -> list[Axes]:
    """The user's axes, or a new grid of panels of this many inches each."""
    from matplotlib import pyplot as plt

    if count == 0:
        raise ValueError(f"{argument} is empty. Give at least one name, or None.")
    if ax is not None:
        if count > 1:
            raise ValueError(f"ax holds one panel, but {argument} has {count} names. Give one.")
        return [ax]
    n_columns, n_rows = min(count, COLUMNS), math.ceil(count / COLUMNS)
    figure = plt.figure(figsize=(size[0] * n_columns, size[1] * n_rows), layout="constrained")
    grid = figure.add_gridspec(n_rows, n_columns)
    return [figure.add_subplot(grid[index]) for index in range(count)]
