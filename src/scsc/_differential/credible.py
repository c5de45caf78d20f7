"""Wu and Luo's rule: a gene differs if a credible interval of the difference leaves out zero."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from scsc._differential.result import SHARED, Comparisons, Design, GeneIntervals

_NOTE = "credible interval of the original model"
_PROBABILITIES = np.array([0.005, 0.025, 0.5, 0.975, 0.995])


def summarise_differences(draws: NDArray) -> NDArray:
    """From draws x genes x clusters, what any pair of clusters needs, without keeping the draws.

    The result is pairs x (mean, false sign rate, five quantiles) x genes, for the later minus the
    earlier cluster of each pair, in the order of ``np.tril_indices``.
    """
    by_cluster = np.ascontiguousarray(draws.T, dtype=np.float32)
    n_clusters, n_genes, n_draws = by_cluster.shape
    pairs = np.transpose(np.tril_indices(n_clusters, -1))
    summaries = np.empty((len(pairs), 2 + len(_PROBABILITIES), n_genes), dtype=np.float32)
    # Weibull's positions: with few draws, NumPy's default gives intervals that are too short.
    ranks = np.clip(_PROBABILITIES * (n_draws + 1) - 1, 0, n_draws - 1)
    below, above = np.floor(ranks).astype(int), np.ceil(ranks).astype(int)
    for summary, (later, earlier) in zip(summaries, pairs, strict=True):
        differences = np.sort(by_cluster[later] - by_cluster[earlier], axis=1)
        summary[0] = differences.mean(axis=1)
        summary[1] = 1 - np.maximum((differences > 0).mean(axis=1), (differences < 0).mean(axis=1))
        low, high = differences[:, below], differences[:, above]
        summary[2:] = (low + (ranks - below) * (high - low)).T
    return summaries


def credible_intervals(
    summaries: NDArray, genes: NDArray, design: Design, groups: NDArray, fitted_codes: NDArray
) -> GeneIntervals:
    """Each of ``groups`` against the reference. ``fitted_codes`` turns codes into the draws'."""
    reference, kept = fitted_codes[design.reference], genes >= 0
    rows = [
        credible_difference(summaries, fitted_codes[g], reference, design.level) for g in groups
    ]
    mean, lower, upper, lfsr = np.array(rows, np.float32).transpose(1, 0, 2)[..., kept]
    subjects = np.tile(design.group >= 0, (len(groups), 1))
    comparisons = Comparisons(
        groups, np.full(len(groups), SHARED), (_NOTE,) * len(groups), subjects
    )
    mean, lower, upper = (x / np.float32(np.log(2)) for x in (mean, lower, upper))
    is_called = (lower > 0) | (upper < 0)
    return GeneIntervals(comparisons, genes[kept], mean, lower, upper, lfsr, is_called)


def credible_difference(
    summaries: NDArray, group: int, reference: int, level: float
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Mean, lower and upper end, and false sign rate of the group minus the reference.

    Levels other than 0.95 and 0.99 are interpolated on the scale of normal quantiles.
    """
    from scipy.interpolate import make_interp_spline

    later, earlier = max(group, reference), min(group, reference)
    mean, lfsr, *quantiles = summaries[later * (later - 1) // 2 + earlier]
    # Rounded, so that a stored quantile of exactly zero stays zero.
    weights = make_interp_spline(special.ndtri(_PROBABILITIES), np.eye(len(quantiles)), k=1)(
        special.ndtri([(1 - level) / 2, (1 + level) / 2])
    ).round(9)
    lower, upper = weights @ quantiles
    return (mean, lower, upper, lfsr) if group > reference else (-mean, -upper, -lower, lfsr)
