"""The frame of an overview figure, and the panel that only overviews have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scsc._adata.modality import Data
from scsc.pl._colours import default_palette
from scsc.pl._composition import composition
from scsc.pl._labels import add_note, open_frame
from scsc.pl._legends import add_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _ROW_HEIGHT = 15, 4.2


def overview_panels(rows: Sequence[Sequence[float]]) -> list[Axes]:
    """Axes of these relative widths. Each has a subfigure, so its legend squeezes no other."""
    from matplotlib import pyplot as plt

    figure = plt.figure(figsize=(_WIDTH, _ROW_HEIGHT * len(rows)), layout="constrained")
    return [
        cell.subplots()
        for row, widths in zip(
            figure.subfigures(len(rows), squeeze=False, hspace=0.04).flat, rows, strict=True
        )
        for cell in row.subfigures(1, len(widths), False, 0.03, width_ratios=widths).flat
    ]


def draw_composition(ax: Axes, data: Data, key: str, mod: str | None) -> None:
    """A subset may lack the cells behind this panel, which is no reason to lose the others."""
    try:
        composition(data, key=key, mod=mod, ax=ax)
    except ValueError as error:
        add_note(ax, str(error))


def draw_counts(ax: Axes, posteriors: Mapping[str, NDArray]) -> None:
    """Posteriors of numbers of clusters; entry n of each is the probability of n."""
    palette, width = default_palette(list(posteriors)), 0.8 / len(posteriors)
    for index, (name, posterior) in enumerate(posteriors.items()):
        counts = np.flatnonzero(posterior)
        x, colour = counts + width * (index + 0.5) - 0.4, palette[name]
        # The edge keeps a bar visible among many numbers.
        ax.bar(x, posterior[counts], width, color=colour, edgecolor=colour, linewidth=1)
    longest = max(map(len, posteriors.values()))
    ax.set(xlim=(0.2 - longest / 30, longest * 1.03), ylim=(0, 1))
    ax.set(xlabel="Number", ylabel="Posterior probability")
    ax.locator_params(axis="x", integer=True)
    open_frame(ax)
    add_legend(ax, {"": palette})
