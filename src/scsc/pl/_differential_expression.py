"""A stored test of differential expression: all genes, or one gene in every subject."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scsc import get
from scsc._adata.columns import not_found
from scsc._adata.differential import FITTED, group_labels, stored_test, without_key
from scsc._adata.modality import Data, modality
from scsc._adata.old_view import old_view
from scsc._adata.schema.result import read_two_level
from scsc.pl._colours import palette_of
from scsc.pl._figure import axes_for, finish, literal
from scsc.pl._gene_by_subject import draw_gene, expression_by_subject
from scsc.pl._volcano import draw_volcano
from scsc.tl._arguments import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def differential_expression(
    adata: Data,
    groupby: str = "subgroup",
    *,
    gene: str | None = None,
    group: str | int | None = None,
    cell_type: str | int = "all",
    n_labels: int = 10,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Draw a volcano plot of one comparison, or one gene's expression in each subject.

    Both show the stored test, so ``X`` is not read, and removing cells changes nothing until
    :func:`scsc.tl.differential_expression` is run again. An untested comparison says why.

    Parameters
    ----------
    adata, groupby
        As in :func:`scsc.get.differential_expression`.
    gene
        Draw this gene, with one dot per subject and cell type, instead of the volcano plot. Larger
        dots hold more cells, and a line marks each group's median.
    group
        The group to compare with the reference in the volcano plot; by default the first.
    cell_type
        Show only this type. ``"all"`` is the shared effect in the volcano plot, and every type
        for a gene.
    n_labels
        How many called genes to name on each side of the volcano plot, if there is room: those
        whose intervals lie farthest from zero.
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
    target = modality(adata, mod)
    fit = read_two_level(adata, mod, key)
    result = old_view(fit)
    groupby, cell_type = without_key(groupby, key), str(cell_type)
    design, n_labels = stored_test(fit, groupby).design, check_count("n_labels", n_labels, 0)
    name = groupby.removeprefix("obs:")
    title = name.replace("_", " ").capitalize() if groupby in FITTED else name

    if gene is None:
        genes = _comparison(
            get.differential_expression(adata, groupby, key=key, mod=mod), group, cell_type
        )
        comparison = genes.iloc[0]
        axes = axes_for(ax, (6, 4.5))
        draw_volcano(axes, genes.set_index("gene"), comparison["note"], n_labels)
        heading = f"{title}: {comparison['group']} against {comparison['reference']}"
        heading += "" if cell_type == "all" else f", in type {cell_type}"
        axes.set_title(literal(heading), fontsize="medium")
        return finish(axes, show, ax)

    table = expression_by_subject(result, target.var_names, gene, design.group)
    types = list(result.uns["cell_types"])
    if cell_type != "all":
        if cell_type not in types:
            raise not_found(cell_type, "the cell types", types)
        table, types = table[table["type"] == types.index(cell_type)].assign(type=0), [cell_type]
    palette: dict[str, Any] = {}
    if groupby == "cell_type":
        by_type = palette_of(adata, mod, f"{key}_cell_type", result.uns["cell_types"])
        colours = np.array([by_type[name] for name in types], object)[table["type"]]
    else:
        column_name = f"{key}_subgroup" if groupby == "subgroup" else name
        palette = palette_of(adata, mod, column_name, group_labels(fit, design).names)
        colours = np.array(list(palette.values()), object)[table["group"]]
    axes = axes_for(ax, (np.clip(2.5 + len(types) * max(len(palette), 2) / 4, 4, 14), 4))
    draw_gene(axes, table.assign(colour=list(colours)), types, {title: palette} if palette else {})
    axes.set_title(literal(gene), fontsize="medium")
    return finish(axes, show, ax)


def _comparison(comparisons: pd.DataFrame, group: str | int | None, cell_type: str) -> pd.DataFrame:
    """The rows of one comparison."""
    wanted = {"group": comparisons["group"].iloc[0] if group is None else str(group)}
    wanted["cell_type"] = cell_type
    for column, value in wanted.items():
        if value not in set(comparisons[column]):
            raise not_found(value, f"the compared {column}s", comparisons[column].unique())
    return comparisons[(comparisons[list(wanted)] == pd.Series(wanted)).all(axis=1)]
