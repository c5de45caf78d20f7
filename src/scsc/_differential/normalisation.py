"""Sample sizes that changing genes do not shift, and the typical noise between replicates."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from scsc._differential.design import Design
from scsc._differential.regression import GeneFits, fit_genes

_N_PILOT_GENES = 1000
_ROUGH_DISPERSION = 0.1
_DISPERSION_RANGE = (0.002, 2.0)


def calibrate(counts: NDArray, offsets: NDArray, design: Design) -> tuple[NDArray, float]:
    """A correction of each sample's offsets and a common dispersion, from well-expressed genes."""
    pilot = np.argsort(-counts.sum(axis=0), kind="stable")[:_N_PILOT_GENES]
    counts = counts.take(pilot, axis=1)
    offsets = offsets.take(pilot, axis=1, mode="clip")  # A single column serves all genes.
    in_group = design.columns[:, -1] > 0
    factors = np.empty((len(counts), 1), dtype=np.float32)
    for side in (in_group, ~in_group):
        factors[side] = _factors_within_side(counts[side], offsets[side])
    fits = fit_genes(counts, offsets * factors, design, _ROUGH_DISPERSION)
    dispersion = _typical_dispersion(fits)
    factors[in_group] *= np.exp(_typical_effect(fits, dispersion))
    return factors, dispersion


def _factors_within_side(counts: NDArray, offsets: NDArray) -> NDArray:
    """Each sample's level against its own side, with a bound on the say of any one gene."""
    factors = np.ones((len(counts), 1), dtype=np.float32)
    for _ in range(3):
        means = offsets * factors
        means *= counts.sum(axis=0) / means.sum(axis=0)
        weights = 1 / (1 + _ROUGH_DISPERSION * means)
        bounded = np.minimum(counts, 4 * means + 4)
        # One count on both sides keeps a sample with no counts in these genes finite.
        observed, expected = (
            1 + (weights * x).sum(axis=1, keepdims=True) for x in (bounded, means)
        )
        factors *= observed / expected
    return factors


def _typical_dispersion(fits: GeneFits) -> float:
    """The median of moment estimates, over the genes where counting noise hides least."""
    clear = fits.poisson_share <= np.quantile(fits.poisson_share, 0.25)
    excess = (fits.scatter - fits.poisson_share) / np.maximum(1 - fits.poisson_share, 1e-3)
    return float(np.clip(_ROUGH_DISPERSION * np.median(excess[clear]), *_DISPERSION_RANGE))


def _typical_effect(fits: GeneFits, dispersion: float) -> float:
    """The effect that most genes share, by a biweight, which gives changing genes no say at all.

    A median would move when most changes go one way.
    """
    share = fits.poisson_share
    errors = np.sqrt(fits.null_variance * (share + (1 - share) * dispersion / _ROUGH_DISPERSION))
    centre = np.quantile(fits.effect, 0.5, weights=1 / errors, method="inverted_cdf")
    for _ in range(15):
        z = (fits.effect - centre) / errors
        reach = 3 * max(1, 1.4826 * np.median(np.abs(z)))
        weights = (np.maximum(1 - (z / reach) ** 2, 0) / errors) ** 2
        centre = weights @ fits.effect / weights.sum()
    return centre
