"""The columns of obs that two_level_cluster reads, as codes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.columns import obs_column
from scsc._adata.labels import Groups, check_subjects, read_groups
from scsc._adata.modality import Data

STARTS = ("many", "one")


class Design(NamedTuple):
    """A unit is a subject within one combination of batches."""

    subjects: Groups
    batch_keys: list[str]
    unit: NDArray
    """By cell."""
    unit_subject: NDArray
    unit_batch: NDArray
    """Units x batch columns."""

    def batch_indicators(self) -> NDArray:
        blocks = [np.eye(codes.max() + 1)[codes] for codes in self.unit_batch.T]
        return np.column_stack([np.zeros((len(self.unit_batch), 0)), *blocks])


class Annotation(NamedTuple):
    """The user's cell types."""

    codes: NDArray
    """By cell and by first appearance; -1 where the label is missing."""
    names: NDArray
    """In the user's order."""
    rank: NDArray
    """Position in ``names`` of each code."""


def read_design(
    data: Data, mod: str | None, subject_key: str, batch_key: str | Sequence[str] | None
) -> Design:
    subjects = read_groups(data, mod, subject_key)
    check_subjects(subjects, subject_key)
    keys = [] if batch_key is None else list(dict.fromkeys(np.atleast_1d(batch_key).tolist()))
    batches = [read_groups(data, mod, key) for key in keys]
    for key, batch in zip(keys, batches, strict=True):
        if len(batch.names) > max(len(batch.codes) / 2, len(subjects.names)):
            raise ValueError(
                f"obs[{key!r}] has {len(batch.names):,} different values, too many for batches. "
                "batch_key takes labels such as a run or a site, not a continuous covariate."
            )
    codes = np.column_stack([groups.codes for groups in (subjects, *batches)])
    unit = subjects.codes
    for batch in batches:
        unit = np.unique(unit * len(batch.names) + batch.codes, return_inverse=True)[1]
    of_unit = codes[np.unique(unit, return_index=True)[1]]
    return Design(subjects, keys, unit, of_unit[:, 0], of_unit[:, 1:])


def read_annotation(data: Data, mod: str | None, name: str) -> Annotation:
    groups = read_groups(data, mod, name, allow_missing=True)
    if not len(groups.names):
        raise ValueError(f"obs[{name!r}] has no labels. Label some cells, or drop cell_type_key.")
    if len(groups.names) == len(groups.codes):
        raise ValueError(
            f"obs[{name!r}] has a different value for every cell. cell_type_key must name a "
            "column of cell types."
        )
    ordered = pd.Index(
        dict.fromkeys(map(str, pd.Categorical(obs_column(data, mod, name)).categories))
    )
    names = ordered[ordered.isin(groups.names)]
    return Annotation(groups.codes, names.to_numpy(object), names.get_indexer(groups.names))


def read_start(data: Data, mod: str | None, init: str) -> str | NDArray:
    """One of ``STARTS``, or the codes of the column of that name."""
    if isinstance(init, str) and init in STARTS:
        return init
    try:
        return read_groups(data, mod, init).codes
    except (KeyError, TypeError) as error:
        message = f"init must be one of {STARTS} or a column of obs. {error.args[0]}"
        raise ValueError(message) from None
