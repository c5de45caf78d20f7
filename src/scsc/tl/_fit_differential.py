"""Differential expression and composition as part of a fit. All of it comes from stored sums."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scsc._adata.store import Result
from scsc._differential.credible import summarise_differences
from scsc.tl._composition import composition_table
from scsc.tl._differential_tests import default_test, run_test


def add_differential(result: Result, var_names: Sequence[Any], key: str) -> None:
    """Compute composition, markers and every stored test afresh, for the current cell types.

    ``var["sums_column"]`` ties genes to the sums, so subsets and repeated names are safe. scanpy
    needs ``key``, the result's key, to find the labels of the markers.
    """
    result.uns.pop("credible", None)
    result.var.pop("draws_column", None)
    result.uns["composition"] = composition_table(result)
    tests = {"subgroup": default_test(result, "subgroup"), **result.uns.get("differential", {})}
    # A type that was chosen as the reference may be gone, and the markers need "rest".
    tests["cell_type"] = {
        **tests.get("cell_type", default_test(result, "cell_type")),
        "reference": "rest",
    }
    for test in tests.values():
        run_test(result, test, var_names, key)


def add_credible_differential(
    result: Result,
    var_names: Sequence[Any],
    modelled: NDArray,
    cell_type_draws: NDArray,
    subgroup_draws: NDArray,
) -> None:
    """Use Wu and Luo's rule for the cell types and the shared subgroup effects.

    ``modelled`` holds positions in var; the draws are draws x modelled genes x clusters.
    """
    columns = np.full(len(var_names), -1)
    columns[modelled] = np.arange(len(columns[modelled]))
    result.var["draws_column"] = columns
    result.uns["credible"] = {
        "cell_type": summarise_differences(cell_type_draws),
        "subgroup": summarise_differences(subgroup_draws),
    }
    for groupby in ("cell_type", "subgroup"):
        run_test(result, default_test(result, groupby), var_names)
