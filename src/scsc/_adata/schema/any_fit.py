"""For the getters and plots that take a fit of either tool."""

from scsc._adata.modality import Data, modality
from scsc._adata.schema.packing import unpack
from scsc._adata.schema.result import TwoLevelResult, two_level_result
from scsc._adata.schema.slots import TWO_LEVEL
from scsc._adata.schema.store import read_result
from scsc._adata.schema.wdmp import WdmpResult


def read_fit(data: Data, mod: str | None, key: str) -> TwoLevelResult | WdmpResult:
    """The fit under ``key``, in the type of the tool that wrote it."""
    entries = read_result(modality(data, mod), key)
    if entries.find("params", "tool") == TWO_LEVEL:
        return two_level_result(data, mod, key, entries)
    return unpack(entries, WdmpResult)
