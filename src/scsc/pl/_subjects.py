"""The map of the subjects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc import get
from scsc._adata.columns import not_found
from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._arguments import listed
from scsc.pl._colours import Colouring, subject_colours
from scsc.pl._figure import finish, literal
from scsc.pl._labels import FONT_SIZE, TITLES, add_footnote, counted, open_frame, set_title
from scsc.pl._legends import explain_colours
from scsc.pl._panels import panels_for
from scsc.pl._point_names import name_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PARTING = 0.25
"""An axis parts the subgroups if this share of its variance lies between them."""
_MOST_NAMED = 8


def subjects(
    adata: Data,
    color: str | Sequence[str] | None = None,
    *,
    axes: Sequence[str] | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | list[Axes] | None:
    """Plot the subjects on two of their axes.

    Each subgroup is outlined, and the title says what parts them. Outliers are ringed and named,
    and subjects with too few cells to shape the map are small.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` with the default model, or a
        subset of it.
    color
        Columns of obs, one panel each; by default the subgroups. Numbers are averaged, and labels
        must be constant within each subject.
    axes
        Two columns of :func:`scsc.get.subject_axes`. The default is those that best part the
        subgroups, or else the first of expression and the first of composition.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it unless ``ax`` is
        given.
    ax
        Draw one panel on these axes.

    Returns
    -------
    If the figure is not shown, the axes; or a list of them, if ``color`` is a list and ``ax`` is
    not given.
    """
    result, table = read_two_level(adata, mod, key), get.subject_axes(adata, key=key, mod=mod)
    names = chosen_axes(result, None if axes is None else listed(axes))
    if axes is not None and len(names) != 2:
        raise ValueError(f"axes must name two of {list(table.columns)}, not {axes!r}.")
    subgroups, *others = subject_colours(result, table.index, listed(color))
    colourings = [subgroups] if color is None else others
    panels = panels_for(ax, len(colourings), (5, 4), "color")
    for panel, colouring in zip(panels, colourings, strict=True):
        draw_map(panel, result, table[names], colouring)
    is_single = ax is not None or color is None or isinstance(color, str)
    return finish(panels[0] if is_single else panels, show, ax)


def chosen_axes(result: TwoLevelResult, names: list[str] | None) -> list[str]:
    """The user's, once they are known to exist, or the default ones."""
    available = result.posterior.subject_fit.axis_names
    if not available:
        raise ValueError(
            f"The fit found no axis along which its {counted(len(result.subjects), 'subject')} "
            "differ. See scsc.pl.composition(adata, 'subject')."
        )
    for name in names or ():
        if name not in available:
            raise not_found(name, "the columns of scsc.get.subject_axes", available)
    return default_axes(result) if names is None else names


def default_axes(result: TwoLevelResult) -> list[str]:
    """Up to two: those that part the subgroups, and then the leading ones of each kind."""
    fit = result.posterior.subject_fit
    place = np.array([int(name.rpartition("_")[2]) for name in fit.axis_names])
    parting = np.where(fit.separation > _PARTING, fit.separation, 0)
    return [fit.axis_names[axis] for axis in np.sort(np.lexsort([place, -parting])[:2])]


def axis_title(name: str) -> str:
    return name.replace("_", " axis ").capitalize()


def draw_map(ax: Axes, result: TwoLevelResult, table: pd.DataFrame, colouring: Colouring) -> None:
    """Draw the subjects at hand on the table's columns. A lone axis goes against their sizes."""
    facts = get.subjects(result.data, key=result.key, mod=result.mod).loc[table.index]
    ax.set_xlabel(axis_title(table.columns[0]))
    if table.shape[1] == 1:
        ax.set_ylabel("Cells")
        table = table.assign(n_cells=facts["n_cells"])
    else:
        ax.set_ylabel(axis_title(table.columns[1]))
    xy, size = table.to_numpy(float), np.clip(2500 / len(table), 8, 55)
    is_outlier, is_tiny = facts["outlier"].to_numpy(bool), facts["tiny"].to_numpy(bool)
    style: dict[str, Any] = {
        "edgecolors": "white",
        "linewidths": 0.4,
        "zorder": 2,
        "label": "subjects",
    }
    (x, y), odd = xy.T, xy[is_outlier]
    ax.scatter(x, y, np.where(is_tiny, size / 3, size), colouring.colours, **style)
    ax.scatter(odd[:, 0], odd[:, 1], 3 * size, "none", edgecolors="black", lw=0.8, label="outliers")
    ax.margins(0.12)
    open_frame(ax)
    set_title(ax, _verdict(result))
    is_by_subgroup = colouring.title == TITLES["subgroup"]
    if len(result.subgroups) > 1 or not is_by_subgroup:
        explain_colours(ax, colouring)
    notes = {"Rings mark outliers.": is_outlier, "Small dots have few cells.": is_tiny}
    add_footnote(ax, " ".join(note for note, marked in notes.items() if marked.any()))

    if len(result.subgroups) > 1:
        for name, members in pd.DataFrame(xy).groupby(facts["subgroup"].array, observed=True):
            _outline(ax, members.to_numpy(), str(name), not is_by_subgroup)
    named = np.argsort(-facts["outlier_score"].to_numpy(float), kind="stable")[:_MOST_NAMED]
    named = named if len(table) <= _MOST_NAMED else named[is_outlier[named]]
    name_points(ax, xy[named], table.index[named], np.sqrt(size))


def _verdict(result: TwoLevelResult) -> str:
    n, parted_by = len(result.subgroups), result.posterior.subject_fit.parted_by
    if n == 1:
        return f"{counted(len(result.subjects), 'subject')} in one subgroup"
    if not result.subgroup_record.as_fitted:
        return f"{n} subgroups, as you have set them"
    return f"{n} subgroups" + ("" if parted_by == "nothing" else f", parted by {parted_by}")


def _outline(ax: Axes, xy: NDArray, name: str, is_named: bool) -> None:
    """Shade a subgroup's convex hull, with a wide edge so that two subjects have one too."""
    from matplotlib.patches import Polygon
    from scipy.spatial import ConvexHull

    # Qhull's joggle lets it take points that lie on a line.
    corners = xy[ConvexHull(xy, qhull_options="QJ").vertices] if len(xy) > 2 else xy
    style: dict[str, Any] = {"linewidth": 16, "joinstyle": "round", "capstyle": "round"}
    ax.add_patch(Polygon(corners, color="0.93", zorder=0, label=name, **style))
    if is_named:
        top = (xy[:, 0].mean(), xy[:, 1].max())
        style = {"ha": "center", "va": "bottom", "size": FONT_SIZE, "color": "0.35"}
        text = f"Subgroup {name}" if name.isdigit() else literal(name)
        ax.annotate(text, top, (0, 9), textcoords="offset points", **style)
