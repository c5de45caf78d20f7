"""Whom the cells come from: their subjects, within batches."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scsc._adata.labels import check_subjects, read_groups
from scsc._adata.modality import Data
from scsc._arguments import listed_names
from scsc._cells import Units


def read_units(
    data: Data, mod: str | None, subject_key: str, batch_key: str | Sequence[str] | None
) -> tuple[Units, NDArray]:
    """The units, and the subjects' names by code."""
    subjects = read_groups(data, mod, subject_key)
    check_subjects(subjects, subject_key)
    unit, columns = subjects.codes, [subjects.codes]
    for key in listed_names("batch_key", batch_key):
        batch = read_groups(data, mod, key)
        if len(batch.names) > max(len(batch.codes) / 2, len(subjects.names)):
            raise ValueError(
                f"obs[{key!r}] has {len(batch.names):,} different values, too many for batches. "
                "batch_key takes labels such as a run or a site, not a continuous covariate."
            )
        unit = np.unique(unit * len(batch.names) + batch.codes, return_inverse=True)[1]
        columns.append(batch.codes)
    of_unit = np.empty((unit.max(initial=-1) + 1, len(columns)), np.intp)
    of_unit[unit] = np.column_stack(columns)
    return Units(unit, of_unit[:, 0], of_unit[:, 1:]), subjects.names
