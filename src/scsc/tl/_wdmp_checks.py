"""What ``wdmp`` refuses before it samples, and what it warns of."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import read_groups
from scsc._adata.modality import Data
from scsc._posterior.rhat import LARGEST_RHAT
from scsc._warnings import ConvergenceWarning
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.result import WdmpFit
from scsc._wdmp.state import MAX_COMPONENTS

_LEAST_AGREEMENT = 0.8


def check_priors(priors: WdmpPriors | None, learns_psi: bool, has_covariates: bool) -> WdmpPriors:
    """Refuse a prior on something that the model does not have."""
    defaults = WdmpPriors()
    if priors is None:
        return defaults
    if not isinstance(priors, WdmpPriors):
        raise TypeError(f"priors must be a scsc.WdmpPriors, not {type(priors).__name__}.")
    for name, is_used, cure in (
        ("psi_shape1", learns_psi, "psi='learn'"),
        ("psi_shape2", learns_psi, "psi='learn'"),
        ("coefficient_variance", has_covariates, "covariates"),
    ):
        if not is_used and getattr(priors, name) != getattr(defaults, name):
            raise ValueError(f"priors.{name} would be ignored. Pass {cure}, or leave it out.")
    return priors


def read_start(data: Data, mod: str | None, init: str, cluster: str) -> str | NDArray:
    """The name of a way to start, or the codes of a column."""
    if isinstance(init, str) and init in ("single", "kmeans"):
        return init
    if cluster == "genes" or not isinstance(init, str):
        raise ValueError(
            f"init must be 'single', 'kmeans' or (with cluster='obs') an obs column, not {init!r}."
        )
    codes, names = read_groups(data, mod, init)
    if len(names) > MAX_COMPONENTS // 2:
        raise ValueError(
            f"init={init!r} has {len(names):,} labels. Start from {MAX_COMPONENTS // 2} at most."
        )
    return codes


def warn_of_shrinkage(shrinkage: float) -> None:
    if shrinkage:
        warnings.warn(
            f"psi is singular or nearly so. Its correlations are shrunk by {shrinkage:.2%}.",
            stacklevel=3,
        )


def warn_of_doubts(fit: WdmpFit, diagnostics: pd.DataFrame, features: list[str]) -> None:
    """Judge what is reported. The raw components of two chains rarely match in many dimensions."""
    table = diagnostics.set_index("quantity")
    agreement = table["agreement"]["cluster"]
    rhats = table["rhat"][table.index.str.startswith(("weight[", "coefficient["))].dropna()
    rhat = rhats.median() if len(rhats) else np.nan
    # Chains that sample the same posterior may still fall on two sides of a doubtful join.
    are_apart = agreement < _LEAST_AGREEMENT and table["rhat"]["log_likelihood"] > LARGEST_RHAT
    if are_apart or rhat > LARGEST_RHAT:
        warnings.warn(
            f"The chains disagree (ARI of their clusters {agreement:.2f}, median R-hat of the "
            f"weights {rhat:.2f}). Raise n_warmup, n_draws or n_chains, and see "
            "scsc.get.diagnostics for details.",
            ConvergenceWarning,
            stacklevel=3,
        )
    if fit.scalars["n_components"].max() >= MAX_COMPONENTS:
        warnings.warn(
            f"The number of components reached its bound of {MAX_COMPONENTS}. Lower "
            "extra_components or raise variance_scale in scsc.WdmpPriors.",
            ConvergenceWarning,
            stacklevel=3,
        )
    if tied := [features[column] for column in fit.tied_features]:
        warnings.warn(
            f"{tied[:5]} take few distinct values, so the clusters may mark ties (discrete levels, "
            "or the zeros of counts) rather than peaks. Pass a discrete column as a covariate, and "
            "cluster counts by their PCA.",
            stacklevel=3,
        )
