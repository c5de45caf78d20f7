"""Columns of obs that are constant within each subject, or within any other group of rows."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import Groups, groups_of

_ROWS_TO_PEEK = 2000


def varying_groups(column: pd.Series, codes: NDArray) -> NDArray[np.intp]:
    """The groups in which the column has several values. Being missing counts as one value."""
    if pd.api.types.is_numeric_dtype(column):  # Has one spelling, and may have millions of values.
        values = pd.factorize(column)[0]
    else:
        values = groups_of(column, allow_missing=True, warn=False).codes
    return np.unique(codes[values != values[_first_rows(codes)[codes]]])


def per_subject(column: pd.Series, subjects: Groups, cure: str = "") -> pd.Series:
    """Each subject's value, in the order of their codes. ``cure`` ends the error's message."""
    if len(varying := varying_groups(column, subjects.codes)):
        raise ValueError(
            f"obs[{column.name!r}] varies within subject {subjects.names[varying[0]]!r}, but must "
            f"be constant within each subject. {cure}".strip()
        )
    return column.iloc[_first_rows(subjects.codes)].set_axis(subjects.names)


def constant_columns(frame: pd.DataFrame, subjects: Groups) -> pd.DataFrame:
    """One row per subject, in the order of their codes, with the columns that are constant."""
    # Most columns that vary show it at once, and they are the slow ones to code.
    constant = [
        not len(varying_groups(column.iloc[:_ROWS_TO_PEEK], subjects.codes[:_ROWS_TO_PEEK]))
        and not len(varying_groups(column, subjects.codes))
        for _, column in frame.items()
    ]
    return frame.iloc[_first_rows(subjects.codes), np.flatnonzero(constant)].set_axis(
        subjects.names
    )


def _first_rows(codes: NDArray) -> NDArray[np.intp]:
    first = np.full(int(codes.max(initial=-1)) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first
