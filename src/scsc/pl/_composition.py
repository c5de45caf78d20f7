"""Proportions of the clusters in groups of cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from scsc import get
from scsc._adata.labels import find_labels, read_groups
from scsc._adata.modality import Data
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.differential import FITTED, stored_design, without_key
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.slots import full_name
from scsc._adata.schema.wdmp import WdmpResult
from scsc._arguments import check_choice, listed
from scsc.pl._bars import bars_size, draw_annotated_bars
from scsc.pl._colours import Colouring, colour_groups_by, of_fitted, of_labels, palette_of
from scsc.pl._figure import axes_for, finish
from scsc.pl._labels import TITLES, add_footnote
from scsc.pl._samples import (
    SampleLayout,
    draw_samples,
    figure_size,
    frame_types,
    group_offsets,
    read_grouping,
    types_with_cells,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_INTERVALS = 15
_TICKS = np.array([0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1])


def composition(
    adata: Data,
    by: str = "subgroup",
    *,
    kind: Literal["intervals", "bars"] | None = None,
    donor_key: str | None = None,
    color: str | Sequence[str] = (),
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | None:
    """Plot the proportions of the cell types, or the weights of W-DMP's clusters.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`.
    by
        ``"subgroup"``, ``"subject"``, or anything that :func:`scsc.tl.differential_expression`
        can test. A quantity rises from left to right within each type, and has no intervals.
    kind
        ``"intervals"`` draws each subject as a dot, beside its group's mean and 95% interval from
        :func:`scsc.get.composition`, and stars what the stored test of your own column calls. It is
        the default for up to 15 groups. ``"bars"`` stacks the groups' means.
    donor_key
        The column that says who gave each sample. Lines join a donor's samples. By default they
        join the pairs of the stored test of ``by``, if it has any.
    color
        Columns of obs to sort the bars by, and to show above them.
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
    check_choice("kind", kind, ("intervals", "bars", None))
    result, columns = read_fit(adata, mod, key), listed(color)
    if columns and kind == "intervals":
        raise ValueError("color marks stacked bars. Pass kind='bars', or the column as by.")
    kind = "bars" if columns else kind
    if not isinstance(result, TwoLevelResult):
        table = get.composition(adata, by, donor_key=donor_key, key=key, mod=mod)
        return finish(_of_wdmp(adata, mod, key, result, table, kind, columns, ax), show, ax)

    by = without_key(by, key)
    by = "obs:cell_type" if by == "cell_type" else by
    grouping = read_grouping(result, by, donor_key)
    if grouping.width == 0 and kind == "bars":
        raise ValueError(
            f"{by!r} holds a quantity, so it has no groups to stack. Pass by='subject' and the "
            "column as color."
        )
    types, shown = result.cell_types, types_with_cells(result)
    numbers = "subject" if grouping.width == 0 else by
    table = get.composition(adata, numbers, donor_key=donor_key, key=key, mod=mod)
    table = table[table["cell_type"].isin(types.names[shown])]
    n_groups = len(grouping.colouring.legend)
    if kind == "bars" or (kind is None and grouping.width and n_groups > _MOST_INTERVALS):
        strips = _strips(result, by, grouping, columns)
        palette = palette_of(adata, mod, types.column, types.names[shown])
        means = _means(table, by if by == "subject" else "group")
        axes = axes_for(ax, bars_size(means.index))
        draw_annotated_bars(axes, means, TITLES["cell_type"], palette, strips)
        return finish(axes, show, ax)

    axes = axes_for(ax, figure_size(len(shown), n_groups))
    has_dots = by != "subject"
    if grouping.width:
        _draw_intervals(axes, table, grouping.colouring, has_dots)
    if has_dots:
        cells = result.cells_by_type[grouping.subjects][:, shown]
        size = np.clip(400 / len(cells), 4, 12)
        draw_samples(axes, grouping, cells / cells.sum(axis=1, keepdims=True), s=size, alpha=0.75)
    _frame(axes, table, grouping.colouring, TITLES["cell_type"])
    if by not in FITTED and stored_design(result, by):
        _star_calls(
            axes, get.differential_composition(adata, by, key=key, mod=mod), table, grouping
        )
    return finish(axes, show, ax)


def _of_wdmp(
    data: Data,
    mod: str | None,
    key: str,
    result: WdmpResult,
    table: pd.DataFrame,
    kind: str | None,
    columns: list[str],
    ax: Axes | None,
) -> Axes:
    means = _means(table, "group")
    group_key, psi_key, psi = result.params.group_key, result.params.psi_key, result.psi
    if kind == "intervals" or (kind is None and len(means) <= _MOST_INTERVALS):
        palette = palette_of(data, mod, group_key, means.index)
        groups = of_labels(group_key, np.arange(len(means)), palette)
        axes = axes_for(ax, figure_size(means.shape[1], len(means) // 3))
        _draw_intervals(axes, table, groups, False)
        _frame(axes, table, groups, TITLES["cluster"])
        return axes
    strips = []
    if columns:
        codes, names = read_groups(data, mod, group_key)
        group_of_row = find_labels(names, means.index)[codes]
        strips = [colour_groups_by(data, mod, name, group_of_row) for name in columns]
    elif psi_key is not None and psi.blocks is not None and psi.levels is not None:
        palette = palette_of(data, mod, psi_key, psi.levels)
        strips = [of_labels(psi_key, psi.blocks[result.group_order], palette)]
    palette = palette_of(data, mod, full_name(key, "cluster"), means.columns)
    axes = axes_for(ax, bars_size(means.index))
    draw_annotated_bars(axes, means, TITLES["cluster"], palette, strips)
    return axes


def _means(table: pd.DataFrame, noun: str) -> pd.DataFrame:
    """Groups x types, in the table's order."""
    groups, types = (table[name].astype(object).unique() for name in ("group", "cell_type"))
    values = table["proportion"].to_numpy().reshape(len(groups), len(types))
    return pd.DataFrame(values, pd.Index(groups, name=noun), types)


def _strips(
    result: TwoLevelResult, by: str, grouping: SampleLayout, columns: list[str]
) -> list[Colouring]:
    data, mod, group = result.data, result.mod, grouping.colouring.values
    group_of_cell = group[np.searchsorted(grouping.subjects, result.subject_of_cell)]
    strips = [colour_groups_by(data, mod, name, group_of_cell) for name in columns]
    if by == "subject" and len(result.subgroups) > 1:
        subgroup = result.subgroup_of_subject[grouping.subjects[np.argsort(group)]]
        strips.insert(0, of_fitted(data, mod, TITLES["subgroup"], result.subgroups, subgroup))
    return strips


def _draw_intervals(ax: Axes, table: pd.DataFrame, groups: Colouring, has_dots: bool) -> None:
    """Beside dots, which have their group's colour, the intervals are black."""
    group, palette = pd.factorize(table["group"])[0], groups.legend
    x = pd.factorize(table["cell_type"])[0] + group_offsets(group, len(palette))
    colours = of_labels("", group, palette).colours
    lines: Any = "black" if has_dots else colours
    ax.vlines(x, table["lower"], table["upper"], lines, linewidth=1, zorder=3, label="intervals")
    style: dict[str, Any] = {"marker": "D" if has_dots else "o", "linewidths": 0.8 * has_dots}
    style |= {"edgecolors": "black", "clip_on": False, "zorder": 4, "label": "means"}
    ax.scatter(x, table["proportion"], np.clip(1500 / len(table), 6, 24), colours, **style)


def _frame(ax: Axes, table: pd.DataFrame, groups: Colouring, title: str) -> None:
    """The square root gives rare types room, and evens out the noise of counting."""
    top = min(1.15 * ax.dataLim.ymax, 1.08)
    ax.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
    ax.set_yticks(_TICKS, [f"{tick:.0%}" for tick in _TICKS])
    ax.set(ylim=(0, top), ylabel="Share, on a square-root scale")
    frame_types(ax, table["cell_type"].astype(object).unique(), groups, title)


def _star_calls(ax: Axes, test: pd.DataFrame, table: pd.DataFrame, grouping: SampleLayout) -> None:
    """Above the group that differs from the reference, or the type if no one group does."""
    if test["log2_fold_change"].isna().all() and test["difference"].isna().all():
        return
    called, groups = test[test["significant"].astype(bool)], list(grouping.colouring.legend)
    x = find_labels(called["cell_type"], table["cell_type"].unique())
    group = find_labels(called["group"], groups)
    offsets = np.where(group >= 0, group_offsets(group, max(len(groups), 1)), 0)
    offsets *= len(groups) > 2 and test["reference"].isin(groups).all()
    for place in np.unique((x + offsets)[x >= 0]):
        ax.text(place, 0.99, "*", transform=ax.get_xaxis_transform(), ha="center", va="top")
    add_footnote(ax, "Stars mark calls." if len(called) else "No type is called.")
