"""Where a rule, and not the data, gives the answer, and the messages that say so."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.batches import residuals
from scsc._sums import Sums

_DEPTH_FOLD = 1.5
_DEPTH_EXPLAINED = 0.6
_MOST_NAMED = 10
_TINY_CELLS = 10
_TINY_SHARE = 0.1  # Of the usual subject's cells.

BY_COUNTING = (
    "The subjects have too few cells to tell groups from a gradient in composition. As they differ "
    "in nothing else, those of a subgroup were taken to have the same proportions."
)
BATCHES_DOMINATE = (
    "One subgroup was found, but the batches are the main difference between the subjects, and "
    "subgroups that coincide with batches cannot be seen. If batch_key is not purely technical, "
    "leave it out."
)


def few_subjects(n_subjects: int, needed: int) -> list[str]:
    if not 1 < n_subjects < needed:
        return []
    return [
        f"Too few subjects to find subgroups: {n_subjects} form one subgroup by rule, as {needed} "
        "are needed. Pass n_subgroups to have them parted anyway."
    ]


def usual_size(n_cells: NDArray) -> float:
    """The median number of cells, unless most subjects are far smaller than the rest."""
    return float(max(np.median(n_cells), np.quantile(n_cells, 0.75) / 2))


def find_tiny(n_cells: NDArray, usual: float) -> NDArray:
    """Subjects with few cells, both outright and beside the ``usual`` number."""
    return n_cells < min(_TINY_CELLS, _TINY_SHARE * usual)


def tiny_subjects(tiny: NDArray) -> list[str]:
    codes = np.flatnonzero(tiny)
    if not len(codes):
        return []
    names = ", ".join(f"'{{{code}}}'" for code in codes[:_MOST_NAMED])
    more = f" and {len(codes) - _MOST_NAMED} more" if len(codes) > _MOST_NAMED else ""
    return [
        f"Subjects with too few cells to shape the subgroups were placed in them afterwards: "
        f"{names}{more}. The column 'tiny' of get.subjects marks them."
    ]


def lone_batches(design: NDArray) -> list[str]:
    """When the batches alone account for most subjects."""
    leverage = np.square(np.linalg.qr(design)[0]).sum(axis=1)
    n_alone = np.count_nonzero(leverage > 1 - 1e-6)
    if len(design) == 1 or 2 * n_alone < len(design):
        return []
    return [
        f"Batch cannot be told apart from subject: {n_alone} of {len(design)} subjects share their "
        "batch with no other, so adjusting for it removes all that could place them in a subgroup. "
        "Pass a coarser batch_key, or none."
    ]


def depth_tracking(sums: Sums, design: NDArray, point: NDArray) -> list[str]:
    """When subgroups explain most of the differences in counts per cell, within batches."""
    if not point.any():
        return []
    # Each gene has about one vote, so that a response of the largest is not taken for depth.
    of_genes = np.ones(len(sums.subject), np.float32) @ sums.counts
    totals = sums.counts @ (1 / (of_genes + len(point)))
    totals *= of_genes.sum() / max(totals.sum(), 1e-12)
    per_cell = np.bincount(sums.label, totals) / np.maximum(
        np.bincount(sums.label, sums.n_cells), 1
    )
    expected = np.bincount(sums.subject, per_cell[sums.label] * sums.n_cells)
    depth = residuals(np.log((np.bincount(sums.subject, totals) + 1) / (expected + 1)), design)
    members = residuals(np.eye(point.max() + 1)[point], design)
    levels = np.linalg.lstsq(members, depth, rcond=1e-8)[0]
    fold, explained = np.exp(np.ptp(levels)), members @ levels
    if fold < _DEPTH_FOLD or explained @ explained < _DEPTH_EXPLAINED * depth @ depth:
        return []
    return [
        f"The subgroups track sequencing depth: counts per cell differ {fold:.1f}-fold between "
        "them, so they may be technical. Pass the run or the chemistry as batch_key, or downsample "
        "the counts to equal depth and see whether the subgroups remain."
    ]
