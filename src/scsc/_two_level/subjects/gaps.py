"""Subgroups are the sets of components that no gap separates.

A skewed or evenly spread factor is not normal either, so a large cohort buys several components to
tile it. Those overlap, whereas subgroups do not.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import kernel


@kernel
def join_components(labels: NDArray, means: NDArray, min_gap: float) -> tuple[NDArray, float]:
    """Join the closest groups of components until all are ``min_gap`` apart.

    ``means`` is axes x components, in units of the noise. Returns each component's group, and the
    narrowest gap that is left (for a single group, the last one closed).
    """
    n_components = means.shape[1]
    sizes, group = np.zeros(n_components), np.empty(n_components, np.int64)
    for label in labels:
        sizes[label] += 1
    for label in range(n_components):
        group[label] = label
    narrowest = 0.0
    for _ in range(n_components - 1):
        narrowest, kept, joined = np.inf, 0, 0
        for a in range(n_components):
            for b in range(a):
                if group[a] == a and group[b] == b:
                    gap = _gap(means, sizes, group, a, b)
                    if gap < narrowest:
                        narrowest, kept, joined = gap, b, a
        if narrowest >= min_gap:
            break
        for label in range(n_components):
            if group[label] == joined:
                group[label] = kept
    code, n_groups = np.empty(n_components, np.int64), 0
    for label in range(n_components):  # A group is named after its first component.
        code[label] = n_groups if group[label] == label else code[group[label]]
        n_groups += group[label] == label
    return code, narrowest


@kernel
def _gap(means: NDArray, sizes: NDArray, group: NDArray, a: int, b: int) -> float:
    """Distance of two groups' centres, over their pooled deviation along the line between them."""
    n_axes, n_components = means.shape
    centres, totals = np.zeros((n_components, n_axes)), np.zeros(n_components)
    for label in range(n_components):
        totals[group[label]] += sizes[label]
    for label in range(n_components):
        for axis in range(n_axes):
            centres[group[label], axis] += means[axis, label] * sizes[label] / totals[group[label]]
    squared = 1e-200
    for axis in range(n_axes):
        squared += (centres[a, axis] - centres[b, axis]) ** 2
    variance = 1.0
    for label in range(n_components):
        if group[label] == a or group[label] == b:
            along = 0.0
            for axis in range(n_axes):
                offset = means[axis, label] - centres[group[label], axis]
                along += offset * (centres[a, axis] - centres[b, axis])
            variance += along**2 / squared * sizes[label] / (totals[a] + totals[b])
    return np.sqrt(squared / variance)
