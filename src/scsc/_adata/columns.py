"""Columns of obs, from a modality or from the MuData around it."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

import numpy as np
import pandas as pd

from scsc._adata.lazy import column_of, in_memory
from scsc._adata.modality import Data, modality

Table = TypeVar("Table", pd.Series, pd.DataFrame)


def not_found(name: object, place: str, available: Iterable[object]) -> KeyError:
    """The error for a misspelt key."""
    names = [str(entry) for entry in available]
    guess = "".join(f" Did you mean {match!r}?" for match in get_close_matches(str(name), names, 1))
    return KeyError(f"{name!r} is not in {place}.{guess} Available: {names}.")


def has_column(data: Data, mod: str | None, name: object) -> bool:
    """Whether ``obs_column`` finds it."""
    return name in [*modality(data, mod).obs.columns, *data.obs.columns]


def obs_column(data: Data, mod: str | None, name: str) -> pd.Series:
    """A column over the modality's cells: its own, or else the MuData's."""
    adata = modality(data, mod)
    if not isinstance(name, str):
        raise TypeError(f"Expected the name of a column of obs, not {type(name).__name__}.")
    if name in adata.obs.columns:
        return column_of(adata.obs, name)
    if name in data.obs.columns:
        return rows_of_modality(data.obs[name], data, mod)
    raise not_found(name, "obs", dict.fromkeys([*adata.obs.columns, *data.obs.columns]))


def obs_frame(data: Data, mod: str | None) -> pd.DataFrame:
    """All columns that ``obs_column`` finds, each once. Do not modify the table."""
    adata = modality(data, mod)
    own = in_memory(adata.obs)
    if adata is data:
        return own
    # A MuData may hold copies of a modality's columns under "<mod>:<column>".
    prefix = f"{_name_of(data, mod)}:"
    others = [name for name in data.obs if str(name).removeprefix(prefix) not in own]
    return pd.concat([own, rows_of_modality(data.obs[others], data, mod)], axis=1)


def _name_of(data: Data, mod: str | None) -> str:
    return next(iter(data.mod)) if mod is None else mod


def rows_of_modality(table: Table, data: Data, mod: str | None) -> Table:
    """The rows of a MuData's table that belong to a modality, in its order."""
    cells = modality(data, mod).obs_names
    if table.index.equals(cells):
        return table
    if table.index.is_unique:
        return table.reindex(cells)
    # obsmap holds each row's position in the modality, from 1; 0 marks absent cells.
    positions = np.ravel(data.obsmap[_name_of(data, mod)])
    rows = np.argsort(positions)[np.count_nonzero(positions == 0) :]
    if not table.index[rows].equals(cells):
        raise ValueError("The MuData's obs is out of step with its modality. Call mdata.update().")
    return table.iloc[rows]
