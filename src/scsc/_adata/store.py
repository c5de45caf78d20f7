"""Results in an AnnData: written all at once, read by short names."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anndata import AnnData

FORMAT_VERSION = 1
_SLOTS = ("obs", "obsm", "var", "varm")


@dataclass
class Result:
    """Entries by short name: ``obs["cell_type"]`` is stored as ``obs["<key>_cell_type"]``."""

    obs: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    var: dict[str, Any] = field(default_factory=dict)
    varm: dict[str, Any] = field(default_factory=dict)
    uns: dict[str, Any] = field(default_factory=dict)
    """The contents of ``uns[key]``."""
    beside: dict[str, Any] = field(default_factory=dict)
    """Entries for ``uns["<key>_<name>"]``, where scanpy looks for them."""


def read_result(adata: AnnData, key: str) -> Result:
    """The result under ``key``. Its dictionaries are new; the arrays in them are not copied."""
    if key not in adata.uns or "format_version" not in adata.uns[key]:
        raise KeyError(
            f"No scsc result under key={key!r}. Run scsc.tl.two_level_cluster or scsc.tl.wdmp "
            "first, or pass the key_added that you used."
        )
    result = Result(uns=dict(adata.uns[key]))
    if result.uns["format_version"] > FORMAT_VERSION:
        raise ValueError(f"The result under {key!r} is from a newer scsc. Upgrade scsc to read it.")
    for slot, names in result.uns.pop("slots").items():
        stored = adata.uns if slot == "beside" else getattr(adata, slot)
        found = {name: stored[f"{key}_{name}"] for name in names if f"{key}_{name}" in stored}
        setattr(result, slot, found)
    return result


def write_result(adata: AnnData, key: str, result: Result) -> None:
    """Replace all that is stored under ``key``."""
    previous = adata.uns.get(key, {}).get("slots", {})
    slots = {slot: list(getattr(result, slot)) for slot in (*_SLOTS, "beside")}
    for slot, names in slots.items():
        stored = adata.uns if slot == "beside" else getattr(adata, slot)
        for name in set(previous.get(slot, ())) - set(names):
            if f"{key}_{name}" in stored:
                del stored[f"{key}_{name}"]
        for name in names:
            stored[f"{key}_{name}"] = getattr(result, slot)[name]
    adata.uns[key] = {**result.uns, "format_version": FORMAT_VERSION, "slots": slots}
