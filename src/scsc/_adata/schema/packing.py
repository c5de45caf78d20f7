"""Frozen dataclasses to and from what h5ad and zarr can hold.

A record becomes a dictionary in uns. Type hints guide the way back, so that no class name is stored
and classes may be renamed or moved. Files do not keep the order of a dictionary.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.schema.entries import Entries

Record = TypeVar("Record")
_BYTE = 255


def pack(entries: Entries, record: Any, *path: str) -> None:
    """Put a record at ``uns[key][path]``, in place of what is there; without a path, beside it."""
    if path:
        _parent(entries, path)[path[-1]] = _encode(record)
    else:
        entries.uns |= _encode(record)


def unpack(entries: Entries, cls: type[Record], *path: str) -> Record:
    """The record that ``pack`` stored, or as much of it as ``cls`` has fields for."""
    return _decode(entries.find(*path), cls)


def narrow(values: NDArray) -> NDArray:
    """Integers in the smallest type that holds them; anything else as it is."""
    if values.dtype.kind not in "iu":
        return values
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    dtype = np.min_scalar_type(min(low, -high - 1) if low else high)
    return values.astype(dtype.str, copy=False)  # zarr knows only one of the names of 64 bits.


def _parent(entries: Entries, path: tuple[str, ...]) -> dict[str, Any]:
    """The dictionary that holds the path's last name. It is a copy: the object's own stays."""
    node = entries.uns
    for name in path[:-1]:
        node[name] = dict(node.get(name, {}))
        node = node[name]
    return node


@cache
def _hints(cls: type) -> dict[str, tuple[Any, bool]]:
    """Per field: its type, and whether it may be None."""
    found = {}
    for name, hint in get_type_hints(cls).items():
        options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        found[name] = next(each for each in options if each is not NoneType), NoneType in options
    return found


def _encode(value: Any) -> Any:
    if is_dataclass(value):
        named = {field.name: getattr(value, field.name) for field in fields(value)}
        return {name: _encode(entry) for name, entry in named.items() if entry is not None}
    if isinstance(value, tuple):
        if all(isinstance(entry, str) for entry in value):
            return np.array(value, dtype=object)
        value = {str(index): entry for index, entry in enumerate(value)}
    if isinstance(value, dict):
        return {name: _encode(entry) for name, entry in value.items()}
    if sparse.issparse(value):
        return _encode_sparse(sparse.csr_array(value))
    return narrow(value) if isinstance(value, np.ndarray) else value


def _decode(stored: Any, hint: Any) -> Any:
    if is_dataclass(hint):
        return _decode_record(stored, hint)
    if get_origin(hint) is tuple:
        if isinstance(stored, Mapping):
            stored = [stored[str(index)] for index in range(len(stored))]
        return tuple(_decode(entry, get_args(hint)[0]) for entry in stored)
    if get_origin(hint) is dict:
        return {k: _decode(v, get_args(hint)[1]) for k, v in stored.items()}
    if hint is sparse.csr_array:
        return sparse.csr_array(stored) if sparse.issparse(stored) else _decode_sparse(stored)
    if hint in (bool, int, float, str):
        return hint(stored)
    # Arithmetic on narrow integers overflows in silence.
    is_integer = isinstance(stored, np.ndarray) and stored.dtype.kind in "iu"
    return stored.astype(np.int64) if is_integer else stored


def _decode_record(stored: Mapping, cls: Any) -> Any:
    values: dict[str, Any] = {}
    for field in fields(cls):
        hint, optional = _hints(cls)[field.name]
        if field.name in stored:
            values[field.name] = _decode(stored[field.name], hint)
        elif optional:
            values[field.name] = None
        elif get_origin(hint) is dict:  # anndata.concat drops an empty one.
            values[field.name] = {}
        elif field.default is MISSING and field.default_factory is MISSING:
            raise Entries.incomplete(field.name)
    return cls(**values)


def _encode_sparse(matrix: sparse.csr_array) -> dict[str, NDArray]:
    """Most counts fit a byte, so the few large ones are kept apart: 3 bytes an entry, not 12."""
    parts = {"shape": np.array(matrix.shape), "indptr": matrix.indptr, "indices": matrix.indices}
    data = matrix.data
    if data.dtype.kind in "iu" and data.min(initial=0) >= 0:
        large = np.flatnonzero(data > _BYTE)
        parts |= {"large_at": large, "large": data[large]}
        data = data.astype(np.uint8)
    return {name: narrow(values) for name, values in (parts | {"data": data}).items()}


def _decode_sparse(parts: Mapping[str, NDArray]) -> sparse.csr_array:
    data = parts["data"].astype(np.int64) if parts["data"].dtype.kind in "iu" else parts["data"]
    if "large" in parts:
        data[parts["large_at"]] = parts["large"]
    index = np.int32 if len(data) < 2**31 else np.int64
    stored = data, parts["indices"].astype(index), parts["indptr"].astype(index)
    return sparse.csr_array(stored, shape=tuple(map(int, parts["shape"])))
