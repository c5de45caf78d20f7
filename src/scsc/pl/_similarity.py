"""Posterior similarity as a heatmap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc import get
from scsc._adata.labels import find_labels, read_groups
from scsc._adata.modality import Data, modality
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._adata.schema.slots import full_name
from scsc._adata.schema.wdmp import read_gene_pairs, read_wdmp
from scsc._adata.symbols import gene_named, symbols_of
from scsc._arguments import listed
from scsc.get._similarity import chosen_cells, chosen_pairs
from scsc.pl._colours import (
    Colouring,
    colour_by,
    colour_groups_by,
    default_palette,
    of_labels,
    subject_colours,
)
from scsc.pl._distinct import distinct
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import TITLES, name_ticks
from scsc.pl._legends import add_legend, add_scales_below, add_strips

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ITEMS = {"subject": "subjects", "cell": "cells", "gene": "(group, gene) pairs"}
_MOST_NAMES = 80


def similarity(
    adata: Data,
    level: str,
    names: Iterable | None = None,
    *,
    color: str | Sequence[str] = (),
    gene_symbols: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the posterior probability that two subjects, cells or genes share a cluster.

    Rows are ordered by cluster, and within it by similarity. They are named if there is room.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`, or a
        subset of it.
    level, names
        As in :func:`scsc.get.similarity`.
    color
        Columns of obs to show as colour bars, beside that of the clusters. For subjects or groups,
        numbers are averaged, and labels must be constant within each.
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
    The axes of the heatmap, if the figure is not shown.
    """
    names = None if names is None else listed(names)
    if level == "gene" and names and gene_symbols is not None:
        names = [gene_named(modality(adata, mod), name, gene_symbols) for name in names]
    table = get.similarity(adata, level, names, key=key, mod=mod)
    if table.empty:
        raise ValueError(f"There are no {_ITEMS[level]} to draw. Check names, or the subset.")
    labels, items, columns = table.index, _ITEMS[level], listed(color)
    if level == "subject":
        strips = subject_colours(read_two_level(adata, mod, key), labels, columns)
    elif level == "cell":
        strips = _of_cells(adata, mod, key, names, columns)
        items = "observations" if strips[0].title == TITLES["cluster"] else items
    else:
        groups, genes = (labels.get_level_values(part) for part in ("group", "gene"))
        genes = pd.Index(symbols_of(modality(adata, mod), genes, gene_symbols))
        strips = _of_genes(adata, mod, key, names, columns, groups, genes)
        labels = pd.Index([f"{group}, {gene}" for group, gene in zip(groups, genes, strict=True)])
    order = _order(table.to_numpy(), strips[0].values)
    strips = [strip.take(order) for strip in distinct(strips)]

    height = max(4.5, 2 + len(order) / 9) if len(order) <= _MOST_NAMES else 6
    axes = axes_for(ax, (height + 1.5, height))
    matrix = table.to_numpy()[np.ix_(order, order)]
    image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    name_ticks(axes, "y", labels[order], items)
    axes.set_xticks([])
    axes.grid(False)
    add_strips(axes, strips)
    add_legend(axes, {strip.title: strip.legend for strip in strips})
    scales = {strip.title: strip.scale for strip in strips if strip.palette is None}
    add_scales_below(axes, {f"Probability of the same {strips[0].title.lower()}": image} | scales)
    return finish(axes, show, ax)


def _of_cells(
    data: Data, mod: str | None, key: str, names: list | None, columns: list[str]
) -> list[Colouring]:
    slot = "cell_type" if isinstance(read_fit(data, mod, key), TwoLevelResult) else "cluster"
    adata = modality(data, mod)
    clusters = colour_by(data, mod, full_name(key, slot), np.arange(adata.n_obs), TITLES[slot])
    # The getter's own choice of rows: the names that it returns may repeat.
    rows = chosen_cells(adata, clusters.values, names)
    return [clusters.take(rows), *(colour_by(data, mod, name, rows) for name in columns)]


def _of_genes(
    data: Data,
    mod: str | None,
    key: str,
    names: list | None,
    columns: list[str],
    groups: pd.Index,
    genes: pd.Index,
) -> list[Colouring]:
    """``groups`` and ``genes`` name each pair."""
    result, table = read_wdmp(data, mod, key), read_gene_pairs(data, mod, key).cluster
    # The getter's own choice of pairs: the names that it returns may repeat.
    clusters = table[chosen_pairs(modality(data, mod), table, names)]
    gene_codes, gene_names = pd.factorize(genes)
    strips = [
        of_labels(TITLES["cluster"], clusters, default_palette(list(result.clusters))),
        of_labels("Gene", gene_codes, default_palette(gene_names)),
    ]
    for name in columns or listed(result.params.psi_key):
        codes, at_hand = read_groups(data, mod, result.params.group_key)
        places, strip = find_labels(groups, at_hand), colour_groups_by(data, mod, name, codes)
        missing = np.nan if strip.palette is None else -1  # For the groups that a subset lacks.
        strips.append(strip._replace(values=np.append(strip.values, missing)[places]))
    return strips


def _order(matrix: NDArray, clusters: NDArray) -> NDArray:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    if len(matrix) < 2:
        return np.arange(len(matrix))
    leaves = leaves_list(linkage(squareform(1 - matrix, checks=False), "average"))
    return leaves[np.argsort(clusters[leaves], kind="stable")]
