"""Where differential expression lies in a result."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from scsc._adata.store import Result

FITTED = ("cell_type", "subgroup")
STATISTICS = ("log2_fold_change", "lower", "upper", "lfsr", "significant")
"""Each is ``varm["<key>_de_<slot>_<statistic>"]``, genes x comparisons."""


def slot_of(groupby: str) -> str:
    """The name under which a grouping is stored; a slash could not be saved."""
    return groupby if groupby in FITTED else "obs_" + quote(groupby.removeprefix("obs:"), safe="")


def without_key(groupby: str, key: str) -> str:
    """Read the fit's own obs columns, such as "scsc_cell_type", as the fit."""
    if not isinstance(groupby, str):
        raise TypeError(
            "groupby must be 'cell_type', 'subgroup' or the name of a column of obs, not "
            f"{type(groupby).__name__}."
        )
    return next((name for name in FITTED if groupby == f"{key}_{name}"), groupby)


def stored_test(result: Result, groupby: str) -> dict[str, Any]:
    """The design and the tables of comparisons that were stored for a grouping."""
    tests = result.uns["differential"]
    if slot_of(groupby) not in tests:
        raise KeyError(
            f"No differential expression is stored for {groupby!r}. Run "
            f"scsc.tl.differential_expression(adata, {groupby!r}) first, or choose one of "
            f"{[str(test['groupby']) for test in tests.values()]}."
        )
    return tests[slot_of(groupby)]
