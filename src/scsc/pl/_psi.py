"""The dependence between groups in a W-DMP fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsc._adata.modality import Data
from scsc._adata.schema.wdmp import read_wdmp
from scsc.get._psi import psi_matrix
from scsc.pl._figure import axes_for, finish, literal
from scsc.pl._labels import points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS_PER_LABEL = 8.5


def psi(
    adata: Data,
    *,
    key: str = "wdmp",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot Psi below the diagonal, and above it the prior correlation of weights that it implies.

    Groups are ordered by their level of ``psi_key``, and named if there is room. The numbers are
    those of :func:`scsc.get.psi`.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.wdmp`.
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
    result = read_wdmp(adata, mod, key)
    params, blocks, levels = result.params, result.psi.blocks, result.psi.levels
    n_groups, order = len(result.groups), result.group_order
    if blocks is not None:
        order = order[np.argsort(blocks[order], kind="stable")]
    matrix, implied = (psi_matrix(result, order, implied) for implied in (False, True))

    axes = axes_for(ax, (6.4, 5.4))
    shown = np.where(np.tri(n_groups, dtype=bool), matrix, implied)
    colours, lowest = ("RdBu_r", -1) if shown.min() < 0 else ("Reds", 0)
    image = axes.imshow(shown, colours, vmin=lowest, vmax=1, interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, label="Correlation", shrink=0.7)
    ticks: np.ndarray = np.arange(n_groups)
    names, title = result.groups[order], params.group_key
    room = points(axes, "y") / _POINTS_PER_LABEL
    if n_groups > room and blocks is not None and levels is not None:
        sizes = np.bincount(blocks)
        wide = sizes * room >= n_groups
        ticks, names = (np.cumsum(sizes) - (sizes + 1) / 2)[wide], levels[wide]
        title = f"{title}, by {params.psi_key}"
    elif n_groups > room:
        ticks, names, title = ticks[:0], names[:0], f"{title} ({n_groups:,})"
    labels = [literal(name) for name in names]
    axes.set_xticks(ticks, labels, rotation=90, fontsize=7)
    axes.set_yticks(ticks, labels, fontsize=7)
    axes.set_xlabel(literal(title))
    learnt = "learnt " if params.psi == "learn" else ""
    axes.set_title(f"Below: {learnt}Psi. Above: implied correlation of weights", fontsize="medium")
    axes.grid(False)
    return finish(axes, show, ax)
