"""The groups' densities under a W-DMP fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc import get
from scsc._adata.columns import not_found
from scsc._adata.modality import Data, modality
from scsc._adata.store import read_result
from scsc.pl._colours import palette_of
from scsc.pl._figure import axes_for, finish, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_POINTS = 400
_MOST_COLOURS = 20


def density(
    adata: Data,
    groups: str | Sequence[str] | None = None,
    *,
    key: str = "wdmp",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot each group's posterior mean density over a histogram of the groups' values.

    Up to 20 groups get a colour each. More are coloured by their level of ``psi_key``, if any.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.wdmp` in one dimension.
    groups
        The groups to draw; by default, all that were fitted. Name one to check its fit.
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
    stored = read_result(modality(adata, mod), key, "wdmp").uns
    edges = stored["histogram"]["edges"] if "histogram" in stored else np.arange(2)
    margin = 0.04 * np.ptp(edges)
    grid = np.linspace(edges[0] - margin, edges[-1] + margin, _GRID_POINTS)
    curves = get.density(adata, grid, key=key, mod=mod)
    rows = _choose(curves.columns, groups)
    title, labels = _legend_labels(stored, rows)
    by_group = title == stored["params"]["group_key"]
    fitted = stored["groups"] if by_group else stored["psi"]["levels"]
    palette = palette_of(adata, mod, title, fitted)

    axes = axes_for(ax, (7, 4))
    counts = stored["histogram"]["counts"][rows].sum(axis=0)
    axes.stairs(counts / counts.sum() / np.diff(edges), edges, fill=True, color="0.88")
    crowding = min(1, math.sqrt(_MOST_COLOURS / len(rows)))
    handles = {}
    for row, label in zip(rows, labels, strict=True):
        style: dict[str, Any] = {
            "color": palette.get(label, "C0"),
            "linewidth": 1.4 * crowding**0.5,
            "alpha": crowding,
        }
        (handles[label],) = axes.plot(grid, curves.iloc[:, row], **style)
    legend = axes.legend(
        handles.values(),
        map(literal, handles),
        title=literal(title),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=math.ceil(len(handles) / 10),
        frameon=False,
        fontsize="small",
    )
    for line in legend.get_lines():
        line.set(alpha=1, linewidth=1.4)
    params = stored["params"]
    name = "Expression (z-score)" if params["cluster"] == "genes" else stored["features"][0]
    name += ", adjusted" if len(params["covariates"]) else ""
    axes.set(xlabel=literal(name), ylabel="Density", xlim=grid[[0, -1]], ylim=(0, None))
    return finish(axes, show, ax)


def _choose(names: pd.Index, groups: str | Sequence[str] | None) -> NDArray:
    if groups is None:
        return np.arange(len(names))
    wanted = [str(group) for group in np.atleast_1d(groups)]
    if not wanted:
        raise ValueError("groups is empty. Name at least one group, or pass None for all.")
    for group in wanted:
        if group not in names:
            raise not_found(group, "the fitted groups", names)
    return names.get_indexer(wanted)


def _legend_labels(stored: dict[str, Any], rows: NDArray) -> tuple[str, list[str]]:
    """The legend's title, and the entry that each curve belongs to."""
    params, blocks = stored["params"], stored["psi"].get("levels", ())
    if len(rows) <= _MOST_COLOURS:
        return params["group_key"], list(stored["groups"][rows])
    if 0 < len(blocks) <= _MOST_COLOURS:
        return params["psi_key"], list(blocks[stored["psi"]["blocks"][rows]])
    return params["group_key"], [f"{len(rows):,} groups"] * len(rows)
