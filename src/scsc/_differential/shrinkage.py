"""Empirical Bayes across genes: for the noise between replicates, and for the effects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._differential.regression import GeneFits

_DISPERSIONS = np.geomspace(2e-4, 100, 36, dtype=np.float32)[:, None]
_EFFECT_SIZES = np.geomspace(0.15, 4.8, 8, dtype=np.float32)[:, None]
_GENES_PER_BIN = 700
_MAX_BINS = 6
_EM_STEPS = 120
_LOWEST_LOG = -30  # Keeps products of float32 clear of denormal numbers, which are slow.


class Evidence(NamedTuple):
    """Per gene, once the uncertainty in its noise is averaged over."""

    p_value: NDArray
    scatter: NDArray
    """The factor on the variances of the fit."""
    df: NDArray
    """Degrees of freedom of the Student's t that stands in for the posterior of the effect."""


def moderate(fits: GeneFits, dispersion: float) -> Evidence:
    """Test each gene, with a prior on its dispersion learnt from genes of like expression.

    The prior has no set shape, so a few erratic genes keep their large variance while the rest
    borrow strength.
    """
    # Williams' correction: with few counts, the deviance runs higher than a chi-square.
    deviances = fits.deviance / (1 + fits.null_variance / 6)
    order = np.argsort(fits.null_variance, kind="stable")
    evidence = np.empty((3, len(order)))
    for genes in np.array_split(order, np.clip(len(order) // _GENES_PER_BIN, 1, _MAX_BINS)):
        share, scatter, df, deviance = (
            x[genes].astype(np.float32)
            for x in (fits.poisson_share, fits.scatter, fits.scatter_df, deviances)
        )
        precisions = 1 / (share + np.maximum(1 - share, 0) / dispersion * _DISPERSIONS)
        posterior = _mixture_posterior(
            df / 2 * (np.log(precisions) - scatter * precisions),
            imaginary_genes=np.full(len(precisions), 1 / len(precisions), dtype=np.float32),
        )
        mean = np.einsum("kg,kg->g", posterior, precisions)
        spread = np.einsum("kg,kg->g", posterior, np.square(precisions / mean - 1))
        tail = np.einsum("kg,kg->g", posterior, _normal_tail(np.sqrt(deviance * precisions)))
        evidence[:, genes] = np.minimum(2 * tail, 1), 1 / mean, 2 / np.clip(spread, 1e-4, 2)
    return Evidence(*evidence)


def false_sign_rates(z: NDArray, errors: NDArray) -> NDArray:
    """The chance that each effect is zero or of the other sign, under a learnt sparse prior.

    ``z`` is the size of each effect in standard errors. The prior is symmetric: a point at zero,
    and normal bumps at a ladder of sizes on either side.
    """
    z, errors = z.astype(np.float32), errors.astype(np.float32)
    shifts = _EFFECT_SIZES / errors
    variances = 1 + (0.3 * shifts) ** 2
    same_sign = -(np.log(variances) + (z - shifts) ** 2 / variances) / 2 - np.float32(np.log(2))
    odds_of_other = np.exp(np.maximum(-2 * z * shifts / variances, _LOWEST_LOG))
    # Ten imaginary null genes, so that chance alone does not suggest effects.
    posterior = _mixture_posterior(
        np.vstack([-(z**2) / 2, same_sign + np.log1p(odds_of_other)]),
        imaginary_genes=np.array([10, *[0.01] * len(shifts)], dtype=np.float32),
    )
    wrong = posterior[0] + (posterior[1:] * odds_of_other / (1 + odds_of_other)).sum(axis=0)
    return np.minimum(wrong, 1)


def adjust_p_values(p_values: NDArray, null_variances: NDArray) -> NDArray:
    """Benjamini-Hochberg, weighted by each gene's power to show a large change.

    Genes with a handful of counts are thus tested, but cost the others nothing. The weights are
    blind to the outcome, which keeps the false discovery rate.
    """
    from scipy.special import ndtr
    from scipy.stats import false_discovery_control

    power = ndtr(1.5 / np.sqrt(null_variances) - 2.5)
    weighted = np.minimum(p_values * power.mean() / power, 1)
    return np.maximum(false_discovery_control(weighted), p_values)


def _mixture_posterior(log_likelihoods: NDArray, imaginary_genes: NDArray) -> NDArray:
    """Components x genes, with the mixture's weights fitted by EM to an even sample of genes."""
    likelihoods = np.exp(np.maximum(log_likelihoods - log_likelihoods.max(axis=0), _LOWEST_LOG))
    sample = likelihoods[:, :: 1 + likelihoods.size // 50_000].copy()
    weights = imaginary_genes
    for _ in range(_EM_STEPS):
        weights = weights * (sample @ (1 / (weights @ sample))) + imaginary_genes
    return weights[:, None] * likelihoods / (weights @ likelihoods)


def _normal_tail(z: NDArray) -> NDArray:
    """Börjesson and Sundberg's formula: within 0.3%, and many times faster than ``ndtr``."""
    squares = z * z
    density = np.exp(np.maximum(-squares / 2, _LOWEST_LOG)) * (2 * np.pi) ** -0.5
    return density / (0.661 * z + 0.339 * np.sqrt(squares + 5.51))
