"""The groups' densities and distribution functions under a W-DMP fit."""

from __future__ import annotations

from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from scsc._adata.modality import Data
from scsc._adata.schema.wdmp import WdmpResult, read_wdmp

_VALUES_AT_ONCE = 2**22


def density(
    adata: Data,
    grid: ArrayLike,
    *,
    cumulative: bool = False,
    quantile: float | None = None,
    key: str = "wdmp",
    mod: str | None = None,
) -> pd.DataFrame:
    """Get each group's density or distribution function, after a one-dimensional W-DMP fit.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.wdmp`. Densities describe the fitted groups, so a
        subset gives the same.
    grid
        One point or several, in the units of the data (z-scores for ``cluster="genes"``).
        Covariates are held at their means.
    cumulative
        Give the distribution function: the share of a group's values below each point.
    quantile
        Give this posterior quantile at each point in place of the posterior mean. 0.025 and 0.975
        bound a 95% credible band.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    Grid points x groups.

    Examples
    --------
    >>> scsc.get.density(births, 37, cumulative=True)  # The share of preterm births
    """
    result = read_wdmp(adata, mod, key)
    check_one_dimension(result, key)
    points = np.atleast_1d(np.asarray(grid, float))
    if points.ndim > 1 or not np.isfinite(points).all():
        raise ValueError("grid must be a flat sequence of finite numbers, as from numpy.linspace.")
    is_number = isinstance(quantile, Real) and not isinstance(quantile, bool)
    if quantile is not None and not (is_number and 0 <= quantile <= 1):
        raise ValueError(f"quantile must be one number from 0 to 1, or None, not {quantile!r}.")
    values = curves(result, points, result.group_order, cumulative, quantile)
    return pd.DataFrame(values, points, list(result.groups[result.group_order]))


def check_one_dimension(result: WdmpResult, key: str) -> None:
    if (n_dims := result.atoms.means.shape[2]) > 1:
        raise ValueError(
            f"Densities need a fit in one dimension, but key={key!r} has {n_dims}. Run "
            "scsc.tl.wdmp with a single name in features."
        )


def curves(
    result: WdmpResult, points: NDArray, groups: NDArray, cumulative: bool, quantile: float | None
) -> NDArray:
    """Points x the groups with these codes."""
    weights = result.atoms.weights[:, :, groups].astype(float)
    n_blocks = 1 + len(points) * len(weights) * sum(weights.shape[1:]) // _VALUES_AT_ONCE
    blocks = []
    for block in np.array_split(points, n_blocks):
        draws = component_curves(result, block, cumulative) @ weights
        blocks.append(draws.mean(axis=0) if quantile is None else np.quantile(draws, quantile, 0))
    return np.minimum(np.concatenate(blocks), 1 if cumulative else np.inf)


def component_curves(result: WdmpResult, points: NDArray, cumulative: bool) -> NDArray:
    """Draws x points x components, unweighted."""
    from scipy.special import ndtr

    deviations = np.sqrt(result.atoms.variances.mT)
    scores = (points[:, None] - result.atoms.means.mT) / deviations
    with np.errstate(over="ignore"):
        heights = ndtr(scores) if cumulative else np.exp(-(scores**2) / 2) / deviations
    return np.nan_to_num(heights) / (1 if cumulative else np.sqrt(2 * np.pi))  # NaN pads draws.
