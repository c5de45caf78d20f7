"""Columns of labels as codes, whatever their type and spelling."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray

from scsc._adata.columns import obs_column
from scsc._adata.modality import Data

# R's missing integer and its 64-bit twin, which is also what NaN becomes when cast to int.
_MISSING_INTEGERS = (-(2**31), -(2**63))
# What Python, pandas, R and spreadsheets print for a missing value. "none" is a real treatment.
_MISSING_TEXT = frozenset(
    {"", "nan", "NaN", "NAN", "NA", "<NA>", "N/A", "n/a", "#N/A", "NaT", "None", "NULL", "null"}
    | set(map(str, _MISSING_INTEGERS))
)
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0")


class Groups(NamedTuple):
    """A grouping of rows."""

    codes: NDArray[np.intp]
    """Per row, its group; -1 where the label is missing."""
    names: NDArray[np.object_]
    """Per group, its label as a string."""


def read_groups(data: Data, mod: str | None, name: str) -> Groups:
    """``groups_of`` a column of obs."""
    return groups_of(obs_column(data, mod, name))


def read_categories(
    data: Data, mod: str | None, name: str, *, allow_missing: bool = False
) -> Groups:
    """``categories_of`` a column of obs."""
    return categories_of(obs_column(data, mod, name), allow_missing=allow_missing)


def groups_of(column: pd.Series, *, allow_missing: bool = False, warn: bool = True) -> Groups:
    """Code labels by first appearance, so that no result depends on how they are spelt."""
    codes, labels = pd.factorize(column)
    texts = np.array([_text(label) for label in labels], dtype=object)
    keys = np.array([_key(text) for text in texts], dtype=object)
    missing = np.array([key.strip() in _MISSING_TEXT for key in keys], dtype=bool)
    keys[missing] = None
    merged, names = pd.factorize(keys)
    only_spelling = ~missing & (np.bincount(merged + 1)[merged + 1] == 1)
    names[merged[only_spelling]] = texts[only_spelling]
    groups = Groups(np.append(merged, -1)[codes], names)
    if not allow_missing:
        _refuse_missing(column.name, groups.codes, list(texts[missing]))
    elif warn and missing.any():
        warnings.warn(
            f"obs[{column.name!r}] holds {list(texts[missing])}, which is read as a missing label. "
            "If it is a real one, rename it.",
            stacklevel=4,
        )
    return groups


def categories_of(column: pd.Series, *, allow_missing: bool = False, warn: bool = True) -> Groups:
    """Code labels in the user's order: that of the categories, or the one that saving gives."""
    codes, names = groups_of(column, allow_missing=allow_missing, warn=warn)
    if isinstance(column.dtype, pd.CategoricalDtype):
        ordered = list(column.cat.categories)
    else:
        labels = list(column.dropna().unique())
        numeric = all(isinstance(label, Real) for label in labels)
        ordered = sorted(labels) if numeric else natsorted(sorted(map(_text, labels)))
    order = pd.unique(find_labels(ordered, names))
    order = order[order >= 0]
    return Groups(np.append(np.argsort(order), -1)[codes], names[order])


def find_labels(wanted: Iterable[object], names: Iterable[object]) -> NDArray[np.intp]:
    """The position of each wanted label among the names, or -1. 1, 1.0 and "1" are the same."""
    positions = {_key(_text(name)): position for position, name in enumerate(names)}
    return np.array([positions.get(_key(_text(label)), -1) for label in wanted], dtype=np.intp)


def is_quantity(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def numbers_of(column: pd.Series) -> NDArray[np.float64]:
    """A copy as floats, with NaN for all that is missing or no number."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
    numbers[np.isin(numbers, _MISSING_INTEGERS)] = np.nan
    return numbers


def check_subjects(groups: Groups, name: str) -> None:
    """Refuse a column that names cells rather than subjects."""
    if len(groups.names) == len(groups.codes) > 1:
        raise ValueError(
            f"obs[{name!r}] has a different value for every cell, so it cannot group cells. "
            "Name the column that says which subject (donor or sample) each cell comes from."
        )


def _text(label: object) -> str:
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))  # One missing value turns a column of integers into floats.
    return label.decode() if isinstance(label, bytes) else str(label)


def _key(text: str) -> str:
    """What the spellings of a label share."""
    return whole[1] if (whole := _WHOLE_FLOAT.fullmatch(text)) else text


def _refuse_missing(name: object, codes: NDArray, texts: list[str]) -> None:
    if not (n_missing := np.count_nonzero(codes < 0)):
        return
    rows = f"for {n_missing:,} of {len(codes):,} rows. Fill in the labels, or drop those rows"
    if texts:
        raise ValueError(
            f"obs[{name!r}] is missing (written as {', '.join(map(repr, texts))}) {rows}. If that "
            "is a real label, rename it."
        )
    raise ValueError(
        f"obs[{name!r}] is missing (NaN) {rows}: adata[adata.obs[{name!r}].notna()].copy()."
    )
