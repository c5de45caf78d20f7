"""What the best-expressed genes say about the samples: their sizes and their noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._differential.glm import Columns, GeneFits, fit_genes
from scsc._differential.scoring import Samples

ROUGH_DISPERSION = 0.1
_DISPERSION_RANGE = (0.002, 2.0)
_LARGEST_SQUARE = 9
_LEAST_NOISE = 0.3


class Calibration(NamedTuple):
    factors: NDArray
    """Per sample, the correction of its offsets."""
    dispersion: float
    """Of the typical gene in the typical sample."""
    noise: NDArray
    """Per sample, the factor on that dispersion."""


def calibrate(data: Columns, samples: Samples) -> Calibration:
    """From a fit at ``ROUGH_DISPERSION``."""
    counts = data.counts.take(data.genes, axis=1)[data.rows]
    offsets = data.offsets.take(data.genes, axis=1, mode="clip")
    factors = _size_factors(counts, offsets, np.float32(1))
    data = data._replace(offsets=data.offsets * factors[:, None])
    fits, residuals = fit_genes(data, samples, with_residuals=True)
    dispersion = _typical_dispersion(fits)
    centre, steadiness = _typical_effect(fits, dispersion)
    # Residuals must be measured against the same genes as effects are, or they run too small.
    tested = samples.columns[-1]
    fitted = offsets * factors[:, None] * np.exp(np.outer(tested, fits.effect))
    factors *= _size_factors(counts, fitted, steadiness) * np.exp(centre * tested)
    return Calibration(factors, dispersion, _sample_noise(residuals[0], residuals[1], dispersion))


def _size_factors(counts: NDArray, offsets: NDArray, say: NDArray | np.float32) -> NDArray:
    """Each sample's level against the others, with a bound on what any one gene can add."""
    factors, totals = np.ones(len(counts), np.float32), counts.sum(axis=0)
    for _ in range(2):
        means = offsets * factors[:, None]
        means *= totals / means.sum(axis=0)
        weights = say / (1 + ROUGH_DISPERSION * means)
        bounded = np.minimum(counts, 4 * means + 4)
        # One count on both sides keeps a sample with no counts in these genes finite.
        factors *= (1 + np.vecdot(weights, bounded)) / (1 + np.vecdot(weights, means))
    return factors


def _typical_dispersion(fits: GeneFits) -> float:
    """The median of moment estimates, over the genes where counting noise hides least."""
    clear = fits.poisson_share <= _median(fits.poisson_share)
    clear = fits.poisson_share <= _median(fits.poisson_share[clear])
    excess = (fits.scatter - fits.poisson_share) / np.maximum(1 - fits.poisson_share, 1e-3)
    return float(np.clip(ROUGH_DISPERSION * _median(excess[clear]), *_DISPERSION_RANGE))


def _typical_effect(fits: GeneFits, dispersion: float) -> tuple[np.float32, NDArray]:
    """The effect that most genes share, and each gene's say in it, from 0 to 1.

    A biweight gives changing genes no say at all. A median would move when most go one way.
    """
    share = fits.null_poisson_share
    precision = (fits.null_variance * (share + (1 - share) * dispersion / ROUGH_DISPERSION)) ** -0.5
    # Among a few cell types, the most abundant must not outvote all the others.
    order = np.argsort(fits.effect)
    votes = np.minimum(precision, _median(precision))[order].cumsum()
    centre = fits.effect[order[np.searchsorted(votes, votes[-1] / 2)]]
    for _ in range(8):
        z = (fits.effect - centre) * precision
        reach = 3 * max(1.0, 1.4826 * float(_median(np.abs(z))))
        say = np.maximum(1 - (z / reach) ** 2, 0) ** 2
        weights = say * precision**2
        centre = weights @ fits.effect / weights.sum()
    return centre, say


def _sample_noise(squares: NDArray, poisson_share: NDArray, dispersion: float) -> NDArray:
    """Fit ``squares = poisson_share + (1 - poisson_share) * gene * sample``, as in array weights.

    Samples of few cells, and odd ones, vary more in all genes. The residuals come from the fit
    without the effect, so that no sample earns its weight by agreeing with its own group.
    """
    rest = 1 - poisson_share
    # Shrunk as if by four samples of the typical dispersion.
    excess = np.einsum("sg,sg->g", rest, squares - poisson_share)
    gene = (np.maximum(excess, 0) + 4 * dispersion / ROUGH_DISPERSION) / (
        np.einsum("sg,sg->g", rest, rest) + 4
    )
    rest *= gene
    noise = np.ones(len(squares), np.float32)
    for _ in range(2):
        variance = poisson_share + rest * noise[:, None]
        slope = 1 - poisson_share / variance
        surprise = np.minimum(squares / variance, _LARGEST_SQUARE) - 1
        # Ten imaginary genes hold it near 1 where few genes can tell.
        noise *= np.maximum(1 + np.vecdot(slope, surprise) / (np.vecdot(slope, slope) + 10), 0.2)
    return np.maximum(noise / _median(noise), _LEAST_NOISE)


def _median(values: NDArray) -> np.float32:
    """NumPy's own takes several times as long on a thousand values."""
    ordered = np.sort(values)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
