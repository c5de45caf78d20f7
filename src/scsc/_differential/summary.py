"""P-values, intervals and calls, from what a test stores. All follow from one score."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from scsc._differential.result import ANY, SHARED, Evidence, GeneTests

LEAST_ADJUSTMENT = 5
"""An adjusted p-value is at least this many times its p-value, so that a call at a false discovery
rate of 5% has a 99% interval that leaves out zero."""


class Significance(NamedTuple):
    p_value: NDArray
    adjusted_p_value: NDArray
    lfsr: NDArray


def significance(evidence: Evidence, row: int, *, with_lfsr: bool = True) -> Significance:
    """Of one comparison; NaN if it was not tested.

    The adjustment is Benjamini and Hochberg's, weighted by each gene's power, so that genes with a
    handful of counts cost the others little. The weights are blind to the outcome.
    """
    score, weight = evidence.score[row].astype(float), evidence.weight[row]
    p_value, adjusted, lfsr = np.full((3, len(score)), np.nan)
    if not np.isnan(evidence.error[row]).all():
        p_value = np.maximum(special.erfc(np.abs(score) / np.sqrt(2)), np.finfo(float).tiny)
        expected_nulls = p_value * (weight.sum() / weight)
        order = np.argsort(expected_nulls)
        # Median ranks cost a long list nothing, and ask more of a lone call, the least reliable.
        rates = expected_nulls[order] / (np.arange(1, len(order) + 1) - 1 / 3)
        adjusted[order] = np.minimum.accumulate(rates[::-1])[::-1]
        adjusted = np.minimum(np.maximum(adjusted, LEAST_ADJUSTMENT * p_value), 1)
        if with_lfsr:
            lfsr[order] = _local_rates(expected_nulls[order])
            lfsr = np.clip(lfsr, adjusted, 1)
    return Significance(p_value, adjusted, lfsr)


def _local_rates(expected_nulls: NDArray) -> NDArray:
    """The nulls expected per gene found, around each gene: Grenander's density of the p-values.

    Taking all genes as null for this covers the wrong signs of real effects too.
    """
    from scipy.optimize import isotonic_regression

    return isotonic_regression(np.diff(expected_nulls, prepend=0)).x


def _interval(
    effect: NDArray, error: NDArray, score: NDArray, level: float
) -> tuple[NDArray, NDArray]:
    """Lower and upper ends, which leave out zero exactly if the p-value is below 1 - level.

    The likelihood of an on/off gene is steep towards zero and flat beyond its peak, and the score
    discounts a single sample. So the end nearer zero follows the score where the two disagree.
    """
    size, score = np.abs(effect), np.abs(score)
    quantile = np.float32(special.ndtri((1 + level) / 2))
    near, far = size - quantile * error, size + quantile * error
    by_score = size * (1 - quantile / np.maximum(score, 1e-3))
    near = np.where(
        score > quantile, np.maximum(near, by_score), np.where(near > 0, by_score, near)
    )
    is_down = effect < 0
    return np.where(is_down, -far, near), np.where(is_down, -near, far)


def statistics(evidence: Evidence, row: int, level: float, fdr: float) -> dict[str, NDArray]:
    """The columns of a table for one comparison, in log2."""
    effect, error, score = (x[row] for x in (evidence.effect, evidence.error, evidence.score))
    found = significance(evidence, row)
    effects = np.stack([effect, *_interval(effect, error, score, level)]) / np.log(2)
    return {
        **dict(zip(["log2_fold_change", "lower", "upper"], effects, strict=True)),
        "statistic": np.where(np.isnan(error), np.nan, score.astype(float)),
        **found._asdict(),
        "significant": found.adjusted_p_value <= fdr,
    }


def shared_effects(genes: GeneTests, reference: int, n_groups: int) -> NDArray:
    """Genes x groups, in natural log and against the first group; 0 where nothing is known."""
    comparisons, effect = genes.comparisons, genes.evidence.effect
    rows = (comparisons.cell_type == SHARED) & ~np.isin(comparisons.group, [ANY, reference])
    effects = np.zeros((effect.shape[1], n_groups), np.float32)
    effects[:, comparisons.group[rows]] = np.nan_to_num(effect[rows].T)
    return effects - effects[:, :1]
