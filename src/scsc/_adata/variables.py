"""Columns of obs as the variables of a design: labels or quantities, with one value a subject."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.by_subject import constant_columns, per_subject
from scsc._adata.columns import has_column, obs_column, obs_frame
from scsc._adata.labels import Groups, categories_of, numbers_of
from scsc._adata.schema.labels import Labels, as_categorical, as_names
from scsc._adata.schema.result import TwoLevelResult

_DECLARED = re.compile(r"([CI])\((.+)\)")
_MANY_VALUES = 12
_OLDEST = 125
_CURE = (
    "If a donor gave several samples, fit with the sample as subject_key and pass the donor as "
    "donor_key. A batch that varies between cells belongs in the fit's batch_key."
)


class Variables:
    """Reads columns for the subjects that still have cells, in the order of their codes."""

    def __init__(self, result: TwoLevelResult) -> None:
        self.result = result
        self.present, codes = np.unique(result.subject_of_cell, return_inverse=True)
        self.subjects = Groups(codes, result.subjects.names[self.present])

    def spread(self, values: NDArray, fill: int = 0) -> NDArray:
        """With a row for every subject of the fit."""
        spread = np.full((len(self.result.subjects), *values.shape[1:]), fill, values.dtype)
        spread[self.present] = values
        return spread

    def labels(self, name: str) -> pd.Series:
        """A categorical in the user's order, whatever the column holds."""
        column, _ = self._column(name)
        return self._by_subject(pd.Series(as_categorical(*categories_of(column)), name=column.name))

    def groups(self, by: str) -> tuple[NDArray, Labels]:
        """Each subject's code and the names: of subjects, subgroups, or combinations of labels."""
        result = self.result
        if by == "subject":
            return self.present, result.subjects
        if by == "subgroup":
            return result.subgroup_of_subject[self.present], result.subgroups
        columns = [self.labels(name) for name in self.factors(by.removeprefix("obs:"))]
        codes = np.column_stack([column.cat.codes for column in columns])
        _, first, group = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        names = as_names(":".join(column.iloc[row] for column in columns) for row in first)
        return group.ravel(), Labels(names, np.arange(len(names)), by)

    def table(self) -> pd.DataFrame:
        """All the user's columns that are constant in a subject, indexed by its name."""
        result, frame = self.result, obs_frame(self.result.data, self.result.mod)
        own = [result.subjects.column, *result.own_columns("obs")]
        return constant_columns(frame.loc[:, ~frame.columns.isin(own)], self.subjects)

    def factors(self, term: str) -> list[str]:
        """The names that ``"a:b"`` joins, unless a column is called just that."""
        return [term] if self._is_column(term) else [part.strip() for part in term.split(":")]

    def read(self, name: str, *, is_tested: bool = False, reference: object = None) -> pd.Series:
        """Floats for numbers, and a categorical for all else, unless ``C()`` or ``I()`` says."""
        column, kind = self._column(name)
        if kind == "C":
            return self.labels(name)
        if kind is None and not _holds_numbers(column):
            return _checked_labels(self.labels(name))
        values = self._quantities(column)
        if kind == "I" or not _could_be_labels(values):
            return values
        # 0 and 1 give the same test either way, and a reference says that groups are meant.
        if is_tested and (np.ptp(values) <= 1 or reference is not None):
            return self.labels(name)
        if is_tested or values.nunique() > 2:
            _warn(column.name, "whole numbers, which are read as a quantity")
        return values

    def _column(self, name: str) -> tuple[pd.Series, str | None]:
        """The column over all cells, and the "C" or "I" that was written around its name."""
        kind = None
        if not self._is_column(name) and (declared := _DECLARED.fullmatch(str(name))):
            kind, name = declared.groups()
        if name == "subgroup" and not self._is_column(name):
            name = self.result.subgroups.column
        return obs_column(self.result.data, self.result.mod, name), kind

    def _quantities(self, column: pd.Series) -> pd.Series:
        values = pd.Series(numbers_of(column), name=column.name)
        if n_bad := np.count_nonzero(~np.isfinite(values)):
            raise ValueError(
                f"obs[{column.name!r}] is missing, infinite or no number for {n_bad:,} of "
                f"{len(values):,} rows. Fill in the values, or drop those subjects."
            )
        return self._by_subject(values)

    def _by_subject(self, column: pd.Series) -> pd.Series:
        return per_subject(column, self.subjects, _CURE)

    def _is_column(self, name: str) -> bool:
        return has_column(self.result.data, self.result.mod, name)


def _holds_numbers(column: pd.Series) -> bool:
    kinds = "integer", "floating", "mixed-integer-float", "decimal"
    return pd.api.types.infer_dtype(column, skipna=True) in kinds


def _could_be_labels(values: pd.Series) -> bool:
    """Whether numbers are whole and repeat, as ids do, and do not scatter as ages do."""
    repeats = values.value_counts()
    if (values % 1).any() or repeats[repeats > 1].sum() < len(values) / 2:
        return False
    is_regular = repeats.value_counts().max() >= 0.75 * len(repeats)
    is_varied = len(repeats) > _MANY_VALUES and not is_regular
    return not (is_varied and values.min() > 1 and values.max() <= _OLDEST)


def _checked_labels(labels: pd.Series) -> pd.Series:
    """Warns of measurements that have become text, as one "unknown" in a file makes them."""
    values = pd.Series(numbers_of(labels.astype(object))).dropna()
    if values.nunique() > _MANY_VALUES and not _could_be_labels(values):
        _warn(labels.name, "numbers as text or categories, which are read as labels")
    return labels


def _warn(name: object, reading: str) -> None:
    warnings.warn(
        f"obs[{name!r}] holds {reading}. If they are labels, such as batches, pass 'C({name})', or "
        f"for donors use donor_key. If they are a quantity, pass 'I({name})'.",
        UserWarning,
        stacklevel=6,
    )
