"""The groups' densities under a W-DMP fit."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scsc._adata.modality import Data, modality
from scsc._adata.store import read_result


def density(
    adata: Data, grid: ArrayLike, *, key: str = "wdmp", mod: str | None = None
) -> pd.DataFrame:
    """Get each group's posterior mean density, after :func:`scsc.tl.wdmp` in one dimension.

    Parameters
    ----------
    adata
        An AnnData or MuData. Densities describe the fitted groups, so a subset gives the same.
    grid
        Where to evaluate them, in the units of the data (z-scores for ``cluster="genes"``).
        Covariates are held at their means.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    Grid points x groups.
    """
    stored = read_result(modality(adata, mod), key, "wdmp").uns
    atoms = stored["atoms"]
    if (n_dims := atoms["means"].shape[2]) > 1:
        raise ValueError(
            f"Densities need a fit in one dimension, but key={key!r} has {n_dims}. Run "
            "scsc.tl.wdmp with a single name in features."
        )
    points = np.atleast_1d(np.asarray(grid, float))
    if points.ndim > 1 or not np.isfinite(points).all():
        raise ValueError("grid must be a flat sequence of finite numbers, as from numpy.linspace.")
    total = np.zeros((len(points), len(stored["groups"])))
    draws = atoms["weights"], atoms["means"][..., 0], atoms["variances"][..., 0]
    for weights, means, variances in zip(*draws, strict=True):
        exponents = np.square(points[:, None] - means) / variances + np.log(2 * np.pi * variances)
        total += np.nan_to_num(np.exp(-0.5 * exponents)) @ weights  # NaN pads the components.
    return pd.DataFrame(total / len(draws[0]), points, list(stored["groups"]))
