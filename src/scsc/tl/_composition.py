"""The stored tables of cell-type proportions and of their differences."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.store import Result
from scsc._differential.composition import difference, group_proportions, subject_proportions

_LEVEL = 0.95


def types_of_sums(result: Result) -> NDArray:
    """The cell type of each row of the sums."""
    return np.asarray(result.uns["state_tree"]["state_type"])[result.uns["sums"]["state"]]


def cells_by_subject(result: Result) -> NDArray:
    """Numbers of cells, subjects x types."""
    sums = result.uns["sums"]
    cells = np.zeros((len(result.uns["subjects"]), len(result.uns["cell_types"])))
    np.add.at(cells, (sums["subject"], types_of_sums(result)), sums["n_cells"])
    return cells


def subgroup_codes(result: Result) -> NDArray:
    return result.uns["subjects"]["subgroup"].to_numpy().astype(int)


def composition_table(result: Result) -> pd.DataFrame:
    """Proportions with intervals, by subgroup and by subject."""
    cells, subgroups, types = cells_by_subject(result), subgroup_codes(result), _types(result)
    names = np.unique(subgroups)
    by_subgroup = np.stack([group_proportions(cells[subgroups == i], _LEVEL) for i in names], 1)
    proportion, lower, upper = np.hstack([by_subgroup, subject_proportions(cells, _LEVEL)])
    groups = [*map(str, names), *map(str, result.uns["subjects"].index)]
    by = ["subgroup"] * len(names) + ["subject"] * len(cells)
    return pd.DataFrame(
        {
            "by": np.repeat(by, len(types)),
            "group": np.repeat(groups, len(types)),
            "cell_type": types * len(groups),
            "proportion": proportion.ravel(),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
        }
    ).astype(dict.fromkeys(["by", "group", "cell_type"], object))


def difference_table(
    result: Result, codes: NDArray, pairs: Sequence[tuple[int, int]], names: list[str], level: float
) -> pd.DataFrame:
    """Differences in proportions between pairs of groups; NaN where one lacks replicates."""
    cells, types = cells_by_subject(result), _types(result)
    rows = []
    for group, reference in pairs:
        sides = cells[codes == group], cells[codes == reference]
        change = np.full((3, len(types)), np.nan)
        if group != reference and min(map(len, sides)) > 1:
            change[:] = difference(*(group_proportions(side, level) for side in sides))
        rows += [(names[group], names[reference], *row) for row in zip(types, *change, strict=True)]
    labels = ["group", "reference", "cell_type"]
    table = pd.DataFrame(rows, columns=[*labels, "difference", "lower", "upper"])
    table["significant"] = (table["lower"] > 0) | (table["upper"] < 0)
    return table.astype(dict.fromkeys(labels, object))


def _types(result: Result) -> list[str]:
    return [str(name) for name in result.uns["cell_types"]]
