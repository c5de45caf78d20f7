"""The tree that joins states into cell types."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scsc._adata.modality import Data
from scsc._adata.old_view import read_old_view
from scsc.pl._colours import of_labels, palette_of
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import name_ticks, open_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FINEST_RESOLUTION = 50


def state_tree(
    adata: Data,
    *,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the tree of states, with each fork at the resolution at which it splits a type.

    Read off a value for :func:`scsc.tl.merge_states` from it. A fit with ``cell_type_key``,
    ``model="original"`` or a single state has no tree; the sizes of its types are drawn instead.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`. The tree describes the fit,
        so a subset gives the same.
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
    stored = read_old_view(adata, mod, key, "two_level_cluster").uns
    tree, types, sums = stored["state_tree"], stored["cell_types"], stored["sums"]
    state_type, linkage = tree["state_type"], tree["linkage"]
    palette = palette_of(adata, mod, f"{key}_cell_type", types)
    colours = of_labels("", state_type, palette).colours
    sizes = np.bincount(sums["state"], sums["n_cells"], len(state_type))

    axes = axes_for(ax, (6.5, max(2.5, 1.2 + len(state_type) / 5.5)))
    open_frame(axes)
    if len(linkage) and np.isfinite(linkage[:, 2]).all():
        states = _draw_tree(axes, tree, stored["params"]["resolution"], colours)
        labels = [f"type {types[state_type[s]]}: state {s}, {sizes[s]:,.0f} cells" for s in states]
        axes.yaxis.tick_right()
        axes.spines["left"].set_visible(False)
    else:
        states = np.argsort(state_type)
        labels = list(types[state_type[states]])
        axes.barh(range(len(states)), sizes[states], color=colours[states])
        axes.set(xlabel="Cells", ylabel="Cell type")
        axes.set_title("No tree: each state is a type", fontsize="medium")
    axes.set_ylim(len(states) - 0.4, -0.6)
    name_ticks(axes, "y", labels, "states")
    return finish(axes, show, ax)


def _draw_tree(ax: Axes, tree: dict[str, Any], resolution: float, colours: NDArray) -> NDArray:
    """Draw the branches and the cut, and return the states from top to bottom."""
    from matplotlib.collections import LineCollection
    from matplotlib.ticker import LogLocator, NullFormatter
    from scipy.cluster.hierarchy import leaves_list

    linkage, finest = tree["linkage"], max(_FINEST_RESOLUTION, 2 * resolution)
    # The height of a cut is inversely proportional to its resolution.
    forks = resolution / np.maximum(linkage[:, 2] / tree["cut"], resolution / finest)
    tips, states = 1.5 * max(forks.max(), resolution), leaves_list(linkage)
    x, y, colour = [tips] * len(states), list(np.argsort(states)), list(colours)
    lines, line_colours = [], []
    for (*children, height), fork in zip(linkage[:, :3], forks, strict=True):
        first, second = map(int, children)
        x.append(fork)
        y.append((y[first] + y[second]) / 2)
        colour.append(colour[first] if height < tree["cut"] else "0.4")
        for child in (first, second):
            lines += [[(fork, y[-1]), (fork, y[child])], [(fork, y[child]), (x[child], y[child])]]
            line_colours += [colour[-1], colour[child]]
    ax.add_collection(LineCollection(lines, colors=line_colours, capstyle="projecting"))
    ax.axvline(resolution, color="black", linestyle="--", linewidth=0.8)
    ax.set(xscale="log", xlim=(min(forks.min(), resolution) / 1.5, tips), xlabel="Resolution")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    ax.xaxis.set_major_formatter("{x:g}")
    n_types = tree["state_type"].max() + 1
    counted = f"{n_types} type{'s' * int(n_types > 1)}"
    ax.set_title(f"{len(states)} states; {counted} at resolution {resolution:g}", fontsize="medium")
    return states
