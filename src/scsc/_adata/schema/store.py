"""Results in an AnnData: written all at once, read by short names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import anndata
import pandas as pd
from anndata import AnnData

from scsc._adata.lazy import in_memory
from scsc._adata.schema.entries import CONCAT_ADVICE, Entries, OnDemand, SlotEntries
from scsc._adata.schema.migration import migrate
from scsc._adata.schema.slots import (
    FORMAT_VERSION,
    SIGNATURES,
    Slots,
    colours_name,
    container,
    full_name,
    slot_label,
)

_SLOTS = ("obs", "obsm", "var", "varm", "beside")
_SAVABLE_KEY = re.compile(r"[^./\\\0][^/\\\0]*")  # h5ad and zarr use keys as paths.


def check_key(adata: AnnData, key: str, slots: Slots) -> None:
    """Refuse, before sampling, a key that cannot be saved or would replace what it did not write.

    ``slots`` holds the short names that are about to be written.
    """
    if not isinstance(key, str) or not _SAVABLE_KEY.fullmatch(key):
        raise ValueError(
            f"key_added={key!r} cannot be saved to h5ad or zarr. Use a string that is not empty, "
            "has no slash and does not start with a dot."
        )
    if key in adata.uns and not _is_result(adata.uns[key]):
        raise ValueError(
            f"uns[{key!r}] holds something that is not an scsc result. Choose another key_added, "
            f"or remove it: del adata.uns[{key!r}]."
        )
    own = _own_slots(adata, key, slots)
    taken = [
        slot_label(slot, full)
        for slot, names in slots.items()
        for name in names
        if (full := full_name(key, name)) in container(adata, slot)
        and name not in own.get(slot, ())
    ]
    if taken:
        raise ValueError(
            f"Writing under the key {key!r} would replace {', '.join(taken)}, which no result "
            "under this key wrote. Choose another key_added, or rename or delete what is there."
        )


def read_result(adata: AnnData, key: str, tool: str | None = None) -> Entries:
    """The result under ``key`` in the current format. It must come from ``tool`` if that is given.

    Its dictionaries are new; the arrays in them are not copied.
    """
    if not _is_result(adata.uns.get(key)):
        keys = [name for name, entry in adata.uns.items() if _is_result(entry)]
        tools = f"scsc.tl.{tool}" if tool else "scsc.tl.two_level_cluster or scsc.tl.wdmp"
        hint = f", or pass key=, one of {keys}" if keys else ""
        lost = f" Its columns are there, but not uns[{key!r}]. {CONCAT_ADVICE}"
        raise KeyError(
            f"No scsc result under key={key!r}.{lost * _has_remains(adata, key)} Run {tools} "
            f"first{hint}."
        )
    entries = Entries(uns=OnDemand(adata.uns[key]))
    if entries.uns["format_version"] > FORMAT_VERSION:
        raise ValueError(f"The result under {key!r} is from a newer scsc. Upgrade scsc to read it.")
    if (found := entries.find("params", "tool")) != tool and tool is not None:
        raise ValueError(
            f"This needs a result of scsc.tl.{tool}, but key={key!r} holds one of scsc.tl.{found}."
        )
    listed = entries.uns.pop("slots")
    for slot in _SLOTS:
        setattr(entries, slot, SlotEntries(adata, key, slot, listed.get(slot, ())))
    entries.obs_as_read = dict(entries.obs)
    migrate(entries)
    return entries


def write_result(adata: AnnData, key: str, entries: Entries, claimed: Slots | None = None) -> None:
    """Replace all that is stored under ``key``; after an error or Ctrl-C, nothing has changed.

    ``claimed`` is all that the tool may write, to clear what a result that lost its uns has left.
    """
    slots = {slot: list(getattr(entries, slot)) for slot in _SLOTS}
    check_key(adata, key, slots)
    previous = _own_slots(adata, key, claimed or slots)
    before = dict(vars(adata))
    try:
        _detach(adata)
        _replace(adata, key, entries, slots, previous)
    except BaseException:
        adata.__dict__ = before
        raise


def _is_result(entry: object) -> bool:
    return isinstance(entry, Mapping) and "format_version" in entry and "slots" in entry


def _has_remains(adata: AnnData, key: str) -> bool:
    """Whether the aligned slots of a fit are there."""
    names = {*adata.obs.columns, *adata.obsm, *adata.varm}
    return any(all(full_name(key, name) in names for name in slots) for slots in SIGNATURES)


def _own_slots(adata: AnnData, key: str, claimed: Slots) -> dict[str, Any]:
    """The short names that this key has written."""
    listed = in_memory(adata.uns.get(key, {}).get("slots", {}))
    # anndata.concat drops uns, or those of its lists in which the fits differ.
    return (dict(claimed) if _has_remains(adata, key) else {}) | listed


def _detach(adata: AnnData) -> None:
    """Give the object new containers, so that the old ones stay fit for a rollback."""
    if adata.is_view:
        # As on any write to a view; the user has already been told of duplicate names.
        with anndata.settings.override(check_uniqueness=False):
            adata._init_as_actual(adata.to_memory() if adata.isbacked else adata.copy())
    adata.uns, adata.obsm, adata.varm = dict(adata.uns), dict(adata.obsm), dict(adata.varm)
    adata._obs, adata._var = (in_memory(table).copy(deep=False) for table in (adata.obs, adata.var))


def _replace(adata: AnnData, key: str, entries: Entries, slots: Slots, previous: Slots) -> None:
    for slot, names in slots.items():
        stored = container(adata, slot)
        for name in set(previous.get(slot, ())) - set(names):
            if (full := full_name(key, name)) in stored:
                del stored[full]
        for name in names:
            value = getattr(entries, slot)[name]
            # By position: names may repeat.
            is_column = isinstance(value, pd.Series)
            stored[full_name(key, name)] = value.values if is_column else value
    # Colours describe the column that they were chosen for. Those of a new one are the user's.
    for name in previous.get("obs", ()):
        if name not in entries.obs or entries.obs[name] is not entries.obs_as_read.get(name):
            adata.uns.pop(colours_name(full_name(key, name)), None)
            adata.uns.pop(f"dendrogram_{full_name(key, name)}", None)
    for name, colours in entries.colours.items():
        adata.uns.setdefault(colours_name(full_name(key, name)), list(colours))
    # uns is not trimmed with the object, so the shape at the first write tells subsets apart.
    uns = {"fitted_shape": list(adata.shape)} | {name: entries.uns[name] for name in entries.uns}
    adata.uns[key] = {**uns, "format_version": FORMAT_VERSION, "slots": slots}
