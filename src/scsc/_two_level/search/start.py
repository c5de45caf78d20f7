"""First labels from the embedding, and a first state from the labels."""

import numpy as np
from numpy.typing import NDArray

from scsc._sums import means_by
from scsc._two_level.cells import Cells
from scsc._two_level.embedding import two_means
from scsc._two_level.genes import EffectPriors, Genes
from scsc._two_level.state import Model, State, Tuning, Weights

_LLOYD_STEPS = 3
_SEED_PAIRS = 3
_LEAST_CELLS_TO_SPLIT = 4


def cluster_coarse_to_fine(
    points: NDArray, unit: NDArray, n_clusters: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """k-means labels, and the points less a shift per unit.

    Shifts are fitted while clusters are few, so that later clusters need not follow the units.
    """
    labels, aligned = np.zeros(len(points), np.int64), points
    for level in range(int(np.log2(n_clusters)) + 2):
        if level:
            labels = bisect(aligned, labels, n_clusters, rng)[0]
        for _ in range(_LLOYD_STEPS):
            labels = np.unique(labels, return_inverse=True)[1]
            centres = means_by(labels, aligned)
            aligned = points - means_by(unit, points - centres[labels], prior_cells=1)[unit]
            labels = np.argmin(np.square(centres).sum(axis=1) - 2 * aligned @ centres.T, axis=1)
    return labels, aligned


def bisect(
    points: NDArray, labels: NDArray, n_slots: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Halve the clusters, largest first, while slots are free; also returns each slot's parent."""
    sizes, parent = np.bincount(labels, minlength=n_slots), np.arange(n_slots)
    large = np.argsort(-sizes, kind="stable")[: (sizes >= _LEAST_CELLS_TO_SPLIT).sum()]
    labels = labels.copy()
    for cluster, slot in zip(large, np.flatnonzero(sizes == 0), strict=False):
        members = np.flatnonzero(labels == cluster)
        labels[members[_best_halves(points[members], rng)]] = slot
        parent[slot] = cluster
    return labels, parent


def _best_halves(points: NDArray, rng: np.random.Generator) -> NDArray:
    centred = points - points.mean(axis=0)
    # Far cells make better seeds, and are how rare types get one.
    weights = np.square(centred).sum(axis=1, dtype=float) ** 2 + 1e-12
    seeds = (rng.choice(len(points), 2, False, weights / weights.sum()) for _ in range(_SEED_PAIRS))
    return max(
        (two_means(points, pair) > 0 for pair in seeds),
        key=lambda side: np.square(side @ centred).sum() / (side.sum() * (~side).sum() + 1),
    )


def first_state(cells: Cells, labels: NDArray, n_slots: int, model: Model) -> State:
    """Every state at each gene's mean, and an offset for every unit."""
    priors, n_genes, n_units = model.priors, cells.n_genes, len(model.batch_design)
    gene = np.repeat(np.arange(n_genes), np.diff(cells.distinct_start))
    totals = np.bincount(gene, cells.distinct[:, 0] * cells.distinct[:, 1], n_genes)
    mean = np.log((totals + 0.5) / np.exp(cells.log_size).sum())
    level = np.array([priors.dropout_intercept_centre, priors.dropout_slope_centre], float)
    return State(
        states=labels.astype(np.int64),
        column_of_unit=np.arange(n_units),
        has_subgroups=False,
        genes=Genes(
            effects=np.repeat(mean[:, None], n_slots, axis=1),
            offsets=np.zeros((n_genes, n_units)),
            variance=np.full(n_genes, 0.2),
            dropout=np.tile(np.minimum(level, [np.inf, -0.01]), (n_genes, 1)),
            is_marker=np.ones(n_genes, bool),
        ),
        priors=EffectPriors(
            effect_mean=mean,
            effect_variance=np.ones(n_genes),
            offset_mean=np.zeros((n_genes, n_units)),
            offset_variance=np.full(n_genes, 0.1),
        ),
        weights=Weights(
            shared=np.full(n_slots, 1 / n_slots),
            stick_order=np.arange(n_slots),
            alpha=1.0,
            concentration=priors.composition_concentration or 10.0,
        ),
        dropout_level=level,
        marker_share=priors.marker_share or 0.5,
        tuning=Tuning(np.full(n_genes, 0.1), np.zeros((n_genes, n_slots))),
    )
