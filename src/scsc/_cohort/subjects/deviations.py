"""How far each subject's expression lies from the cohort's, per gene and cell type."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from scsc._cohort.subjects.sums import SubjectSums, fit_rates
from scsc._sums import sum_by

_MIN_MEAN_COUNT = 0.5  # Sparser sums still count, through the sum over types.
_MIN_SUBJECT_VARIANCE = 1e-3
_PRIOR_GENES = 20  # Steadies a subject's noise level when few genes measure it.
_LOG_MEANS = np.linspace(-8, 6, 561)


class Deviations(NamedTuple):
    """Log fold changes of some subjects in one cell type, or over all types."""

    subjects: NDArray
    genes: NDArray
    values: NDArray  # subjects x genes
    precision: NDArray  # subjects x genes
    subject_variance: NDArray  # per gene: the variance beyond that of counting
    shared: bool  # whether these are over all types


def deviations(sums: SubjectSums, blocks: list[NDArray]) -> Iterator[Deviations]:
    """Deviations in each cell type, then those shared by the types."""
    shape = sums.n_subjects, sums.counts.shape[1]
    all_observed, all_expected = np.zeros((2, *shape), np.float32)
    types = np.unique(sums.cell_type)
    for cell_type in types:
        rows = np.flatnonzero(sums.cell_type == cell_type)
        subjects, subject = np.unique(sums.subject[rows], return_inverse=True)
        counts = sums.counts[rows].astype(np.float32).toarray()
        share = (sums.size[rows] / sums.size[rows].sum()).astype(np.float32)
        expected = np.outer(share, counts.sum(axis=0))
        if sums.batch.shape[1]:
            n_rounds = 20 if len(subjects) < len(rows) else sums.batch.shape[1]
            expected = fit_rates(counts, expected, [*sums.batch[rows].T, subject], n_rounds)
        observed, expected = sum_by(subject, counts), sum_by(subject, expected)
        all_observed[subjects] += observed
        all_expected[subjects] += expected
        if len(types) > 1:
            yield from _standardise(subjects, observed, expected, blocks, shared=False)
    yield from _standardise(np.arange(shape[0]), all_observed, all_expected, blocks, shared=True)


def _standardise(
    subjects: NDArray, observed: NDArray, expected: NDArray, blocks: list[NDArray], *, shared: bool
) -> Iterator[Deviations]:
    """Centre by block and by subject, and learn the noise of each gene and each subject."""
    blocks = [np.unique(codes[subjects], return_inverse=True)[1] for codes in blocks]
    free_share = float(1 - (1 + sum(codes.max() for codes in blocks)) / len(subjects))
    genes = expected.mean(axis=0) >= _MIN_MEAN_COUNT
    if free_share <= 0 or not genes.any():
        return
    expected = np.maximum(expected[:, genes], 1e-4)
    values, counting_variance = _log_ratios(observed[:, genes], expected)
    informative = np.minimum(expected, 1)
    subject_variance = np.full(values.shape[1], 0.02, np.float32)
    noise_level = np.ones((len(subjects), 1), np.float32)
    precision = 1 / (counting_variance + subject_variance)
    for _ in range(3):
        for codes in blocks:
            values -= (sum_by(codes, precision * values) / sum_by(codes, precision))[codes]
        # A shift of all genes is an error of the size factors, not biology.
        values -= _mean(values, precision, axis=1)[:, None] * (1 - 1 / values.shape[1])
        squares = values**2 / free_share
        excess = _mean(squares / noise_level - counting_variance, precision**2, axis=0)
        subject_variance = np.maximum(excess, _MIN_SUBJECT_VARIANCE)
        precision = 1 / (counting_variance + subject_variance)
        misfit = np.vecdot(informative, squares * precision) + _PRIOR_GENES
        noise_level = (misfit / (informative.sum(axis=1) + _PRIOR_GENES))[:, None]
        # Noisy subjects lose weight. Quiet ones gain none: they may just lie near the centre.
        noise_level = np.maximum(noise_level / np.median(noise_level), 1)
        precision /= noise_level
    yield Deviations(subjects, np.flatnonzero(genes), values, precision, subject_variance, shared)


def _mean(values: NDArray, weights: NDArray, axis: int) -> NDArray:
    return (values * weights).sum(axis=axis) / weights.sum(axis=axis)


def _log_ratios(observed: NDArray, expected: NDArray) -> tuple[NDArray, NDArray]:
    """Estimates of log(observed rate / expected rate), and their Poisson variance.

    A plain log with a pseudocount is biased by depth, which would then look like a subgroup.
    These have mean zero and unit slope at any depth.
    """
    position = (np.log(expected) - float(_LOG_MEANS[0])) / float(_LOG_MEANS[1] - _LOG_MEANS[0])
    index = np.clip(position + 0.5, 0, len(_LOG_MEANS) - 1).astype(np.intp)
    bias, slope, inflation = (table[index] for table in _poisson_tables())
    return (np.log((observed + 1) / (expected + 1)) - bias) / slope, inflation / expected


@cache
def _poisson_tables() -> NDArray:
    """Bias, slope in the log mean, and relative variance of log(1 + a Poisson count)."""
    counts, means = np.arange(600), np.exp(_LOG_MEANS)[:, None]
    mass = np.exp(counts * np.log(means) - means - gammaln(counts + 1))
    logs = np.log((counts + 1) / (means + 1))
    bias = np.vecdot(mass, logs)
    slope = np.vecdot(mass, logs * (counts - means))
    variance = np.vecdot(mass, logs**2) - bias**2
    return np.array([bias, slope, means[:, 0] * variance / slope**2], np.float32)
