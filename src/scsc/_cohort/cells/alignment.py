"""Remove from the components what belongs to batches and subjects, and no more.

Centring every subject would erase a type that a subject alone holds. A shift is identified only by
distinct populations that move together, so that is all that counts as one here.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.kmeans import LLOYD_STEPS, halve, reassign, rounds, tile
from scsc._posterior.partitions import contingency
from scsc._sums import means_by, sum_by

_POPULATIONS = 16
_REPEATS = 2
_SORTED_COHORT, _SORTED_UNIT = (0.3, 0.45), (0.1, 0.25)
"""Shares of the variance between populations that lie within units. Sorted samples have less than
the first of a pair, and are not shifted at all; whole tissues have more than the second."""
_STRAY_CELLS, _STRAY_SHARE = 5, 0.05  # Fewer cells than this are only half a population.
_DISTINCT = 4  # Populations are distinct if they lie twice as far apart as they move.
_LEAST_SQUARED_DISTANCE = 0.05
_PRIOR_PAIRS = 0.3  # Weight of the other subjects' shifts in judging the size of one.
_UNIT_PRIOR_CELLS, _TYPE_PRIOR_CELLS = 5, 5


def unit_shifts(
    points: NDArray, unit: NDArray, unit_batch: NDArray, rng: np.random.Generator
) -> tuple[NDArray, float]:
    """Units x components, before any type is known, and how far the units hold mixed types."""
    shifts = np.zeros((len(unit_batch), points.shape[1]), np.float32)
    for batch in unit_batch.T:
        shifts += _shifts(points - shifts[unit], batch[unit], None, rng)[batch]
    aligned = points - shifts[unit]
    within, total = _variances(aligned, unit, rng)
    mixed = float(np.interp(within.sum() / total.sum(), _SORTED_COHORT, (0, 1)))
    trust = mixed * np.interp(within / total, _SORTED_UNIT, (0, 1))
    return shifts + _shifts(aligned, unit, trust, rng), mixed


def correct(
    points: NDArray, unit: NDArray, labels: NDArray, centres: NDArray | None = None
) -> NDArray:
    """Move each unit's cells of each label towards that label's centre, in place.

    Returns the centres, which by default are the cells' own. A label beyond the last centre takes
    only its unit's shift.
    """
    centres = means_by(labels, points) if centres is None else centres
    sizes, means = _by_pair(points, unit, labels)
    known = min(sizes.shape[1], len(centres))
    weights, residuals = sizes[:, :known, None], means[:, :known] - centres[:known]
    shared = (weights * residuals).sum(axis=1) / (weights.sum(axis=1) + _UNIT_PRIOR_CELLS)
    shifts = np.repeat(shared[:, None], sizes.shape[1], axis=1).astype(np.float32)
    shifts[:, :known] += weights / (weights + _TYPE_PRIOR_CELLS) * (residuals - shared[:, None])
    for start in range(0, len(points), 2**16):
        span = slice(start, start + 2**16)
        points[span] -= shifts[unit[span], labels[span]]
    return centres


def _variances(points: NDArray, unit: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """By unit: the scatter of its populations around its own centre, and around the cohort's."""
    labels = tile(points, np.zeros(len(points), np.intp), _POPULATIONS, rng)
    centres, sizes = (means_by(labels, points) - points.mean(axis=0))[labels], np.bincount(unit)
    within = np.bincount(unit, np.square(centres - means_by(unit, centres)[unit]).sum(axis=1))
    total = np.bincount(unit, np.square(centres).sum(axis=1)) * (1 - 1 / np.maximum(sizes, 1))
    return within + 1e-9, total + 1e-9


def _shifts(
    points: NDArray, group: NDArray, trust: NDArray | None, rng: np.random.Generator
) -> NDArray:
    """Estimate shifts while the populations get finer, since each helps to find the other.

    ``trust`` is by group. Batches need none: the user vouches for them, so they move in full.
    Groups start centred, or the first cut could part them, and no population would be shared.
    """
    found = np.zeros((_REPEATS, group.max() + 1, points.shape[1]), np.float32)
    found[:] = means_by(group, points) - points.mean(axis=0)
    if trust is not None:
        found *= trust[:, None]
    for shifts in found if group.max() and (trust is None or trust.any()) else ():
        labels, aligned = np.zeros(len(points), np.intp), points - shifts[group]
        for _ in rounds(1, _POPULATIONS):
            labels = halve(aligned, labels, _POPULATIONS, rng)
            for _ in range(LLOYD_STEPS):
                movement, agreed = _movement(*_by_pair(points, group, labels), shifts)
                shifts[:] = movement if trust is None else movement * (trust * agreed)[:, None]
                aligned = points - shifts.take(group, axis=0)
                labels = reassign(aligned, labels)
    return found.mean(axis=0)


def _by_pair(points: NDArray, group: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    """Groups x populations: numbers of cells, and their means."""
    sizes = contingency(group, labels)
    sums = sum_by(group * sizes.shape[1] + labels, points, sizes.size).reshape(*sizes.shape, -1)
    return sizes.astype(np.float32), sums / np.maximum(sizes, 1)[..., None].astype(np.float32)


def _movement(sizes: NDArray, means: NDArray, shifts: NDArray) -> tuple[NDArray, NDArray]:
    """Each group's mean residual, and the share of it that its distinct populations agree on."""
    totals = np.maximum(sizes.sum(axis=0), 1)
    centres = (np.einsum("uk,ukd->kd", sizes, means) - sizes.T @ shifts) / totals[:, None]
    residuals = means - centres
    # A population that a group holds alone says nothing about its shift.
    stray = _STRAY_CELLS + _STRAY_SHARE * sizes.sum(axis=1, keepdims=True)
    weights = sizes / (sizes + stray) * (1 - sizes / totals)
    mean = (weights[:, None] @ residuals)[:, 0] / (weights.sum(axis=1, keepdims=True) + 1e-9)
    length = np.square(mean).sum(axis=1)

    apart = np.square(centres[:, None] - centres).sum(axis=2)
    distinct = apart / (apart + (_DISTINCT * length + _LEAST_SQUARED_DISTANCE)[:, None, None])
    pairs = weights[:, :, None] * weights[:, None] * np.square(distinct)
    products, n_pairs = (pairs @ residuals * residuals).sum(axis=(1, 2)), pairs.sum(axis=(1, 2))
    typical = max(products.sum(), 0) / (n_pairs.sum() + _PRIOR_PAIRS)
    agreed = (products + _PRIOR_PAIRS * typical) / (n_pairs + _PRIOR_PAIRS)
    return mean, np.clip(agreed / (length + 1e-12), 0, 1)
