"""First labels from the embedding, and a first position from the labels."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.nested_weights import StateWeights
from scsc._posterior.kmeans import two_means
from scsc._posterior.partitions import without_gaps
from scsc._priors import TwoLevelPriors
from scsc._sums import means_by
from scsc._wu_luo.counts import SortedCounts
from scsc._wu_luo.moves.noise_laplace import dropout_centre
from scsc._wu_luo.position import EffectPrior, GeneParameters, Position

_LLOYD_STEPS = 3
_SEED_PAIRS = 3
_LEAST_CELLS_TO_SPLIT = 4


def cluster_coarse_to_fine(
    points: NDArray, subject: NDArray, n_clusters: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """k-means labels, and the points less a shift per subject.

    Shifts are fitted while clusters are few, so that later clusters need not follow the subjects.
    """
    labels, aligned = np.zeros(len(points), np.int64), points
    for level in range(int(np.log2(n_clusters)) + 2):
        if level:
            labels = bisect(aligned, labels, n_clusters, rng)[0]
        for _ in range(_LLOYD_STEPS):
            labels = without_gaps(labels)
            centres = means_by(labels, aligned)
            aligned = points - means_by(subject, points - centres[labels], prior_cells=1)[subject]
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
        (two_means(points, pair)[0] for pair in seeds),
        key=lambda side: np.square(side @ centred).sum() / (side.sum() * (~side).sum() + 1),
    )


def first_position(
    counts: SortedCounts, labels: NDArray, shape: tuple[int, int], priors: TwoLevelPriors
) -> Position:
    """Every state at each gene's mean. ``shape`` is the numbers of slots and of subjects."""
    (n_slots, n_subjects), n_genes = shape, counts.n_genes
    gene = np.repeat(np.arange(n_genes), np.diff(counts.distinct_start))
    totals = np.bincount(gene, counts.distinct[:, 0] * counts.distinct[:, 1], n_genes)
    mean = np.log((totals + 0.5) / np.exp(counts.log_size).sum())
    level = dropout_centre(priors)
    return Position(
        states=labels.astype(np.int64),
        subgroups=np.arange(n_subjects),
        genes=GeneParameters(
            state_effects=np.repeat(mean[:, None], n_slots, axis=1),
            subgroup_effects=np.zeros((n_genes, n_subjects)),
            variance=np.full(n_genes, 0.2),
            dropout=np.tile(np.minimum(level, [np.inf, -0.01]), (n_genes, 1)),
            is_marker=np.ones(n_genes, bool),
        ),
        state_prior=EffectPrior(mean.mean(), mean.var() + 1),
        subgroup_prior=EffectPrior(0.0, 1.0),
        weights=StateWeights(
            shared=np.full(n_slots, 1 / n_slots),
            stick_order=np.arange(n_slots),
            alpha=1.0,
            concentration=priors.composition_concentration or 10.0,
        ),
        dropout_level=level,
        marker_share=priors.marker_share or 0.5,
    )
