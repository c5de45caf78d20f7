"""What drives an axis of the subjects' map."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from scsc import get
from scsc._adata.comparisons import SHARED_NAME
from scsc._adata.modality import Data
from scsc._adata.schema.result import read_two_level
from scsc._adata.symbols import symbols_of
from scsc._arguments import check_count
from scsc.pl._colours import DOWN, UP
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import name_ticks, open_frame, set_title
from scsc.pl._subjects import axis_title, chosen_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_NAME = 40


def subject_loadings(
    adata: Data,
    axis: str | None = None,
    *,
    n_features: int = 20,
    gene_symbols: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the genes or cell types with the largest loadings on an axis of the subjects' map.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` with the default model.
    axis
        A column of :func:`scsc.get.subject_axes`; by default the horizontal axis of
        :func:`subjects`.
    n_features
        How many rows of :func:`scsc.get.subject_loadings` to show.
    gene_symbols
        The column of var with the genes' symbols.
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
    result, table = read_two_level(adata, mod, key), get.subject_loadings(adata, key=key, mod=mod)
    n_features = check_count("n_features", n_features)
    axis = chosen_axes(result, None if axis is None else [axis])[0]
    table = table[table["axis"] == axis].head(n_features).sort_values("loading", ascending=False)
    names = [f"type {name}" if name.isdigit() else name for name in table["cell_type"]]
    if axis.startswith("expression"):
        genes = symbols_of(result.adata, table["gene"], gene_symbols)
        pairs = zip(genes, names, strict=True)
        names = [gene if place == SHARED_NAME else f"{gene} in {place}" for gene, place in pairs]
    elif "subtype" in table:
        pairs = zip(names, table["subtype"], strict=True)
        names = [f"{place}, subtype {subtype}" for place, subtype in pairs]

    # A type that was split since the fit goes by the names of all its parts.
    names = [textwrap.shorten(name, _LONGEST_NAME, placeholder=" ...") for name in names]
    axes = axes_for(ax, (3 + max(map(len, names), default=0) / 15, max(2.2, 1 + len(table) / 6)))
    axes.barh(range(len(table)), table["loading"], color=np.where(table["loading"] > 0, UP, DOWN))
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set(xlabel="Loading", ylim=(len(table) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=5)
    open_frame(axes)
    name_ticks(axes, "y", names, "features")
    set_title(axes, axis_title(axis))
    return finish(axes, show, ax)
