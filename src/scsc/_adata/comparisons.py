"""What to call the rows of a stored test."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.schema.differential import FITTED
from scsc._adata.schema.labels import Labels, as_names
from scsc._adata.schema.result import TwoLevelResult
from scsc._differential.result import ANY, REST, SHARED, Comparisons, Design

SHARED_NAME = "all"
"""In place of a cell type, for what holds over all types."""


def _group_labels(result: TwoLevelResult, design: Design) -> Labels:
    """The names of a design's groups, or of its terms."""
    if design.groupby in FITTED:
        return result.labels(design.groupby)
    names = as_names(design.names)
    return Labels(names, np.arange(len(names)), design.groupby.removeprefix("obs:"))


def comparison_table(
    result: TwoLevelResult, design: Design, comparisons: Comparisons, omnibus: bool
) -> pd.DataFrame:
    """``group``, ``reference``, ``cell_type`` and ``note``, indexed by row of the results.

    Holds either the tests of any difference, or all others.
    """
    if omnibus and design.any_of is None:
        raise ValueError(
            f"The test of {design.groupby!r} has no test of any difference. "
            "scsc.tl.differential_expression adds one for three or more groups of subjects, and "
            "for an interaction of labels with several terms."
        )
    groups, types = _group_labels(result, design), result.cell_types
    reference = design.baseline or "rest"
    if design.terms is None and design.reference != REST:
        reference = groups.names[design.reference]
    table = pd.DataFrame(
        {
            "group": np.append(groups.names, "any")[comparisons.group],
            "reference": "rest" if omnibus else reference,
            "cell_type": np.append(distinct_from_all(types.names), SHARED_NAME)[
                comparisons.cell_type
            ],
            "note": list(comparisons.notes),
        },
        dtype=object,
    )
    type_rank = np.where(comparisons.cell_type == SHARED, -1, types.rank[comparisons.cell_type])
    order = np.lexsort([type_rank, groups.rank[comparisons.group]])
    return table.iloc[order[(comparisons.group[order] == ANY) == omnibus]]


def distinct_from_all(names: NDArray) -> NDArray:
    """The shared effect keeps the name "all", so a type of that name gives way."""
    other = "all (cell type)"
    while other in names:
        other += "'"
    return np.where(names == SHARED_NAME, other, names)
