"""Results in an AnnData: written all at once, read by short names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anndata
import pandas as pd
from anndata import AnnData

from scsc._adata.lazy import column_of, in_memory

FORMAT_VERSION = 1
_SLOTS = ("obs", "obsm", "var", "varm", "beside")
_SAVABLE_KEY = re.compile(r"[^./\\\0][^/\\\0]*")  # h5ad and zarr use keys as paths.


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
    obs_as_read: dict[str, Any] = field(default_factory=dict, repr=False)
    """The columns that ``read_result`` gave out. Written back as they are, they keep colours."""


class _Entries(dict[str, Any]):
    """The entries of one slot, which explain themselves when the user has removed one."""

    def __init__(self, slot: str, key: str) -> None:
        self.slot, self.key = "uns" if slot == "beside" else slot, key

    def __missing__(self, name: str) -> Any:
        raise KeyError(
            f"{self.slot}['{self.key}_{name}'] is missing: it was removed or renamed, or the fit "
            f"under key={self.key!r} does not write it. Run the tool again."
        )


def check_key(adata: AnnData, key: str) -> None:
    """Refuse, before sampling, a key that cannot be saved or that holds something else."""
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


def read_result(adata: AnnData, key: str, tool: str | None = None) -> Result:
    """The result under ``key``, which must come from ``tool`` if that is given.

    Its dictionaries are new; the arrays in them are not copied.
    """
    if not _is_result(adata.uns.get(key)):
        keys = [name for name, entry in adata.uns.items() if _is_result(entry)]
        tools = f"scsc.tl.{tool}" if tool else "scsc.tl.two_level_cluster or scsc.tl.wdmp"
        hint = f", or pass key=, one of {keys}" if keys else ""
        raise KeyError(f"No scsc result under key={key!r}. Run {tools} first{hint}.")
    result = Result(uns=in_memory(dict(adata.uns[key])))
    if result.uns["format_version"] > FORMAT_VERSION:
        raise ValueError(f"The result under {key!r} is from a newer scsc. Upgrade scsc to read it.")
    if tool is not None and (found := result.uns["params"]["tool"]) != tool:
        raise ValueError(
            f"This needs a result of scsc.tl.{tool}, but key={key!r} holds one of scsc.tl.{found}."
        )
    for slot, names in result.uns.pop("slots").items():
        stored, entries = _container(adata, slot), _Entries(slot, key)
        for name in names:
            if (full := f"{key}_{name}") in stored:
                is_column = slot in ("obs", "var")
                entries[name] = column_of(stored, full) if is_column else in_memory(stored[full])
        setattr(result, slot, entries)
    result.obs_as_read = dict(result.obs)
    return result


def write_result(adata: AnnData, key: str, result: Result) -> None:
    """Replace all that is stored under ``key``; after an error or Ctrl-C, nothing has changed."""
    check_key(adata, key)
    before = dict(vars(adata))
    try:
        _detach(adata)
        _replace(adata, key, result)
    except BaseException:
        adata.__dict__ = before
        raise


def _is_result(entry: object) -> bool:
    return isinstance(entry, Mapping) and "format_version" in entry and "slots" in entry


def _container(adata: AnnData, slot: str) -> Any:
    return adata.uns if slot == "beside" else getattr(adata, slot)


def _detach(adata: AnnData) -> None:
    """Give the object new containers, so that the old ones stay fit for a rollback."""
    if adata.is_view:
        # As on any write to a view; the user has already been told of duplicate names.
        with anndata.settings.override(check_uniqueness=False):
            adata._init_as_actual(adata.to_memory() if adata.isbacked else adata.copy())
    adata.uns, adata.obsm, adata.varm = dict(adata.uns), dict(adata.obsm), dict(adata.varm)
    adata._obs, adata._var = (in_memory(table).copy(deep=False) for table in (adata.obs, adata.var))


def _replace(adata: AnnData, key: str, result: Result) -> None:
    previous = in_memory(adata.uns.get(key, {}).get("slots", {}))
    slots = {slot: list(getattr(result, slot)) for slot in _SLOTS}
    for slot, names in slots.items():
        stored = _container(adata, slot)
        for name in set(previous.get(slot, ())) - set(names):
            if f"{key}_{name}" in stored:
                del stored[f"{key}_{name}"]
        for name, value in getattr(result, slot).items():
            # By position: names may repeat.
            stored[f"{key}_{name}"] = value.values if isinstance(value, pd.Series) else value
    for name in {*previous.get("obs", ()), *result.obs}:
        if name not in result.obs or result.obs[name] is not result.obs_as_read.get(name):
            adata.uns.pop(f"{key}_{name}_colors", None)
            adata.uns.pop(f"dendrogram_{key}_{name}", None)
    # uns is not trimmed with the object, so the shape at the first write tells subsets apart.
    uns = {"fitted_shape": list(adata.shape), **result.uns}
    adata.uns[key] = {**uns, "format_version": FORMAT_VERSION, "slots": slots}
