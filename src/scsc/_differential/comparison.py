"""One comparison of two sides, for all genes, with samples as the replicates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from scsc._differential.design import Covariate, choose_design
from scsc._differential.normalisation import calibrate
from scsc._differential.regression import PRIOR_SD, GeneFits, fit_genes
from scsc._differential.shrinkage import Evidence, adjust_p_values, false_sign_rates, moderate


class Estimates(NamedTuple):
    """Per gene. Effects are natural-log fold changes; NaN marks what cannot be known."""

    effect: NDArray
    lower: NDArray
    upper: NDArray
    lfsr: NDArray
    score: NDArray
    """The moderated t statistic."""
    p_value: NDArray
    adjusted_p_value: NDArray


class Comparison(NamedTuple):
    estimates: Estimates
    note: str
    """Why there is no test, or what was not adjusted for; empty if all is well."""
    sizes: NDArray
    """Per sample, its library size, corrected for the genes that change."""


def untested(n_genes: int, note: str, sizes: NDArray) -> Comparison:
    return Comparison(Estimates(*np.full((len(Estimates._fields), n_genes), np.nan)), note, sizes)


def compare(
    counts: NDArray,
    in_group: NDArray,
    covariates: Sequence[Covariate],
    level: float,
    offsets: NDArray | None = None,
) -> Comparison:
    """Compare the samples (rows) of a group with the others. Samples with no counts are ignored.

    ``offsets`` are expected counts up to a factor per gene; by default, the library sizes.
    """
    sizes, n_genes = counts.sum(axis=1), counts.shape[1]
    samples = np.flatnonzero(sizes)
    in_group, covariates = in_group[samples], [c.take(samples) for c in covariates]
    sides = {"group": np.count_nonzero(in_group), "reference": np.count_nonzero(~in_group)}
    fewest = min(sides, key=sides.__getitem__)
    if sides[fewest] == 0:
        return untested(n_genes, f"not tested: absent from the {fewest}", sizes)
    design, left_out = choose_design(in_group, covariates)
    if design is None:
        return untested(n_genes, "not tested: confounded with the covariates", sizes)

    genes = np.flatnonzero(counts.sum(axis=0))
    counts = counts[samples].take(genes, axis=1)
    offsets = sizes[samples, None] if offsets is None else offsets[samples].take(genes, axis=1)
    factors, dispersion = calibrate(counts, offsets, design)
    sizes[samples] *= factors[:, 0]
    fits = fit_genes(counts, offsets * factors, design, dispersion)

    if sides[fewest] == 1 or design.residual_df < 1:
        reason = f"one subject in the {fewest}" if sides[fewest] == 1 else "no replicates"
        comparison = untested(n_genes, f"not tested: {reason}", sizes)
        comparison.estimates.effect[:] = comparison.estimates.score[:] = 0
        comparison.estimates.effect[genes] = fits.effect
        comparison.estimates.score[genes] = np.sign(fits.effect) * np.sqrt(fits.deviance)
        return comparison

    # A gene with no counts on either side keeps its prior.
    reach = PRIOR_SD * special.ndtri((1 + level) / 2)
    table = np.repeat([[0], [-reach], [reach], [1], [0], [1], [1]], n_genes, axis=1)
    table[:, genes] = _estimates(fits, moderate(fits, dispersion), level)
    note = "; ".join(f"not adjusted for {name}, which is confounded" for name in left_out)
    return Comparison(Estimates(*table), note, sizes)


def _estimates(fits: GeneFits, evidence: Evidence, level: float) -> Estimates:
    size, sign = np.abs(fits.effect), np.sign(fits.effect)
    # The likelihood of an on/off gene is steep towards zero and flat beyond its peak. Towards
    # zero, the error that matches the deviance serves better than the curvature at the peak.
    outward = np.sqrt(fits.variance)
    inward = np.where(fits.deviance > 1, size / np.sqrt(np.maximum(fits.deviance, 1)), outward)
    grid = np.linspace(1e-5, 1, 200)
    quantiles = np.interp(1 / evidence.df, grid, special.stdtrit(1 / grid, (1 + level) / 2))
    reach = quantiles * np.sqrt(evidence.scatter)
    near, far = size - reach * inward, size + reach * np.maximum(inward, outward)
    errors = np.sqrt(fits.null_variance * evidence.scatter)
    return Estimates(
        effect=fits.effect,
        lower=np.where(sign < 0, -far, near),
        upper=np.where(sign < 0, -near, far),
        lfsr=false_sign_rates(-special.ndtri(evidence.p_value / 2), errors),
        score=sign * np.sqrt(fits.deviance / evidence.scatter),
        p_value=evidence.p_value,
        adjusted_p_value=adjust_p_values(evidence.p_value, fits.null_variance),
    )
