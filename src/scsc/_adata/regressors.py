"""Columns of obs as the covariates of W-DMP's regression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from scsc._adata.columns import obs_column
from scsc._adata.labels import numbers_of, read_groups
from scsc._adata.modality import Data, modality

_MOST_LEVELS = 500
_UNEXPLAINED = 1e-10  # The share of a column's variance below which it counts as collinear.


class Regressors(NamedTuple):
    """A design matrix of full rank, without an intercept."""

    matrix: NDArray[np.float64]
    names: list[str]


def read_regressors(data: Data, mod: str | None, covariates: list[str]) -> Regressors:
    """Numeric columns as they are; others as indicators of all levels but the first to appear."""
    matrix: NDArray = np.empty((modality(data, mod).n_obs, 0))
    names: list[str] = []
    for index, covariate in enumerate(covariates):
        new = _encode(data, mod, covariate)
        if not new.names or np.ptp(new.matrix) == 0:
            raise ValueError(
                f"The covariate {covariate!r} is constant, and so collinear with the clusters' "
                "means. Leave it out."
            )
        matrix, names = np.hstack([matrix, new.matrix]), names + new.names
        if np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(matrix.T)))[0] < _UNEXPLAINED:
            raise ValueError(
                f"The covariate {covariate!r} is collinear with {covariates[:index]}, so their "
                "effects cannot be told apart. Leave one of them out."
            )
    return Regressors(matrix, names)


def _encode(data: Data, mod: str | None, covariate: str) -> Regressors:
    column = obs_column(data, mod, covariate)
    if is_numeric_dtype(column):
        values = numbers_of(column)
        if not np.isfinite(values).all():
            raise ValueError(
                f"The covariate {covariate!r} holds NaN or infinite values. Drop those rows, or "
                "fill in the values."
            )
        return Regressors(values[:, None], [covariate])
    codes, levels = read_groups(data, mod, covariate)
    if len(levels) > min(_MOST_LEVELS, len(codes) - 1):
        raise ValueError(
            f"The covariate {covariate!r} has {len(levels):,} levels in {len(codes):,} rows, too "
            "many to estimate an effect for each. If it holds numbers, convert it to float."
        )
    indicators = (codes[:, None] == np.arange(1, len(levels))).astype(float)
    return Regressors(indicators, [f"{covariate}={level}" for level in levels[1:]])
