"""Run one stored test of differential expression, and put its tables in the result.

A test is a dictionary that can be saved and run again once the cell types have changed:

``groupby``, ``reference``, ``level``, ``fdr``
    As the user gave them, with the reference filled in.
``groups``, ``codes``
    The names of the groups of subjects, and each subject's code; -1 leaves a subject out.
``covariates``
    By number: ``name``, and ``values`` per subject.
``comparisons``, ``composition``
    Tables written here. The first describes the columns of the arrays in varm.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.differential import FITTED, STATISTICS, slot_of
from scsc._adata.old_view import old_view
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.store import Result
from scsc._differential.comparison import Comparison, untested
from scsc._differential.credible import credible_difference
from scsc._differential.design import Covariate, batch_covariate
from scsc._differential.pseudobulk import Pseudobulk, compare_subjects, compare_types
from scsc.tl._composition import composition_table, difference_table, subgroup_codes, types_of_sums
from scsc.tl._markers import marker_tables

Test = dict[str, Any]
_CREDIBLE_NOTE = "credible interval of the original model"


class _Column(NamedTuple):
    """One comparison, with its statistics in the order of var."""

    group: str
    reference: str
    cell_type: str
    note: str
    statistics: tuple[NDArray, ...]


def refresh_tests(result: TwoLevelResult, n_threads: int | None = None) -> None:
    """Compute the markers and every stored test afresh, for the current types and subgroups."""
    view, entries, var_names = old_view(result), result.entries, result.adata.var_names
    run_test(view, default_test(view, "cell_type") | {"reference": "rest"}, var_names, result.key)
    defaults = {name: default_test(view, name) for name in FITTED}
    for slot, test in (entries.uns.get("differential", {}) | defaults).items():
        if slot != "cell_type" or test["reference"] != "rest":
            run_test(view, test, var_names, result.key)
    entries.uns["differential"] = view.uns["differential"]
    entries.uns["composition"] = composition_table(view)
    if result.model == "cohort" or not result.subgroup_record.as_fitted:
        shared = view.uns["differential"]["subgroup"]["comparisons"]["cell_type"] == "all"
        effects = entries.varm["de_subgroup_log2_fold_change"][:, shared] * np.log(2)
        effects = np.column_stack([np.zeros(len(effects)), np.nan_to_num(effects)])
        entries.varm["subgroup_effects"] = effects[:, : result.subgroup_of_subject.max() + 1]


def default_test(result: Result, groupby: str) -> Test:
    """The test of "cell_type" or "subgroup" that every fit holds."""
    codes = subgroup_codes(result)
    if groupby == "subgroup":
        reference, groups = "0", np.arange(codes.max() + 1).astype(str)
    else:
        reference = str(result.uns["cell_types"][0]) if "credible" in result.uns else "rest"
        codes, groups = np.zeros_like(codes), np.array(["all"])
    return {
        "groupby": groupby,
        "reference": reference,
        "level": 0.99,
        "fdr": 0.05,
        "groups": groups.astype(object),
        "codes": codes,
        "covariates": {},
    }


def run_test(result: Result, test: Test, var_names: Sequence[Any], key: str = "scsc") -> None:
    """Replace what the result holds for the test's grouping."""
    test, slot = dict(test), slot_of(test["groupby"])
    if slot == "cell_type":
        columns = _across_types(result, test, var_names, key)
    else:
        names = [str(name) for name in test["groups"]]
        pairs = _pairs(names, test["reference"])
        columns = [c for pair in pairs for c in _across_subjects(result, test, names, *pair)]
        test["composition"] = difference_table(result, test["codes"], pairs, names, test["level"])
    for i, statistic in enumerate(STATISTICS):
        values = np.column_stack([column.statistics[i] for column in columns])
        result.varm[f"de_{slot}_{statistic}"] = values
    test["comparisons"] = pd.DataFrame(
        [column[:-1] for column in columns], columns=_Column._fields[:-1], dtype=object
    )
    result.uns["differential"] = {**result.uns.get("differential", {}), slot: test}


def _pairs(names: list[str], reference: str) -> list[tuple[int, int]]:
    """Each other group with the reference. A lone group meets itself, to carry a note."""
    base = names.index(reference)
    return [(group, base) for group in range(len(names)) if group != base] or [(base, base)]


def _across_subjects(
    result: Result, test: Test, names: list[str], group: int, reference: int
) -> list[_Column]:
    labels = names[group], names[reference]
    if group == reference:
        return [
            _lone(result, names[group], "subgroup" if test["groupby"] == "subgroup" else "group")
        ]
    sides = test["codes"] == group, test["codes"] == reference
    found = compare_subjects(_pseudobulk(result), *sides, _covariates(result, test), test["level"])
    columns = [
        _column(result, test["fdr"], comparison, *labels, str(cell_type))
        for comparison, cell_type in zip(found, ["all", *result.uns["cell_types"]], strict=True)
    ]
    if test["groupby"] == "subgroup" and "credible" in result.uns and min(map(sum, sides)) > 1:
        columns[0] = _credible_column(result, test, names, group, reference)
    return columns


def _across_types(result: Result, test: Test, var_names: Sequence[Any], key: str) -> list[_Column]:
    names, reference = [str(name) for name in result.uns["cell_types"]], test["reference"]
    if reference != "rest" and len(names) > 1 and "credible" in result.uns:
        return [_credible_column(result, test, names, *pair) for pair in _pairs(names, reference)]
    base = None if reference == "rest" else names.index(reference)
    subjects, covariates = np.flatnonzero(test["codes"] >= 0), _covariates(result, test)
    found = list(compare_types(_pseudobulk(result), subjects, base, covariates, test["level"]))
    if base is None:
        result.beside["markers"] = marker_tables(result, found, var_names, key)
    if len(names) == 1:
        return [_lone(result, names[0], "cell type")]
    groups = [name for i, name in enumerate(names) if i != base]
    return [
        _column(result, test["fdr"], comparison, group, reference, "all")
        for comparison, group in zip(found, groups, strict=True)
    ]


def _pseudobulk(result: Result) -> Pseudobulk:
    sums = result.uns["sums"]
    shape = len(result.uns["subjects"]), len(result.uns["cell_types"])
    counts = sparse.csr_array(sums["counts"])
    return Pseudobulk(counts, sums["subject"], types_of_sums(result), shape)


def _covariates(result: Result, test: Test) -> list[Covariate]:
    sums = result.uns["sums"]
    given = [Covariate(entry["name"], entry["values"]) for entry in test["covariates"].values()]
    return given + [
        batch_covariate(str(name), sums["subject"], sums["batch"][:, i], sums["n_cells"])
        for i, name in enumerate(result.uns["params"]["batch_key"])
    ]


def _column(
    result: Result, fdr: float, comparison: Comparison, group: str, reference: str, cell_type: str
) -> _Column:
    found = comparison.estimates
    statistics = _in_var_order(
        result.var["sums_column"],
        (found.effect, found.lower, found.upper, found.lfsr),
        found.adjusted_p_value <= fdr,
    )
    return _Column(group, reference, cell_type, comparison.note, statistics)


def _lone(result: Result, name: str, kind: str) -> _Column:
    n_genes = len(result.uns["sums"]["genes"])
    comparison = untested(n_genes, f"not tested: there is only one {kind}", np.empty(0))
    return _column(result, 0, comparison, name, name, "all")


def _credible_column(
    result: Result, test: Test, names: list[str], group: int, reference: int
) -> _Column:
    summaries = result.uns["credible"][test["groupby"]]
    _, lower, upper, _ = found = credible_difference(summaries, group, reference, test["level"])
    statistics = _in_var_order(result.var["draws_column"], found, (lower > 0) | (upper < 0))
    return _Column(names[group], names[reference], "all", _CREDIBLE_NOTE, statistics)


def _in_var_order(
    columns: NDArray, estimates: tuple[NDArray, ...], significant: NDArray
) -> tuple[NDArray, ...]:
    """The statistics as stored: in log2, and NaN or False for a gene whose column is -1."""
    columns = np.asarray(columns)
    numbers = *(x / np.log(2) for x in estimates[:3]), estimates[3]
    return (
        *(np.append(x, np.nan)[columns].astype(np.float32) for x in numbers),
        np.append(significant, False)[columns],
    )
