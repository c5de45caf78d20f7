"""Choosing and naming the comparisons in a table of ``get.differential_expression``."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.columns import not_found
from scsc._adata.labels import find_labels
from scsc._adata.schema.differential import FITTED
from scsc.pl._labels import TITLES


def rows_with(table: pd.DataFrame, column: str, wanted: object) -> pd.DataFrame:
    names = table[column].unique()
    (place,) = find_labels([wanted], names)
    if place < 0:
        raise not_found(wanted, f"the compared {column.replace('_', ' ')}s", names)
    return table[table[column] == names[place]]


def least_change(table: pd.DataFrame) -> pd.Series:
    """How far an interval lies from zero. It ranks large, sure changes first."""
    return np.maximum(table["lower"], -table["upper"])


def describe(group: str, reference: str) -> str:
    return f"{group}, per unit" if reference == "per unit" else f"{group} against {reference}"


def title_of(groupby: str, comparison: str) -> str:
    name = TITLES[groupby] if groupby in FITTED else groupby.removeprefix("obs:")
    return comparison if comparison.startswith(f"{name},") else f"{name}: {comparison}"


def sentence(note: str) -> str:
    return note[:1].upper() + note[1:]
