"""The dependence between groups in a W-DMP fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsc import get
from scsc._adata.modality import Data, modality
from scsc._adata.store import read_result
from scsc.pl._figure import axes_for, finish, literal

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
    stored = read_result(modality(adata, mod), key, "wdmp").uns
    n_groups, given = len(stored["groups"]), stored["psi"]
    order = np.argsort(given.get("blocks", np.zeros(n_groups)), kind="stable")
    matrix, implied = (
        get.psi(adata, implied=implied, key=key, mod=mod).to_numpy()[np.ix_(order, order)]
        for implied in (False, True)
    )

    axes = axes_for(ax, (6.4, 5.4))
    shown = np.where(np.tri(n_groups, dtype=bool), matrix, implied)
    colours, lowest = ("RdBu_r", -1) if shown.min() < 0 else ("Reds", 0)
    image = axes.imshow(shown, colours, vmin=lowest, vmax=1, interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, label="Correlation", shrink=0.7)
    ticks: np.ndarray = np.arange(n_groups)
    names, title = stored["groups"][order], stored["params"]["group_key"]
    room = axes.bbox.height * 72 / axes.figure.dpi / _POINTS_PER_LABEL
    if n_groups > room and "levels" in given:
        sizes = np.bincount(given["blocks"])
        wide = sizes * room >= n_groups
        ticks, names = (np.cumsum(sizes) - (sizes + 1) / 2)[wide], given["levels"][wide]
        title = f"{title}, by {stored['params']['psi_key']}"
    elif n_groups > room:
        ticks, names, title = ticks[:0], names[:0], f"{title} ({n_groups:,})"
    labels = [literal(name) for name in names]
    axes.set_xticks(ticks, labels, rotation=90, fontsize=7)
    axes.set_yticks(ticks, labels, fontsize=7)
    axes.set_xlabel(literal(title))
    learnt = "learnt " if stored["params"]["psi"] == "learn" else ""
    axes.set_title(f"Below: {learnt}Psi. Above: implied correlation of weights", fontsize="medium")
    axes.grid(False)
    return finish(axes, show, ax)
