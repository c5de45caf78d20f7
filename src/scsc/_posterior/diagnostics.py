"""Convergence of traces, and agreement of chains on a partition."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import contingency
from scsc._posterior.rhat import rhat


def choose_traced(has_counts: NDArray, n_genes: int, rng: np.random.Generator) -> NDArray:
    """Random genes, rising. Those without counts would only show the prior, and come last."""
    order = rng.permutation(len(has_counts))
    return np.sort(order[np.argsort(~has_counts[order], kind="stable")][:n_genes])


def rhat_and_ess(traces: NDArray) -> tuple[NDArray, NDArray]:
    """Rank-normalised split R-hat and bulk ESS of chains x draws x quantities.

    R-hat is NaN for a single chain and for a constant trace. Both are NaN for a trace with gaps.
    """
    from arviz_stats.base import array_stats

    values = np.moveaxis(traces.astype(float), -1, 0)
    rhats, ess = np.full((2, len(values)), np.nan)
    complete = np.isfinite(values).all(axis=(1, 2)) & (values.shape[2] >= 4)
    if complete.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            ess[complete] = array_stats.ess(values[complete], method="bulk")
        if len(traces) > 1:
            rhats[complete] = rhat(traces[..., complete])
    return rhats, ess


def agreement(partitions: list[NDArray]) -> float:
    """The lowest adjusted Rand index between two chains' partitions; NaN for one chain."""
    pairs = combinations(partitions, 2)
    return float(min((_adjusted_rand(*pair) for pair in pairs), default=np.nan))


def _adjusted_rand(first: NDArray, second: NDArray) -> float:
    """As scikit-learn's, whose import alone would take a third of a fit's time."""
    table = contingency(first, second).astype(float)
    both, *each, total = (
        (sizes * (sizes - 1)).sum() for sizes in (table, table.sum(0), table.sum(1), table.sum())
    )
    chance = each[0] * each[1] / max(total, 1)
    best = np.mean(each)
    return 1.0 if best == chance else float((both - chance) / (best - chance))
