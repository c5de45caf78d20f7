"""First labels from the embedding, and a first position from the labels."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.nested_weights import StateWeights
from scsc._posterior.kmeans import LLOYD_STEPS, halve, nearest, rounds
from scsc._posterior.two_means import cut_from_far_seeds
from scsc._priors import TwoLevelPriors
from scsc._sums import means_by
from scsc._wu_luo.counts import SortedCounts
from scsc._wu_luo.moves.noise_laplace import dropout_centre
from scsc._wu_luo.position import EffectPrior, GeneParameters, Position

_CUTS_TRIED = 3


def cluster_coarse_to_fine(
    points: NDArray, subject: NDArray, n_clusters: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """k-means labels, and the points less a shift per subject.

    Shifts are fitted while clusters are few, so that later clusters need not follow the subjects.
    """
    labels = np.zeros(len(points), np.int64)
    aligned = points - means_by(subject, points - points.mean(axis=0), prior_cells=1)[subject]
    for _ in rounds(1, n_clusters):
        labels = halve(aligned, labels, n_clusters, rng, best_cut)
        for _ in range(LLOYD_STEPS):
            centres = means_by(labels, aligned)
            aligned = points - means_by(subject, points - centres[labels], prior_cells=1)[subject]
            labels = nearest(aligned, centres)
    return labels, aligned


def best_cut(centred: NDArray, rng: np.random.Generator) -> NDArray:
    """Of a few cuts, the one that explains most of the variance."""
    return max(
        (cut_from_far_seeds(centred, rng) for _ in range(_CUTS_TRIED)),
        key=lambda side: np.square(side @ centred).sum() / (side.sum() * (~side).sum()),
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
