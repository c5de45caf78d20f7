"""Messages about technical variables that the subgroups cannot be told apart from."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.sums import SubjectSums

_DEPTH_FOLD = 1.5
_DEPTH_EXPLAINED = 0.6


def batch_warnings(design: NDArray) -> list[str]:
    """Warn when the batches alone account for most subjects."""
    leverage = np.square(np.linalg.qr(design)[0]).sum(axis=1)
    n_alone = np.count_nonzero(leverage > 1 - 1e-6)
    if len(design) == 1 or 2 * n_alone < len(design):
        return []
    return [
        f"Batch cannot be told apart from subject: {n_alone} of {len(design)} subjects share their "
        "batch with no other, so adjusting for it removes all that could place them in a subgroup. "
        "Pass a coarser batch_key, or none."
    ]


def depth_warnings(sums: SubjectSums, design: NDArray, point: NDArray) -> list[str]:
    """Warn when subgroups explain most of the differences in counts per cell, within batches."""
    totals = sums.depth
    n_cells = np.maximum(np.bincount(sums.cell_type, sums.n_cells), 1)
    expected = (np.bincount(sums.cell_type, totals) / n_cells)[sums.cell_type] * sums.n_cells
    depth = np.log(
        (np.bincount(sums.subject, totals) + 1) / (np.bincount(sums.subject, expected) + 1)
    )
    full = np.hstack([np.eye(point.max() + 1)[point], design])
    coefficients = np.linalg.lstsq(full, depth)[0]
    left = np.square(depth - full @ coefficients).sum()
    total = np.square(depth - design @ np.linalg.lstsq(design, depth)[0]).sum()
    fold = np.exp(np.ptp(coefficients[: point.max() + 1]))
    if fold < _DEPTH_FOLD or left > (1 - _DEPTH_EXPLAINED) * total:
        return []
    return [
        f"The subgroups track sequencing depth: counts per cell differ {fold:.1f}-fold between "
        "them, so they may be technical. Pass the run or the chemistry as batch_key, or downsample "
        "the counts to equal depth and see whether the subgroups remain."
    ]
