"""A stored test of differential expression: all genes, or one gene in every subject."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scsc import get
from scsc._adata.comparisons import SHARED_NAME, distinct_from_all
from scsc._adata.modality import Data
from scsc._adata.schema.differential import without_key
from scsc._adata.schema.result import read_two_level
from scsc._adata.symbols import gene_named, symbols_of
from scsc._arguments import check_count
from scsc.pl._comparisons import describe, rows_with, title_of
from scsc.pl._figure import axes_for, finish
from scsc.pl._gene_by_subject import column_of_gene, draw_gene
from scsc.pl._labels import set_title
from scsc.pl._samples import figure_size, read_grouping, types_with_cells
from scsc.pl._volcano import draw_volcano

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def differential_expression(
    adata: Data,
    groupby: str = "subgroup",
    *,
    gene: str | None = None,
    group: str | int | None = None,
    cell_type: str | int = "all",
    donor_key: str | None = None,
    n_labels: int = 10,
    gene_symbols: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Draw a volcano plot of one comparison, or one gene's expression in each subject.

    Both come from what the fit stored, so ``X`` is not read. The volcano plot shows unadjusted
    p-values and colours the calls; a test without p-values shows its local false sign rates. An
    untested comparison says why.

    Parameters
    ----------
    adata, groupby
        As in :func:`scsc.get.differential_expression`. With ``gene``, it need not have been tested.
    gene
        Draw this gene, with one dot per subject and cell type, instead of the volcano plot. Larger
        dots hold more cells, and a bar marks each group's median.
    group
        The group to compare with the reference in the volcano plot; by default the first.
    cell_type
        Show only this type. ``"all"`` is the shared effect in the volcano plot, and every type
        for a gene.
    donor_key
        With ``gene``, the column that says who gave each sample. Lines join a donor's samples. By
        default they join the pairs of the stored test, if it has any.
    n_labels
        How many called genes to name on each side of the volcano plot, if there is room: those
        whose intervals lie farthest from zero.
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
    result = read_two_level(adata, mod, key)
    groupby, n_labels = without_key(groupby, key), check_count("n_labels", n_labels, 0)
    if gene is not None:
        name = gene_named(result.adata, gene, gene_symbols)
        column, grouping = column_of_gene(result, name), read_grouping(result, groupby, donor_key)
        types = types_with_cells(result)
        if cell_type != SHARED_NAME:
            labels = result.cell_types
            types = np.array(
                [replace(labels, names=distinct_from_all(labels.names)).code(cell_type)]
            )
        axes = axes_for(ax, figure_size(len(types), len(grouping.colouring.legend)))
        draw_gene(axes, result, column, grouping, types)
        set_title(axes, symbols_of(result.adata, [name], gene_symbols)[0])
        return finish(axes, show, ax)

    if donor_key is not None:
        raise ValueError(
            "A volcano plot shows the stored test. Pass donor_key to "
            "scsc.tl.differential_expression, or name a gene."
        )
    table = get.differential_expression(adata, groupby, key=key, mod=mod)
    if table.empty:
        raise ValueError("This subset holds none of the tested genes. Use the full object.")
    if groupby == "cell_type" and group is None and cell_type != SHARED_NAME:
        group, cell_type = cell_type, SHARED_NAME
    table = rows_with(table, "group", table["group"].iloc[0] if group is None else group)
    table = rows_with(table, "cell_type", cell_type)
    table = table.assign(gene=symbols_of(result.adata, table["gene"], gene_symbols))
    axes, first = axes_for(ax, (5.5, 4.2)), table.iloc[0]
    draw_volcano(axes, table, n_labels)
    place = "" if first["cell_type"] == SHARED_NAME else f", in type {first['cell_type']}"
    if first["group"] != first["reference"]:  # As it is for a lone subgroup.
        set_title(axes, title_of(groupby, describe(first["group"], first["reference"])) + place)
    return finish(axes, show, ax)
