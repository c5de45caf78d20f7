"""Where the tests of genes and composition are stored."""

from __future__ import annotations

from urllib.parse import quote

from scsc._adata.schema.packing import pack, unpack
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.slots import full_name
from scsc._differential.result import CredibleDifferences, Design, DifferentialTest

FITTED = ("cell_type", "subgroup")
"""The groupings that mean the fit, and no column of the user's."""
_TESTS = "differential"


def without_key(groupby: str, key: str) -> str:
    """Read the fit's own obs columns, such as "scsc_cell_type", as the fit."""
    if not isinstance(groupby, str):
        raise TypeError(
            "groupby must be 'cell_type', 'subgroup' or the name of a column of obs, not "
            f"{type(groupby).__name__}."
        )
    return next((name for name in FITTED if groupby == full_name(key, name)), groupby)


def store_test(result: TwoLevelResult, test: DifferentialTest) -> None:
    """In place of any earlier test of the same grouping."""
    pack(result.entries, test, _TESTS, _slot(test.design.groupby))


def stored_test(result: TwoLevelResult, groupby: str) -> DifferentialTest:
    if (design := stored_design(result, groupby)) is None:
        raise KeyError(
            f"No differential expression is stored for {groupby!r}. Run "
            f"scsc.tl.differential_expression(adata, {groupby!r}) first, or choose one of "
            f"{sorted(stored_designs(result))}."
        )
    return unpack(result.entries, DifferentialTest, _TESTS, _slot(design.groupby))


def stored_design(result: TwoLevelResult, groupby: str) -> Design | None:
    slot = _slot(without_key(groupby, result.key))
    return _design(result, slot) if slot in result.entries.uns.get(_TESTS, {}) else None


def stored_designs(result: TwoLevelResult) -> dict[str, Design]:
    designs = [_design(result, slot) for slot in result.entries.uns.get(_TESTS, {})]
    return {design.groupby: design for design in designs}


def stored_credible(result: TwoLevelResult) -> CredibleDifferences | None:
    """The original model's summaries of its draws, for types as in ``types_as_fitted``."""
    if "credible" not in result.entries.uns or not result.subgroup_record.as_fitted:
        return None
    return unpack(result.entries, CredibleDifferences, "credible")


def _design(result: TwoLevelResult, slot: str) -> Design:
    return unpack(result.entries, Design, _TESTS, slot, "design")


def _slot(groupby: str) -> str:
    """A slash could not be saved."""
    return groupby if groupby in FITTED else "obs_" + quote(groupby.removeprefix("obs:"), safe="")
