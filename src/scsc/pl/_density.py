"""The groups' densities under a W-DMP fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scsc._adata.columns import not_found
from scsc._adata.labels import find_labels
from scsc._adata.modality import Data, modality
from scsc._adata.schema.wdmp import WdmpResult, read_wdmp
from scsc._adata.symbols import symbols_of
from scsc._arguments import listed
from scsc.get._density import check_one_dimension, curves
from scsc.pl._colours import palette_of
from scsc.pl._figure import axes_for, finish, literal
from scsc.pl._labels import open_frame
from scsc.pl._legends import add_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_POINTS = 400
_MOST_COLOURS = 20


def density(
    adata: Data,
    groups: str | Sequence[str] | None = None,
    *,
    cumulative: bool = False,
    bands: bool | None = None,
    gene_symbols: str | None = None,
    key: str = "wdmp",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot each group's posterior mean density and its 95% band, over a histogram of the values.

    Up to 20 groups get a colour each. More are coloured by their level of ``psi_key``, if any.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.wdmp` in one dimension.
    groups
        The groups to draw; by default, all that were fitted. Name one to check its fit.
    cumulative
        Draw the distribution functions instead.
    bands
        Shade each group's pointwise 95% credible band. The default is to do so for up to 20.
    gene_symbols
        The column of var with the symbol of a gene that was fitted.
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
    check_one_dimension(result, key)
    codes = _choose(result, groups)
    title, fitted, labels = _legend_labels(result, codes)
    palette = palette_of(adata, mod, title, fitted)
    colours = [palette.get(label, "C0") for label in labels]
    (feature,) = symbols_of(modality(adata, mod), result.features[:1], gene_symbols)

    axes = axes_for(ax, (7, 4))
    grid = draw_histogram(axes, result, codes, feature, cumulative)
    crowding = min(1, math.sqrt(_MOST_COLOURS / len(codes)))
    for mean, colour in zip(curves(result, grid, codes, cumulative, None).T, colours, strict=True):
        axes.plot(grid, mean, color=colour, linewidth=1.4 * crowding**0.5, alpha=crowding)
    if len(codes) <= _MOST_COLOURS if bands is None else bands:
        bounds = (curves(result, grid, codes, cumulative, level).T for level in (0.025, 0.975))
        opacity = 0.3 / len(codes) ** 0.6
        for lower, upper, colour in zip(*bounds, colours, strict=True):
            axes.fill_between(grid, lower, upper, color=colour, alpha=opacity, linewidth=0)
    axes.set_ylim(0, 1 if cumulative else None)
    add_legend(axes, {"": dict(zip(labels, colours, strict=True))})
    if legend := axes.get_legend():
        legend.set_title(literal(title))
        legend.get_title().set_fontsize("small")
    return finish(axes, show, ax)


def draw_histogram(
    ax: Axes, result: WdmpResult, groups: NDArray, feature: str, cumulative: bool = False
) -> NDArray:
    """Draw these groups' values and label the axes; returns a grid for curves over them."""
    assert result.histogram is not None
    edges, counts = result.histogram.edges, result.histogram.counts[groups].sum(axis=0)
    shares = counts / max(counts.sum(), 1)
    if cumulative:
        ax.fill_between(edges, np.r_[0, shares.cumsum()], color="0.88", linewidth=0)
    else:
        ax.stairs(shares / np.diff(edges), edges, fill=True, color="0.88")
    margin = 0.04 * np.ptp(edges)
    grid = np.linspace(edges[0] - margin, edges[-1] + margin, _GRID_POINTS)
    ax.set(xlabel=value_label(result, feature), xlim=grid[[0, -1]])
    ax.set_ylabel("Share below" if cumulative else "Density")
    open_frame(ax)
    return grid


def value_label(result: WdmpResult, feature: str) -> str:
    name = "Expression (z-score)" if result.params.cluster == "genes" else literal(feature)
    return f"{name}, adjusted" if result.params.covariates else name


def _choose(result: WdmpResult, groups: str | Sequence[str] | None) -> NDArray:
    if groups is None:
        return result.group_order
    wanted = listed(groups)
    if not len(wanted):
        raise ValueError("groups is empty. Name at least one group, or pass None for all.")
    codes = find_labels(wanted, result.groups)
    if (codes < 0).any():
        raise not_found(str(wanted[codes.argmin()]), "the fitted groups", result.groups)
    return codes


def _legend_labels(result: WdmpResult, codes: NDArray) -> tuple[str, NDArray, Sequence[str]]:
    """The column that colours the curves, its fitted labels, and each curve's entry."""
    params, levels = result.params, result.psi.levels
    if len(codes) <= _MOST_COLOURS:
        return params.group_key, result.groups[result.group_order], list(result.groups[codes])
    if params.psi_key and levels is not None and len(levels) <= _MOST_COLOURS:
        return params.psi_key, levels, list(levels[result.psi.blocks][codes])
    return params.group_key, result.groups, [f"{len(codes):,} groups"] * len(codes)
