"""Subgroups are the sets of components that a gap separates.

A skewed or evenly spread factor is not normal either, so a large cohort buys several components to
tile it. Those adjoin one another, whereas subgroups do not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.mixture.evidence import (
    Mixture,
    Partition,
    back_substitute,
    factorise,
    products,
)
from scsc._mcmc.jit import kernel

_LOOSE_RATIO = 1e3  # Hardly shrinks a mean, but leaves no gap where the batches hide a contrast.
_STRAYS = 3.0  # So many subjects may lie together in a long tail by chance.
_PRIOR_SUBJECTS = 3.0  # The weight of the pooled spread in a group's own.


class Ruler(NamedTuple):
    """How gaps are measured and judged."""

    floor: NDArray  # axes x axes: sums of products that are added to those within groups
    counting: NDArray  # axes x axes: turns counting noise into standard normal noise
    full_gap: float


@kernel
def _whiten(
    mixture: Mixture, labels: NDArray, count: int, floor: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The groups' means and the subjects' residuals, in units of the pooled sums of products.

    Also the means in the scores' own units.
    """
    design, scores = mixture.design, mixture.scores
    (n, n_fixed), n_axes = design.shape, scores.shape[1]
    matrix = products(mixture, Partition(labels, np.full(count, len(mixture.tightness) // 2)))
    root, first = factorise(matrix, n_fixed, _LOOSE_RATIO, floor), n_fixed + count
    means, raw, errors = np.zeros((count, n_axes)), np.zeros((count, n_axes)), np.zeros((n, n_axes))
    for axis in range(n_axes):
        weights = np.zeros(first + axis + 1)
        weights[-1] = 1
        back_substitute(root, weights)
        for label in range(count):
            means[label, axis] = -weights[n_fixed + label]
            for later in range(axis, n_axes):
                raw[label, later] += means[label, axis] * root[first + axis, first + later]
        for subject in range(n):
            error = weights[n_fixed + labels[subject]]
            for a in range(n_fixed):
                error += design[subject, a] * weights[a]
            for a in range(axis + 1):
                error += scores[subject, a] * weights[first + a]
            errors[subject, axis] = error
    return means, errors, raw


@kernel
def measure_gaps(mixture: Mixture, labels: NDArray, ruler: Ruler) -> NDArray:
    """Groups x groups: Ashman's D along the line that parts two groups best.

    It is at most their distance in counting noise, because small counts lie on a lattice of tight
    clumps. A few subjects in a long tail need a wide gap: theirs is discounted, at most to the gap
    at which equal groups would explain as much variance.
    """
    count, precision = labels.max() + 1, mixture.precision
    means, errors, raw = _whiten(mixture, labels, count, ruler.floor)
    n_axes, dof = errors.shape[1], max(len(labels) - mixture.design.shape[1] - count + 1, 1)
    sizes, gaps = np.zeros(count), np.zeros((count, count))
    for subject, label in enumerate(labels):
        sizes[label] += precision[subject]
    for a in range(count):
        for b in range(a):
            pooled, by_counting, scatter = 1e-300, 0.0, np.zeros(count)
            for axis in range(n_axes):
                pooled += (means[a, axis] - means[b, axis]) ** 2
                step = 0.0
                for other in range(n_axes):
                    step += ruler.counting[axis, other] * (raw[a, other] - raw[b, other])
                by_counting += step**2
            floor = 1.0
            for subject, label in enumerate(labels):
                along = 0.0
                for axis in range(n_axes):
                    along += errors[subject, axis] * (means[a, axis] - means[b, axis])
                scatter[label] += precision[subject] * along**2 / pooled
                floor -= precision[subject] * along**2 / pooled
            variance = floor / dof
            for label in (a, b):
                own = scatter[label] + _PRIOR_SUBJECTS * (1 - floor) / dof
                variance += own / (sizes[label] - 1 + _PRIOR_SUBJECTS) / 2
            # A line that few subjects fit on many axes makes any groups look tight.
            square = min(pooled / variance * max(1 - n_axes / dof, 0.25), by_counting)
            evenness = 2 * np.sqrt(sizes[a] * sizes[b]) / (sizes[a] + sizes[b])
            trust = max(evenness, 1 - (_STRAYS / min(sizes[a], sizes[b])) ** 3)
            gaps[a, b] = gaps[b, a] = trust * np.sqrt(square)
    return gaps


@kernel
def _join_closest(mixture: Mixture, labels: NDArray, ruler: Ruler, lone: bool) -> float:
    """Join two groups in place, and return their gap; infinity if there are no such two.

    One of them is a lone subject if ``lone``, and otherwise neither is.
    """
    sizes, n_lone = np.zeros(labels.max() + 1), 0
    for label in labels:
        sizes[label] += 1
    for size in sizes:
        n_lone += size == 1
    if (lone and n_lone == 0) or len(sizes) == 1:
        return np.inf
    gaps, kept, gone, least = measure_gaps(mixture, labels, ruler), 0, 0, np.inf
    for a in range(len(sizes)):
        for b in range(len(sizes)):
            # For a lone subject, undo the scaling by size.
            gap = gaps[a, b] * (sizes[a] + 1) / np.sqrt(sizes[a]) if lone else gaps[a, b]
            if a != b and sizes[a] > 1 and (sizes[b] == 1) == lone and gap < least:
                kept, gone, least = a, b, gap
    if least < np.inf:
        for subject, label in enumerate(labels):
            joined = kept if label == gone else label
            labels[subject] = joined - (joined > gone)
    return least


@kernel
def join_components(mixture: Mixture, draws: NDArray, ruler: Ruler) -> NDArray:
    """Turn draws of components into draws of subgroups, in place; returns each draw's gap.

    The closest groups are joined until all are a full gap apart. Lone subjects join last. A draw
    that ends as one subgroup has a gap of zero.
    """
    gaps = np.zeros(len(draws))
    for draw, labels in enumerate(draws):
        trial, gap = labels.copy(), 0.0
        while gap < ruler.full_gap:
            for subject, label in enumerate(trial):
                labels[subject] = label
            gap = _join_closest(mixture, trial, ruler, np.bool_(False))
        if gap == np.inf:
            for subject in range(len(labels)):
                labels[subject] = 0
        else:
            gaps[draw] = gap
            while _join_closest(mixture, labels, ruler, np.bool_(True)) < np.inf:
                pass
    return gaps
