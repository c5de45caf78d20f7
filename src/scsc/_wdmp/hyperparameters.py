"""The prior of the atoms: the user's, with the gaps filled by empirical Bayes.

The spread of all the data says little about that of one component: a wild value, or twenty peaks
in a row, make it a thousand times too wide. So a pilot search first finds rough components. The
prior is then fixed, and all chains sample the one posterior that it gives.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._posterior.quantiles import weighted_quantile
from scsc._wdmp.atoms import log_evidence, mean_and_scatter, prior_moments
from scsc._wdmp.halving import halve_at_gaps, subdivide
from scsc._wdmp.joining import Joiner
from scsc._wdmp.measurements import Measurements
from scsc._wdmp.mixture import new_mixture
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.scaling import is_wild
from scsc._wdmp.search import most_pieces, settle
from scsc._wdmp.state import Items, MixtureModel, MixtureState

_PILOT_ITEMS, _PILOT_ROUNDS = 4000, 3
_CLEAR_PEAKS = 3.0  # Standard deviations apart.
_WIDENING = 3.0  # In one dimension the prior is weak, and a wide one smooths over chance ripples.
_LARGEST_MEAN_WEIGHT = 0.1
_LEAST_SHARE = 1e-10  # Of a dimension's variance: single precision resolves little less.
# How many times d + 1 observations the prior covariance may be worth. With much fewer, a handful
# of items in a subspace make a component. With many, features of noise cost a component little.
_STRENGTHS = (1, 2, 4, 8, 16)


def build_model(
    data: Measurements, priors: WdmpPriors, alpha: float, block: NDArray, rng: np.random.Generator
) -> MixtureModel:
    """The model on the scale of the standardised values."""
    n_dims = data.values.shape[1]
    mean = np.zeros(n_dims) if priors.mean is None else (priors.mean - data.centre) / data.scale

    def model_with(mean_weight: float, shape: float, scale: NDArray) -> MixtureModel:
        base = prior_moments(mean, priors.mean_weight or mean_weight, 2 * scale)
        return MixtureModel(base, 2.0 * shape + n_dims - 1, alpha, priors.extra_components, block)

    strengths = _STRENGTHS if n_dims > 1 else _STRENGTHS[:1]
    shapes = [1 + strength * (n_dims + 1) / 2 for strength in strengths]
    shapes = shapes if priors.variance_shape is None else [priors.variance_shape]
    if priors.variance_scale is not None:
        scale = np.diag(priors.variance_scale / data.scale**2)
        return model_with(_LARGEST_MEAN_WEIGHT, shapes[0], scale)

    items = data.items(data.least_squares())
    items = items.take(rng.permutation(np.flatnonzero(~is_wild(items.values)))[:_PILOT_ITEMS])
    labels = subdivide(items.values, np.zeros(len(items.group), np.intp), most_pieces(items), rng)

    def fitted_to(labels: NDArray, widening: float = 1.0) -> MixtureModel:
        moments = _moments(items, labels)
        covariance = _typical_covariance(moments, widening)
        mean_weight = _mean_weight(moments, mean, covariance)
        models = [model_with(mean_weight, a, max(a - 1, 1) * covariance) for a in shapes]
        return max(models, key=lambda model: _evidence(model, moments))

    for index in range(_PILOT_ROUNDS):
        model = fitted_to(labels)
        # Rare or close peaks may share a piece, or have been merged under an early, wide prior.
        labels = halve_at_gaps(items.values, labels, rng) if index else labels
        labels = settle(model, items, labels, Chain(0, rng))
    if n_dims > 1:
        return fitted_to(labels)
    # Only clear peaks may narrow the prior. The pieces of a flat or skewed one would invite more.
    joiner = Joiner(fitted_to(labels), data, _CLEAR_PEAKS, by_valleys=True)
    peaks = joiner.join(_mixture(items, labels))[labels]
    items = items.take(peaks >= 0)
    return fitted_to(peaks[peaks >= 0], _WIDENING)


def _mixture(items: Items, labels: NDArray) -> MixtureState:
    return new_mixture(items, items.group.max() + 1, labels)


def _moments(items: Items, labels: NDArray) -> NDArray:
    return _mixture(items, labels).moments[: labels.max() + 1]


def _typical_covariance(moments: NDArray, widening: float) -> NDArray:
    """The components' pooled covariance, with those wider than the median scaled down to it."""
    sizes, scatter = moments[:, 0, 0], mean_and_scatter(moments)[1]
    n_dims, dofs = scatter.shape[1], np.maximum(sizes - 1, 1e-9)
    total = mean_and_scatter(moments.sum(axis=0)[None])[1][0].diagonal() / sizes.sum()
    least = _LEAST_SHARE * np.maximum(total, 1)
    variances = np.maximum(scatter.diagonal(axis1=1, axis2=2) / dofs[:, None], least)
    widths = (variances / np.maximum(total, least)).mean(axis=1)
    pooled = np.tensordot(np.minimum(weighted_quantile(widths, 0.5, dofs) / widths, 1), scatter, 1)
    diagonal = np.maximum(pooled.diagonal() / dofs.sum(), least)
    if n_dims == 1:  # A skewed peak, which the pilot leaves whole, takes several components.
        return np.diag(np.minimum(widening * diagonal, np.maximum(total / 4, least)))
    # Shrunk towards its diagonal, since there may be fewer items than dimensions.
    return (pooled + n_dims * np.diag(diagonal)) / (dofs.sum() + n_dims) + np.diag(least)


def _mean_weight(moments: NDArray, mean: NDArray, covariance: NDArray) -> float:
    """k0, small enough that the prior of the means reaches the outer components."""
    offsets = mean_and_scatter(moments)[0] - mean
    squares = (offsets * np.linalg.solve(covariance, offsets.T).T).mean(axis=1)
    return 1 / max(
        float(weighted_quantile(squares, 0.75, moments[:, 0, 0])), 1 / _LARGEST_MEAN_WEIGHT
    )


def _evidence(model: MixtureModel, moments: NDArray) -> float:
    of_nothing = log_evidence(model, np.zeros_like(moments[0]))
    return sum(log_evidence(model, entry) - of_nothing for entry in moments)
