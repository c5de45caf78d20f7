"""The genes that set cell types or subgroups apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.differential import FITTED, without_key
from scsc._adata.modality import Data, modality
from scsc._adata.old_view import read_old_view
from scsc.pl._colours import of_labels, palette_of
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import FONT_SIZE, add_note, add_strips, name_ticks
from scsc.tl._arguments import check_choice, check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GENES_IN_ALL, _MOST_PER_GROUP = 50, 15
_LEAST_EFFECT = 0.05


def effects(
    adata: Data,
    groupby: str = "cell_type",
    *,
    genes: str | Sequence[str] | None = None,
    n_genes: int | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the posterior mean effects of the top genes as a heatmap, in log2.

    Cell types are drawn against their mean, and subgroups against the first. A group's top genes
    are those whose log1p expression exceeds that of the next group by most.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`.
    groupby
        ``"cell_type"`` or ``"subgroup"``.
    genes
        Draw these modelled genes instead of the top ones.
    n_genes
        Top genes per group. By default there are about 50 in all, and at most 15 per group.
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
    target = modality(adata, mod)
    result = read_old_view(adata, mod, key, "two_level_cluster")
    groupby = without_key(groupby, key)
    check_choice("groupby", groupby, FITTED)
    modelled = ~np.isnan(result.varm["cell_type_effects"][:, 0])
    if not modelled.any():
        raise ValueError("This subset holds none of the modelled genes. Use the full object.")
    names, levels = target.var_names[modelled], result.varm["cell_type_effects"][modelled]
    if groupby == "cell_type":
        groups, title, label = result.uns["cell_types"], "Cell type", "Log2 fold change"
        shown = levels - levels.mean(axis=1, keepdims=True)
        if len(groups) == 1:
            shown, label = levels, "Log2 expression"
    else:
        shown, title, label = (
            result.varm["subgroup_effects"][modelled],
            "Subgroup",
            "Log2 fold change",
        )
        groups = np.arange(shown.shape[1]).astype(str)
        levels = shown + np.log(np.exp(levels).mean(axis=1, keepdims=True))
    if n_genes is None:
        n_genes = int(np.clip(_GENES_IN_ALL // len(groups), 1, _MOST_PER_GROUP))
    rows, owners = _top_genes(levels, check_count("n_genes", n_genes))
    if genes is not None:
        rows = _rows_of(names, genes)
        owners = levels[rows].argmax(axis=1)

    axes = axes_for(ax, (max(5, 3 + len(rows) / 7), max(2.8, 1.8 + len(groups) / 5)))
    if groupby == "subgroup" and len(groups) == 1:
        add_note(axes, "There is one subgroup, so there are no subgroup effects.")
        return finish(axes, show, ax)
    values = shown[rows].T / np.log(2)
    reach = max(np.abs(values).max(), 0.1)
    image = axes.imshow(
        values, "RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="none"
    )
    name_ticks(axes, "x", names[rows], "genes")
    name_ticks(axes, "y", groups, f"{title.lower()}s")
    axes.set_ylabel(axes.get_ylabel() or title)
    axes.grid(False)
    palette = palette_of(adata, mod, f"{key}_{groupby}", groups)
    add_strips(axes, [of_labels("Highest in", owners, palette)])
    bar = axes.figure.colorbar(image, axes.inset_axes((1.015, 0, 0.02, 1)), label=label)
    bar.ax.tick_params(labelsize=FONT_SIZE)
    return finish(axes, show, ax)


def _top_genes(levels: NDArray, n_genes: int) -> tuple[NDArray, NDArray]:
    """Rows of genes x groups, and the group in which each is highest."""
    # On the log1p scale, a large fold change between two tiny means counts for little.
    ranked = np.sort(np.logaddexp(0, levels), axis=1)
    lead = ranked[:, -1] - (ranked[:, -2] if levels.shape[1] > 1 else 0)
    owners = levels.argmax(axis=1)
    order = np.lexsort([-lead, owners])
    rank = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    # Subgroup effects are sparse: do not fill a group's share with genes that have none.
    differs = (np.ptp(levels, axis=1) > _LEAST_EFFECT) | (levels.shape[1] == 1)
    rows = order[(rank < n_genes) & (differs[order] | (rank == 0))]
    return rows, owners[rows]


def _rows_of(modelled: pd.Index, genes: str | Sequence[str]) -> NDArray:
    wanted = [genes] if isinstance(genes, str) else list(genes)
    absent = [gene for gene in wanted if gene not in modelled]
    if absent or not wanted:
        raise KeyError(
            f"genes must name modelled genes, such as {modelled[0]!r}, unlike {absent[:5]}. "
            "scsc.pl.differential_expression(adata, gene=...) draws any expressed gene."
        )
    return modelled.get_indexer_for(wanted)
