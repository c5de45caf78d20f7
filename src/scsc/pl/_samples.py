"""Subjects as dots within each cell type: set apart by a grouping, and joined by donor."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import is_quantity
from scsc._adata.schema.differential import stored_design
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.variables import Variables
from scsc._differential.result import Design
from scsc.pl._colours import Colouring, of_fitted, of_labels, of_numbers
from scsc.pl._labels import TITLES, name_ticks, open_frame
from scsc.pl._legends import explain_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SLOT = 0.8
"""The width that a type's groups share, where types are 1 apart."""


class SampleLayout(NamedTuple):
    """Arrays have one entry per subject at hand, in the order of their codes."""

    subjects: NDArray
    colouring: Colouring
    """Of groups that all have subjects, or of a quantity."""
    offset: NDArray
    """From the centre of a type."""
    width: float
    """The room of one group; 0 if the offsets show a quantity."""
    donor: NDArray | None


def read_grouping(result: TwoLevelResult, by: str, donor_key: str | None) -> SampleLayout:
    """Read ``by`` as a test does. Without ``donor_key``, the donors are those of its test."""
    variables = Variables(result)
    present, design = variables.present, stored_design(result, by)
    if by == "cell_type":
        colouring, quantity = of_labels("", np.zeros(len(present)), {"": "black"}), None
    elif by in ("subject", "subgroup"):
        colouring, quantity = _of_groups(variables, by, TITLES[by]), None
    else:
        colouring, quantity = _of_columns(variables, by.removeprefix("obs:"), design)
    if donor_key is None:
        donor = None if design is None else _tested_donors(design, present)
    else:
        donor = variables.labels(donor_key).cat.codes.to_numpy()

    n_groups = len(colouring.palette or [None])
    offset = group_offsets(colouring.values if colouring.palette else 0, n_groups)
    if quantity is None:
        return SampleLayout(present, colouring, offset, SLOT / n_groups, donor)
    along = (quantity - quantity.min()) / (np.ptp(quantity) or 1) - 0.5
    return SampleLayout(present, colouring, offset + 0.85 * along * SLOT / n_groups, 0, donor)


def types_with_cells(result: TwoLevelResult) -> NDArray:
    """Their codes, in the user's order. After ``ingest`` some types have none."""
    order = result.cell_types.order
    return order[result.cells_by_type.sum(axis=0)[order] > 0]


def group_offsets(group: NDArray | int, n_groups: int) -> NDArray:
    return SLOT * ((np.asarray(group) + 0.5) / n_groups - 0.5)


def draw_samples(ax: Axes, grouping: SampleLayout, values: NDArray, **style: Any) -> None:
    """Draw subjects x types, where NaN is no dot. ``style`` may have one entry for each dot."""
    from matplotlib.collections import LineCollection

    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(values))
    if grouping.donor is not None:  # A donor's lines then run parallel.
        jitter = 0.6 * jitter[np.unique(grouping.donor, return_inverse=True)[1]]
    x = (grouping.offset + grouping.width * jitter)[:, None] + np.arange(values.shape[1])
    subject, cell_type = np.nonzero(~np.isnan(values))
    dots = pd.DataFrame({"x": x[subject, cell_type], "y": values[subject, cell_type]})
    style.setdefault("c", grouping.colouring.colours[subject])
    ax.scatter(dots["x"], dots["y"], lw=0, zorder=2, clip_on=False, label="samples", **style)
    if grouping.donor is not None:
        # Repeats within a group meet at their mean.
        ends = dots.groupby([cell_type, grouping.donor[subject], grouping.offset[subject]]).mean()
        line = ends.groupby(level=[0, 1]).ngroup().to_numpy()
        paths = np.split(ends.to_numpy(), np.flatnonzero(np.diff(line)) + 1)
        joined = [path for path in paths if len(path) > 1]
        ax.add_collection(LineCollection(joined, colors="0.6", lw=0.5, zorder=1, label="pairs"))


def frame_types(ax: Axes, names: NDArray, colouring: Colouring, title: str = "Cell type") -> None:
    """Shade every other type, name them all, and explain the colours."""
    for shaded in range(1, len(names), 2):
        ax.axvspan(shaded - 0.5, shaded + 0.5, color="0.96", linewidth=0, zorder=0)
    ax.set_xlim(-0.5, len(names) - 0.5)
    open_frame(ax)
    name_ticks(ax, "x", names, f"{title.lower()}s")
    ax.set_xlabel(ax.get_xlabel() or title)
    if colouring.title:
        explain_colours(ax, colouring)


def figure_size(n_types: int, n_groups: int) -> tuple[float, float]:
    return float(np.clip(2.2 + n_types * max(n_groups, 2) / 4.5, 4, 14)), 3.8


def _of_columns(
    variables: Variables, term: str, design: Design | None
) -> tuple[Colouring, NDArray | None]:
    """The combinations of the term's labels, and its quantity if it has one."""
    if design is not None and design.terms is None:
        return _of_groups(variables, f"obs:{term}", term), None
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        # The legend or scale shows how a column of whole numbers was read.
        columns = [variables.read(name, is_tested=True) for name in variables.factors(term)]
    numbers = [column for column in columns if is_quantity(column)]
    factors = ":".join(str(column.name) for column in columns if not is_quantity(column))
    quantity = numbers[0].to_numpy() if numbers else None
    if not factors:
        return of_numbers(str(numbers[-1].name), numbers[-1].to_numpy()), quantity
    return _of_groups(variables, f"obs:{factors}", factors), quantity


def _of_groups(variables: Variables, by: str, title: str) -> Colouring:
    """The groups of ``get.composition``, in its order."""
    codes, labels = variables.groups(by)
    labels = replace(labels, column=labels.column.removeprefix("obs:"))
    whole = of_fitted(variables.result.data, variables.result.mod, title, labels, codes)
    return of_labels(title, np.unique(whole.values, return_inverse=True)[1], whole.legend)


def _tested_donors(design: Design, present: NDArray) -> NDArray | None:
    """The test's donors, or else a covariate that pairs one subject from each group."""
    if design.donor is not None:
        return design.donor[present]
    for values in design.covariates.values():
        pairs = np.column_stack([values, design.group])[present]
        if values.ndim == 1 and len(np.unique(pairs, axis=0)) == len(pairs):
            return values[present]
    return None
