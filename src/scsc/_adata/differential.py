"""Stored tests of genes and composition: where they lie, and what to call their rows."""

from __future__ import annotations

from urllib.parse import quote

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.entries import Result
from scsc._adata.features import match_names
from scsc._adata.schema.labels import Labels, as_names
from scsc._adata.schema.packing import pack, unpack
from scsc._adata.schema.result import TwoLevelResult
from scsc._differential.result import ANY, REST, SHARED, Comparisons, Design, DifferentialTest

FITTED = ("cell_type", "subgroup")
_TESTS = "differential"


def without_key(groupby: str, key: str) -> str:
    """Read the fit's own obs columns, such as "scsc_cell_type", as the fit."""
    if not isinstance(groupby, str):
        raise TypeError(
            "groupby must be 'cell_type', 'subgroup' or the name of a column of obs, not "
            f"{type(groupby).__name__}."
        )
    return next((name for name in FITTED if groupby == f"{key}_{name}"), groupby)


def store_test(entries: Result, test: DifferentialTest) -> None:
    """In place of any earlier test of the same grouping."""
    pack(entries, test, _TESTS, _slot(test.design.groupby))


def stored_test(result: TwoLevelResult, groupby: str) -> DifferentialTest:
    slot = _slot(without_key(groupby, result.key))
    if slot not in result.entries.uns.get(_TESTS, {}):
        raise KeyError(
            f"No differential expression is stored for {groupby!r}. Run "
            f"scsc.tl.differential_expression(adata, {groupby!r}) first, or choose one of "
            f"{sorted(stored_designs(result))}."
        )
    return unpack(result.entries, DifferentialTest, _TESTS, slot)


def stored_designs(result: TwoLevelResult) -> dict[str, Design]:
    slots = result.entries.uns.get(_TESTS, {})
    designs = [unpack(result.entries, Design, _TESTS, slot, "design") for slot in slots]
    return {design.groupby: design for design in designs}


def _slot(groupby: str) -> str:
    """A slash could not be saved."""
    return groupby if groupby in FITTED else "obs_" + quote(groupby.removeprefix("obs:"), safe="")


def group_labels(result: TwoLevelResult, design: Design) -> Labels:
    """The names of a design's groups, or of its terms."""
    if design.groupby in FITTED:
        return result.labels(design.groupby)
    names = as_names(design.names)
    return Labels(names, np.arange(len(names)), design.groupby.removeprefix("obs:"))


def comparison_table(
    result: TwoLevelResult, design: Design, comparisons: Comparisons, omnibus: bool = False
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
    groups, types = group_labels(result, design), result.cell_types
    reference = design.baseline or "rest"
    if design.terms is None and design.reference != REST:
        reference = groups.names[design.reference]
    table = pd.DataFrame(
        {
            "group": np.append(groups.names, "any")[comparisons.group],
            "reference": "rest" if omnibus else reference,
            "cell_type": np.append(_distinct_from_all(types.names), "all")[comparisons.cell_type],
            "note": list(comparisons.notes),
        },
        dtype=object,
    )
    type_rank = np.where(comparisons.cell_type == SHARED, -1, types.rank[comparisons.cell_type])
    order = np.lexsort([type_rank, groups.rank[comparisons.group]])
    return table.iloc[order[(comparisons.group[order] == ANY) == omnibus]]


def _distinct_from_all(names: NDArray) -> NDArray:
    """The shared effect keeps the name "all", so a type of that name gives way."""
    other = "all (cell type)"
    while other in names:
        other += "'"
    return np.where(names == "all", other, names)


def reported_genes(result: TwoLevelResult) -> tuple[pd.Index, NDArray]:
    """The genes of var, or of raw if that was fitted, and their columns of the sums or -1."""
    adata = result.adata
    if not result.params.get("use_raw") or adata.raw is None:
        return adata.var_names, result.sums_column
    names = pd.Index(adata.raw.var_names)
    return names, match_names(names, pd.Index(result.genes))
