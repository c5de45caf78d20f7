"""The components of one draw of a W-DMP fit, for an overview that has a single cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.schema.wdmp import WdmpResult
from scsc.get._density import component_curves
from scsc.pl._bars import draw_bars
from scsc.pl._colours import default_palette
from scsc.pl._density import draw_histogram
from scsc.pl._figure import literal
from scsc.pl._labels import FONT_SIZE, name_ticks
from scsc.pl._legends import add_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_components(
    weights_ax: Axes, atoms_ax: Axes, result: WdmpResult, features: list[str]
) -> None:
    """The groups' weights of the components, and where the components lie.

    Components swap places between draws and cannot be averaged, so this is the last draw that has
    the most probable number of them.
    """
    occupied = result.atoms.cluster >= 0
    numbers = occupied.sum(axis=1)
    draw = np.flatnonzero(numbers == np.bincount(numbers).argmax())[-1]
    components = np.flatnonzero(occupied[draw])
    components = components[np.argsort(-result.atoms.weights[draw, components].sum(axis=1))]
    weights = result.atoms.weights[draw, components][:, result.group_order]
    palette = default_palette([f"c{rank + 1}" for rank in range(len(components))])

    draw_bars(
        weights_ax, pd.DataFrame((weights / weights.sum(axis=0)).T, None, list(palette)), palette
    )
    name_ticks(weights_ax, "x", result.groups[result.group_order], "groups")
    weights_ax.set_xlabel(weights_ax.get_xlabel() or literal(result.params.group_key))
    add_legend(weights_ax, {"Component": palette})
    weights_ax.set_title("One cluster: weights of its components in one draw", fontsize="medium")
    if result.histogram is None:
        _draw_means(atoms_ax, result, draw, components, weights.mean(axis=1), features)
        name_ticks(atoms_ax, "y", palette, "components")
    else:
        _draw_curves(atoms_ax, result, draw, components, palette, features[0])
    atoms_ax.set_title("The components of that draw", fontsize="medium")


def _draw_curves(
    ax: Axes, result: WdmpResult, draw: int, components: NDArray, palette: dict[str, Any], name: str
) -> None:
    assert result.histogram is not None
    grid = draw_histogram(ax, result, result.group_order, name)
    sizes = result.histogram.counts.sum(axis=1)
    shares = result.atoms.weights[draw] @ sizes / sizes.sum()
    heights = component_curves(result, grid, False)[draw] * shares
    for component, colour in zip(components, palette.values(), strict=True):
        ax.plot(grid, heights[:, component], color=colour)
    ax.plot(grid, heights.sum(axis=1), color="black", linewidth=0.8, linestyle="--")
    ax.set_ylim(0, None)
    add_legend(ax, {"Component": palette | {"Sum": "black"}})


def _draw_means(
    ax: Axes, result: WdmpResult, draw: int, components: NDArray, shares: NDArray, names: list[str]
) -> None:
    offsets = result.atoms.means[draw, components] - result.cluster_means[0]
    variances = result.atoms.variances[draw, components] + offsets**2
    scores = offsets / np.sqrt(np.average(variances, axis=0, weights=shares))
    image = ax.imshow(scores, "RdBu_r", vmin=-2, vmax=2, aspect="auto", interpolation="nearest")
    bar = ax.figure.colorbar(image, ax=ax, label="Mean, in deviations of the cluster")
    bar.ax.tick_params(labelsize=FONT_SIZE)
    ax.set_ylabel("Component")
    name_ticks(ax, "x", names, "dimensions")
    ax.grid(False)
