"""How the axes of the subjects' map relate to what the user knows of the subjects."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import groups_of, is_quantity, numbers_of
from scsc._adata.modality import Data
from scsc._adata.schema.result import read_two_level
from scsc._adata.variables import Variables
from scsc._sums import means_by
from scsc.get._subject_axes import subject_axes

_COLUMNS = ["axis", "column", "variance_explained", "p_value"]


def subject_associations(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Test each axis of :func:`scsc.get.subject_axes` against the subjects' columns of ``obs``.

    A numeric column is fitted as a slope, and any other as groups. Subjects with a missing value
    are left out, as are columns with one value, or with another label for every subject. Each
    subject counts as independent, also where several come from one donor.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` with the default model.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    One row per axis and column that is constant within subjects, by rising p-value.

    ``axis``, ``column``
        Their names.
    ``variance_explained``
        The share of the axis's variance that the column explains. Many groups explain much by
        chance, which the p-value allows for.
    ``p_value``, ``adjusted_p_value``
        Of the F test, and after Benjamini and Hochberg's adjustment over the whole table.
    """
    from scipy.stats import false_discovery_control

    axes = subject_axes(adata, key=key, mod=mod)
    known = Variables(read_two_level(adata, mod, key)).table().loc[axes.index]
    rows = [
        (axis, name, share, p_value)
        for name, column in known.items()
        for axis, share, p_value in zip(axes.columns, *_test(axes.to_numpy(), column), strict=False)
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[2:], float))
    table["adjusted_p_value"] = false_discovery_control(table["p_value"].to_numpy())
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _test(scores: NDArray, column: pd.Series) -> tuple[NDArray, NDArray]:
    """Per axis, the variance explained and its p-value; nothing if the column cannot be tested."""
    from scipy.special import betainc

    slope = is_quantity(column)
    values: NDArray = (
        numbers_of(column) if slope else groups_of(column, allow_missing=True, warn=False).codes
    )
    present = np.isfinite(values) if slope else values >= 0
    values, scores = values[present], scores[present]
    n_terms = min(len(np.unique(values)), 2 if slope else len(values)) - 1
    dof = len(values) - n_terms - 1
    if n_terms < 1 or dof < 1:
        return np.zeros(0), np.zeros(0)
    scores = scores - scores.mean(axis=0)
    if slope:
        values = values - values.mean()
        fitted = np.outer(values, values @ scores / (values @ values))
    else:
        fitted = means_by(values, scores)[values]
    share = np.minimum(np.square(fitted).sum(axis=0) / (np.square(scores).sum(axis=0) + 1e-300), 1)
    return share, betainc(dof / 2, n_terms / 2, 1 - share)
