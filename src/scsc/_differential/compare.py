"""One comparison, for all genes or all cell types, with samples as the replicates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from scsc._differential.glm import Columns, GeneFits, fit_genes
from scsc._differential.matrix import ModelMatrix
from scsc._differential.mixture import moderate
from scsc._differential.pilot import ROUGH_DISPERSION, calibrate
from scsc._differential.replicates import Contrast, replicates
from scsc._differential.result import Evidence
from scsc._differential.scoring import PRIOR_SD, Samples
from scsc._sums import sum_by

_N_PILOT_GENES = 1000
_GENES_PER_BIN = 300
_MAX_BINS = 8
_MOST_FROM_ONE = 1.0
"""The standard errors that any one sample may add to a gene's score."""
_LEAST_KEPT = 0.02
"""Of a score that rests on one sample: too little for a call, but enough to rank markers."""


class Outcome(NamedTuple):
    evidence: Evidence
    """With one entry per gene."""
    note: str
    """Why there is no test, or what was not adjusted for; empty if all is well."""
    subjects: NDArray
    """Those whose counts were used."""
    sizes: NDArray
    """Per sample, its library size, corrected for the genes that change."""


def untested(n_genes: int, reason: str, subjects: NDArray, sizes: NDArray) -> Outcome:
    effect, error, score = np.full((3, n_genes), np.nan, np.float32)
    evidence = Evidence(effect, error, score, np.ones(n_genes, np.uint8))
    return Outcome(evidence, f"not tested: {reason}", subjects, sizes)


def compare(
    counts: NDArray, contrast: Contrast, level: float, offsets: NDArray | None = None
) -> Outcome:
    """Test each column of ``counts``, samples x genes in float32. Empty samples are ignored.

    ``offsets`` are expected counts up to a factor per gene; by default, the library sizes.
    """
    sizes, n_genes = counts.sum(axis=1), counts.shape[1]
    used = np.flatnonzero(sizes)
    whole, contrast = contrast, contrast.take(used)
    if not len(used) or not np.ptp(contrast.tested):
        return untested(n_genes, _why_constant(whole, contrast), contrast.members, sizes)
    replicate, matrix, notes = replicates(contrast, sizes[used])
    if matrix.is_confounded:
        return untested(n_genes, "confounded with the covariates", contrast.members, sizes)

    offsets, rows = (sizes[:, None] if offsets is None else offsets), np.empty_like(matrix.blocks)
    if len(rows) < len(used):
        counts, offsets = sum_by(replicate, counts[used]), sum_by(replicate, offsets[used])
        rows[:] = np.arange(len(rows))
    else:
        rows[replicate] = used
    order = np.argsort(matrix.blocks, kind="stable")
    genes, bin_starts, n_pilot = _by_expression(counts.sum(axis=0))
    data = Columns(np.ascontiguousarray(counts), offsets[rows[order]], rows[order], genes)
    samples = _samples(matrix, order)
    factors, dispersion, noise = calibrate(data._replace(genes=genes[:n_pilot]), samples)
    data = data._replace(offsets=data.offsets * factors[:, None])
    fits, _ = fit_genes(data, samples._replace(dispersion=dispersion * noise))
    sizes[used] *= factors[np.argsort(order)][replicate]

    # A gene with no counts keeps its prior.
    table = np.repeat(np.array([[0], [PRIOR_SD], [0], [1]], np.float32), n_genes, axis=1)
    table[0, genes] = fits.effect
    if matrix.information:
        table[1:, genes] = _tests(fits, dispersion, bin_starts, level)
    else:
        table[1], table[2, genes] = np.nan, np.sqrt(np.maximum(fits.deviance, 0))
        notes = [f"not tested: {_why_unreplicated(matrix)}"]
    effect, error = table[:2] / np.float32(np.ptp(contrast.tested))
    evidence = Evidence(effect, error, np.copysign(table[2], effect), table[3].astype(np.uint8))
    return Outcome(evidence, "; ".join(notes), contrast.members, sizes)


def any_of(outcomes: Sequence[Outcome]) -> Outcome:
    """The test that at least one of several effects is real, by Šidák's rule."""
    tested = [found for found in outcomes if not np.isnan(found.evidence.error).all()]
    if not tested:
        return outcomes[0]
    best = np.max([np.abs(found.evidence.score) for found in tested], axis=0).astype(float)
    log_p = special.log_ndtr(-best) + np.log(2)
    exact = np.log(1 - (1 - np.exp(np.maximum(log_p, -20))) ** len(tested))
    log_p = np.where(log_p > -20, exact, log_p + np.log(len(tested)))
    score = np.abs(special.ndtri_exp(log_p - np.log(2))).astype(np.float32)
    weight = np.max([found.evidence.weight for found in tested], axis=0)
    evidence = Evidence(np.full_like(score, np.nan), np.full_like(score, np.inf), score, weight)
    return tested[0]._replace(evidence=evidence)


def _by_expression(totals: NDArray) -> tuple[NDArray, NDArray, int]:
    """The genes with counts by falling total, the starts of their bins, and the pilot's length.

    Equal totals stay together, so that the order of the genes changes nothing.
    """
    genes = np.flatnonzero(totals)
    genes = genes[np.argsort(-totals[genes])]
    rising = -totals[genes]
    n_bins = np.clip(len(genes) // _GENES_PER_BIN, 1, _MAX_BINS)
    lengths = [*(np.arange(1, n_bins + 1) * len(genes) // n_bins), min(_N_PILOT_GENES, len(genes))]
    *ends, n_pilot = np.searchsorted(rising, rising[np.array(lengths) - 1], side="right")
    return genes, np.unique([0, *ends]), int(n_pilot)


def _samples(matrix: ModelMatrix, order: NDArray) -> Samples:
    # Unit variance, so that one weak prior suits all covariates whatever their units or coding.
    columns = np.vstack([matrix.nuisance.T * np.sqrt(len(order)), matrix.tested])
    columns = np.ascontiguousarray(columns[:, order], np.float32)
    starts = np.append(0, np.bincount(matrix.blocks).cumsum())
    dispersion = np.full(len(order), ROUGH_DISPERSION, np.float32)
    return Samples(starts, columns, np.ptp(columns, axis=1), dispersion)


def _tests(
    fits: GeneFits, dispersion: float, bin_starts: NDArray, level: float
) -> tuple[NDArray, NDArray, NDArray]:
    """Each gene's error, unsigned score and weight."""
    score, scatter, inverse_df = moderate(fits, dispersion, bin_starts)
    score = np.minimum(score, np.maximum(fits.without_one, _LEAST_KEPT) * score + _MOST_FROM_ONE)
    error = np.sqrt(fits.variance * scatter) * np.interp(inverse_df, *_t_over_normal(level))
    # The chance, in logistic form, that a change of 1.5 in natural log gives a score of 2.5.
    power = 1 / (1 + np.exp(1.7 * (2.5 - 1.5 / np.sqrt(fits.null_variance))))
    return error, score, np.ceil(255 * power)


@cache
def _t_over_normal(level: float) -> tuple[NDArray, NDArray]:
    """How much wider Student's interval is, by inverse degrees of freedom."""
    grid, tail = np.linspace(1e-5, 1, 50), (1 + level) / 2
    return grid, special.stdtrit(1 / grid, tail) / special.ndtri(tail)


def _why_constant(whole: Contrast, present: Contrast) -> str:
    if not np.isin(whole.tested, [0, 1]).all() or whole.alongside.size:
        return "too few subjects have the cell type"
    return f"absent from the {'reference' if present.tested.any() else 'group'}"


def _why_unreplicated(matrix: ModelMatrix) -> str:
    if np.isin(matrix.tested, [0, 1]).all():
        for side, name in enumerate(["reference", "group"]):
            if np.count_nonzero(matrix.tested == side) == 1:
                return f"one subject in the {name}"
    return "no replicates" if matrix.residual_df < 1 else "the comparison rests on one subject"
