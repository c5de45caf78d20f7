"""From the user's priors to hyperparameters on the standardised scale."""

import numpy as np
from numpy.typing import NDArray

from scsc._wdmp.atoms import prior_moments
from scsc._wdmp.measurements import Measurements
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.search import kmeans_labels
from scsc._wdmp.state import Model

_LEAST_SHARE = 1e-6  # Of a dimension's variance; for those that take few distinct values.


def build_model(data: Measurements, priors: WdmpPriors, alpha: float, block: NDArray) -> Model:
    """Fill in the priors that depend on the data."""
    n_dims = data.values.shape[1]
    mean = np.zeros(n_dims) if priors.mean is None else (priors.mean - data.centre) / data.scale
    # Much weaker, and a handful of cells in a subspace make a component of their own.
    shape = priors.variance_shape or (n_dims + 3) / 2
    if priors.variance_scale is None:
        scale = max(shape - 1, 1) * _component_variance(data)
    else:
        scale = priors.variance_scale / data.scale**2
    base = prior_moments(mean, priors.mean_weight, 2 * scale)
    return Model(base, 2.0 * shape + n_dims - 1, alpha, priors.extra_components, block)


def _component_variance(data: Measurements) -> NDArray:
    """A guess at a component's variance in each dimension."""
    values, total = data.residuals(data.least_squares()), data.values.var(axis=0)
    if values.shape[1] == 1:
        guess = values.var(axis=0) / 4
    else:
        labels = kmeans_labels(values)
        shares = np.bincount(labels) / len(labels)
        guess = sum(share * values[labels == k].var(axis=0) for k, share in enumerate(shares))
    return np.maximum(guess, _LEAST_SHARE * np.where(total > 0, total, 1))
