"""Posterior similarity as a heatmap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc import get
from scsc._adata.columns import obs_column
from scsc._adata.labels import read_groups
from scsc._adata.modality import Data, modality
from scsc._adata.old_view import read_old_view
from scsc._adata.store import Result
from scsc.get._similarity import _positions, _sample
from scsc.pl._colours import (
    Colouring,
    colour_by,
    default_palette,
    is_quantity,
    of_labels,
    of_numbers,
)
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import FONT_SIZE, add_legend, add_strips, name_ticks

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
    names = names if names is None or isinstance(names, str) else list(names)
    table = get.similarity(adata, level, names, key=key, mod=mod)
    if table.empty:
        raise ValueError(f"There are no {_ITEMS[level]} to draw. Check names, or the subset.")
    result = read_old_view(adata, mod, key)
    columns = [color] if isinstance(color, str) else list(color)
    if level == "subject":
        clusters, strips = _of_subjects(adata, mod, key, result, table.index, columns)
    elif level == "cell":
        clusters, strips = _of_cells(adata, mod, key, result, names, columns)
    else:
        clusters, strips = _of_genes(adata, mod, result, names, columns)
    order = _order(table.to_numpy(), clusters)

    height = max(5, 1.5 + len(order) / 9) if len(order) <= _MOST_NAMES else 6
    axes = axes_for(ax, (height + 1.5, height))
    matrix = table.to_numpy()[np.ix_(order, order)]
    image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    labels = table.index.map(", ".join) if level == "gene" else table.index
    items = "observations" if "cluster" in result.obs else _ITEMS[level]
    name_ticks(axes, "y", labels[order], items)
    axes.set_xticks([])
    axes.grid(False)
    add_strips(axes, [strip._replace(colours=strip.colours[order]) for strip in strips])
    add_legend(axes, {strip.title: strip.legend for strip in strips})
    bar = axes.figure.colorbar(image, axes.inset_axes((0, -0.05, 1, 0.03)), location="bottom")
    bar.set_label(f"Probability of the same {strips[0].title.lower()}")
    bar.ax.tick_params(labelsize=FONT_SIZE)
    return finish(axes, show, ax)


def _of_subjects(
    data: Data, mod: str | None, key: str, result: Result, subjects: pd.Index, columns: list[str]
) -> tuple[NDArray, list[Colouring]]:
    columns = [f"{key}_subgroup", *columns]
    first, *others = _by_group(data, mod, result.uns["params"]["subject_key"], subjects, columns)
    clusters = result.uns["subjects"].loc[subjects, "subgroup"].to_numpy().astype(int)
    return clusters, [first._replace(title="Subgroup"), *others]


def _of_cells(
    data: Data,
    mod: str | None,
    key: str,
    result: Result,
    names: Iterable | None,
    columns: list[str],
) -> tuple[NDArray, list[Colouring]]:
    slot, title = (
        ("cell_type", "Cell type") if "state_tree" in result.uns else ("cluster", "Cluster")
    )
    # The getter's own choice of rows: the names that it returns may repeat.
    labels, cells = result.obs[slot], modality(data, mod).obs_names
    rows = _sample(labels) if names is None else _positions(cells, names, "cells")
    strips = [colour_by(data, mod, f"{key}_{slot}", rows, title)]
    strips += [colour_by(data, mod, name, rows) for name in columns]
    return pd.Categorical(labels).codes[rows], strips


def _of_genes(
    data: Data, mod: str | None, result: Result, names: Iterable | None, columns: list[str]
) -> tuple[NDArray, list[Colouring]]:
    params, table = result.uns["params"], result.varm["cluster"]
    genes, table = modality(data, mod).var_names[table[:, 0] >= 0], table[table[:, 0] >= 0]
    # The getter's own choice of pairs: the names that it returns may repeat.
    chosen = np.arange(len(genes)) if names is None else _positions(genes, names, "genes")
    clusters = table[chosen].T.ravel()
    pairs = _sample(clusters) if names is None else np.arange(len(clusters))
    clusters, groups = clusters[pairs], result.uns["groups"][pairs // len(chosen)]
    codes, genes = pd.factorize(genes[chosen])
    columns = columns or ([params["psi_key"]] if "psi_key" in params else [])
    return clusters, [
        of_labels("Cluster", clusters, default_palette(result.uns["clusters"])),
        of_labels("Gene", codes[pairs % len(chosen)], default_palette(genes)),
        *_by_group(data, mod, params["group_key"], groups, columns),
    ]


def _by_group(
    data: Data, mod: str | None, group_key: str, wanted: Iterable[str], columns: list[str]
) -> list[Colouring]:
    """Colour groups of cells by columns of obs. A group that a subset lacks is grey."""
    codes, names = read_groups(data, mod, group_key)
    positions = pd.Index(names).get_indexer(wanted)
    a_cell = np.full(len(names) + 1, -1)
    a_cell[codes] = np.arange(len(codes))
    strips = []
    for name in columns:
        column = obs_column(data, mod, name)
        if is_quantity(column):
            means = column.groupby(codes).mean().to_numpy(float, na_value=np.nan)
            strips.append(of_numbers(name, np.append(means, np.nan)[positions]))
            continue
        labels = pd.factorize(column)[0]
        if (labels != labels[a_cell[codes]]).any():
            raise ValueError(
                f"obs[{name!r}] varies within a {group_key!r}, so it cannot colour one. Choose a "
                "column that is constant within each, or a numeric one."
            )
        strips.append(colour_by(data, mod, name, a_cell[positions]))
    return strips


def _order(matrix: NDArray, clusters: NDArray) -> NDArray:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    if len(matrix) < 2:
        return np.arange(len(matrix))
    leaves = leaves_list(linkage(squareform(1 - matrix, checks=False), "average"))
    return leaves[np.argsort(clusters[leaves], kind="stable")]
