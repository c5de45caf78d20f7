"""The tree that joins states into subtypes, cell types and lineages."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._posterior.branches import branch_stability
from scsc._posterior.types import LEVEL_RESOLUTIONS
from scsc.pl._colours import brightness, of_fitted
from scsc.pl._figure import axes_for, finish, literal
from scsc.pl._labels import (
    FONT_SIZE,
    TITLES,
    beside,
    counted,
    name_ticks,
    open_frame,
    points,
    set_title,
)
from scsc.pl._legends import add_scales_below

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FINEST = 50
"""Forks beyond this many times the types' resolution, as those of split states, lie at the tips."""
_GREYS = {"lineage": ("0.3", "0.42"), "subtype": ("0.93", "0.84")}


def state_tree(
    adata: Data,
    *,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the tree of states, with the three levels and the stability of each branch.

    Each fork lies at the resolution at which it splits a type, so a value for
    :func:`scsc.tl.merge_states` can be read off. Dashed lines are the cuts that give the lineages,
    types and subtypes, which the columns beside the tree name. A branch's colour is its stability:
    the Jaccard index between its cells and the closest branch of a draw's own tree, averaged over
    the draws of all chains.

    A fit with ``cell_type_key``, ``model="original"`` or a single state has no tree; the sizes of
    its types are drawn instead.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`. On a subset, stability is that
        of the cells at hand, and branches without any are grey.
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
    result = read_two_level(adata, mod, key)
    levels = {level: result.labels(level) for level in LEVEL_RESOLUTIONS if result.has_level(level)}
    heights, names = result.tree.linkage[:, 2], result.labels("cell_state").names
    if not (np.isfinite(heights) & (heights > 0)).any():
        axes = axes_for(ax, (5, max(2.2, 1.2 + result.n_types / 5.5)))
        draw_sizes(axes, result)
        set_title(axes, "This fit has no tree: the sizes of its types")
        return finish(axes, show, ax)

    axes = axes_for(ax, (8, max(3.5, 1.8 + len(names) / 6.5)))
    open_frame(axes)
    states = _draw_tree(axes, result)
    axes.set_ylim(len(states) - 0.5, -0.5)
    axes.spines["left"].set_visible(False)
    sizes = result.cells_by_state.sum(axis=0)
    axes.yaxis.tick_right()
    axes.yaxis.set_label_position("right")
    labels = [f"state {names[state]}, {counted(sizes[state], 'cell')}" for state in states]
    name_ticks(axes, "y", labels, "states")
    left = 2.0
    for level in levels:
        _mark_cut(axes, level, result.resolution * LEVEL_RESOLUTIONS[level])
        left += _draw_level(axes, result, level, states, left) + 2
    axes.yaxis.set_tick_params(length=0, pad=left + 2)
    axes.yaxis.labelpad += 0 if len(axes.get_yticks()) else left
    return finish(axes, show, ax)


def draw_sizes(ax: Axes, result: TwoLevelResult) -> None:
    types = result.cell_types
    colours = of_fitted(result.data, result.mod, "", types, types.order).colours
    ax.barh(range(len(types)), result.cells_by_type.sum(axis=0)[types.order], color=colours)
    ax.set(xlabel="Cells", ylabel=TITLES["cell_type"], ylim=(len(types) - 0.4, -0.6))
    open_frame(ax)
    name_ticks(ax, "y", types.names[types.order], "cell types")


def _draw_tree(ax: Axes, result: TwoLevelResult) -> NDArray:
    """Draw the branches, and return the states from top to bottom."""
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection
    from matplotlib.ticker import LogLocator, NullFormatter

    linkage, resolution = result.tree.linkage, result.resolution
    # The height of a cut is inversely proportional to its resolution.
    with np.errstate(divide="ignore"):
        forks = 1 / linkage[:, 2]
    cuts = [resolution * factor for factor in LEVEL_RESOLUTIONS.values()]
    marked = np.append(forks[(forks > 0) & (forks < _FINEST * resolution)], cuts)
    root, tips = marked.min() / 1.2, marked.max() * 1.2
    forks = np.clip(forks, root, tips)
    states = _leaves(linkage, result.cell_types.rank[result.state_type])
    x, y = [tips] * len(states), list(np.argsort(states))
    lines: dict[int, list[tuple[float, float]]] = {}
    for children, fork in zip(linkage[:, :2].astype(int), forks, strict=True):
        x.append(fork)
        y.append((y[children[0]] + y[children[1]]) / 2)
        lines |= {c: [(fork, y[-1]), (fork, y[c]), (x[c], y[c])] for c in children}
    branches = LineCollection(
        [lines[node] for node in sorted(lines)],
        array=branch_stability(result.tree, result.state_of_cell, result.draws)[:-1],
        cmap=colormaps["plasma_r"].with_extremes(bad="0.85"),
        clim=(0, 1),
        linewidths=1.5,
    )
    ax.add_collection(branches)
    ax.set(xscale="log", xlim=(root, tips), xlabel="Resolution")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    ax.xaxis.set_major_formatter("{x:g}")
    add_scales_below(ax, {"Stability of the branch": branches}, 38)
    return states


def _leaves(linkage: NDArray, rank: NDArray) -> NDArray:
    """From top to bottom, as near to the order of the types as the tree allows."""
    below = [[leaf] for leaf in range(len(rank))]
    for children in linkage[:, :2].astype(int):
        first, second = sorted((below[child] for child in children), key=lambda s: rank[s].min())
        below.append(first + second)
    return np.array(below[-1])


def _mark_cut(ax: Axes, level: str, resolution: float) -> None:
    ax.axvline(resolution, color="0.4", linestyle="--", linewidth=0.7, zorder=0, label=level)
    place = ax.get_xaxis_transform()
    ax.text(resolution, 1.005, TITLES[level], transform=place, ha="center", va="bottom", size=7)


def _draw_level(
    ax: Axes, result: TwoLevelResult, level: str, states: NDArray, left: float
) -> float:
    """Draw a column of named blocks, ``left`` points beyond the axes, and return its width."""
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Rectangle
    from matplotlib.transforms import blended_transform_factory

    labels, codes = result.labels(level), result.of_state(level)[states]
    colours = of_fitted(result.data, result.mod, "", labels, codes).colours
    size = min(FONT_SIZE - 1, 0.85 * points(ax, "y") / len(states))
    width = 0.62 * (FONT_SIZE - 1) * max(len(TITLES[level]), *map(len, labels.names)) + 4
    heading = beside(ax, "right")
    place = blended_transform_factory(heading, ax.transData)
    middle, top = left + width / 2, -0.5
    ax.text(middle, 1.005, TITLES[level], transform=heading, ha="center", va="bottom", size=7)
    for index, (code, run) in enumerate(groupby(codes)):
        height = len(list(run))
        # Only the types have colours, which the other levels would have to share.
        colour = _GREYS[level][index % 2] if level in _GREYS else colours[int(top + 0.5)]
        block = Rectangle((left, top), width, height, fc=colour, ec="white", lw=0.6, label=level)
        ax.add_artist(block).set(transform=place, clip_on=False)
        ink = "white" if brightness(np.array(to_rgba(colour))) < 0.55 else "black"
        if size * height >= 5:
            name, fits = literal(labels.names[code]), min(size * height, FONT_SIZE - 1)
            style = {"ha": "center", "va": "center_baseline", "size": fits, "color": ink}
            ax.text(middle, top + height / 2, name, style, transform=place)
        top += height
    return width
