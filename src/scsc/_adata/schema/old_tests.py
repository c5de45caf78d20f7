"""The tests of format 1, which kept intervals and calls in varm, and names in place of codes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from scsc._adata.schema.entries import Entries
from scsc._adata.schema.packing import pack
from scsc._differential.result import (
    SHARED,
    Comparisons,
    CompositionTests,
    Design,
    DifferentialTest,
    GeneIntervals,
)

_STATISTICS = ("log2_fold_change", "lower", "upper", "lfsr", "significant")


def migrate_tests(entries: Entries) -> None:
    """Keep their numbers, and their designs for the next change of the cell types."""
    types = pd.Index(entries.find("cell_types"), dtype=object)
    for slot, old in entries.uns.pop("differential", {}).items():
        groups = types if slot == "cell_type" else pd.Index(old["groups"], dtype=object)
        design = Design(
            groupby=str(old["groupby"]),
            group=np.asarray(old["codes"]),
            reference=int(groups.get_indexer([old["reference"]])[0]),  # "rest" becomes REST.
            names=() if slot in ("cell_type", "subgroup") else tuple(groups),
            covariates={name: entry["values"] for name, entry in old.get("covariates", {}).items()},
            level=float(old["level"]),
            fdr=float(old["fdr"]),
        )
        test = DifferentialTest(
            design,
            intervals=_intervals(entries, slot, old["comparisons"], groups, types),
            composition=_composition(old, groups, len(types)),
        )
        pack(entries, test, "differential", slot)


def _intervals(
    entries: Entries, slot: str, table: pd.DataFrame, groups: pd.Index, types: pd.Index
) -> GeneIntervals | None:
    arrays = [entries.varm.pop(f"de_{slot}_{name}", None) for name in _STATISTICS]
    if "sums_column" not in entries.var or any(values is None for values in arrays):
        return None
    columns, group = np.asarray(entries.var["sums_column"]), groups.get_indexer(table["group"])
    # Each group's first row is the shared one, even if a type is called "all" too.
    cell_type = np.where(table["group"].duplicated(), types.get_indexer(table["cell_type"]), SHARED)
    statistics = (np.asarray(values)[columns >= 0].T for values in arrays)
    comparisons = Comparisons(group, cell_type, tuple(table["note"]))
    return GeneIntervals(comparisons, columns[columns >= 0], *statistics)


def _composition(old: dict[str, Any], groups: pd.Index, n_types: int) -> CompositionTests | None:
    if (table := old.get("composition")) is None:
        return None
    group = groups.get_indexer(table["group"].iloc[::n_types])
    comparisons = Comparisons(group, np.full(len(group), SHARED), ("",) * len(group))
    values = table[["difference", "lower", "upper"]].to_numpy(float).T.reshape(3, -1, n_types)
    return CompositionTests(comparisons, values[0], values[1], values[2])
