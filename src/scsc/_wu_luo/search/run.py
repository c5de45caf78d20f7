"""The order of the search: states on a sample of the cells, then subgroups on all of them.

Until the subgroups are found, each subject is a subgroup of its own, so that states do not form
along the subjects' differences.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._wu_luo.counts import SortedCounts
from scsc._wu_luo.embedding import embed
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.cell_labels import draw_labels, update_cell_labels
from scsc._wu_luo.moves.markers import update_markers
from scsc._wu_luo.position import Position
from scsc._wu_luo.result import OriginalSettings
from scsc._wu_luo.search.climb import climb_by_subgroup, climb_by_subject
from scsc._wu_luo.search.dropout import DROPOUT_STARTS, fit_dropout_level
from scsc._wu_luo.search.start import cluster_coarse_to_fine, first_position
from scsc._wu_luo.search.states import compact_states, halve_states, join_states
from scsc._wu_luo.search.subgroups import find_subgroups, subject_effects
from scsc._wu_luo.search.tuning import tune_noise
from scsc._wu_luo.search.variances import fit_variances
from scsc._wu_luo.sweep import Guides

_SAMPLE_CELLS, _SAMPLE_SHARE = 14_000, 0.03
_FIRST_SUBJECT_VARIANCE = 0.1
_MAX_ROUNDS = 10
_SUBGROUP_ROUNDS = 3


class ArrangedCohort(NamedTuple):
    """What all chains share. It is sent as it is to other processes."""

    counts: SortedCounts
    embedding: NDArray
    sample: SortedCounts
    """The cells among which states are sought. It is ``counts`` itself if they are few."""
    sampled: NDArray
    """Their positions."""


def arrange_cohort(counts: SortedCounts, rng: np.random.Generator) -> ArrangedCohort:
    n_sampled = max(_SAMPLE_CELLS, int(_SAMPLE_SHARE * counts.n_cells))
    sample, sampled = counts, np.arange(counts.n_cells)
    if counts.n_cells > 1.25 * n_sampled:
        sampled = np.sort(rng.permutation(counts.n_cells)[:n_sampled])
        sample = counts.subset(sampled)
    return ArrangedCohort(counts, embed(counts, sample, rng), sample, sampled)


def search(
    likelihood: CountLikelihood, cohort: ArrangedCohort, settings: OriginalSettings
) -> tuple[Position, Guides]:
    """A position near the posterior's bulk, and proposals that suit it."""
    priors, rng, n_subjects = settings.priors, likelihood.rng, cohort.counts.n_subjects
    if settings.known_states is None:
        position = _search_states(likelihood, cohort, settings)
    else:
        position = _fit_known_states(likelihood, settings, settings.known_states)

    from_one = isinstance(settings.init, str) and settings.init == "one"
    labels = rng.integers(1 if from_one else settings.max_subgroups, size=n_subjects)
    variance = position.genes.subgroup_effects.var() + 1e-4
    position.subgroup_prior = position.subgroup_prior._replace(variance=variance)
    for _ in range(_SUBGROUP_ROUNDS):
        find_subgroups(position, likelihood, settings, labels)
        climb_by_subgroup(position, likelihood, priors)
        fit_variances(position, likelihood, priors)
        update_cell_labels(position, likelihood, settings.known_states)
        labels = position.subgroups
    climb_by_subgroup(position, likelihood, priors)
    noise = tune_noise(position, likelihood, priors)
    return position, Guides(cohort.embedding, subject_effects(position), noise)


def _search_states(
    whole: CountLikelihood, cohort: ArrangedCohort, settings: OriginalSettings
) -> Position:
    """Halve all states and join back what the evidence rejects, until their number settles."""
    sample, priors, max_states = cohort.sample, settings.priors, settings.max_states
    likelihood = whole if sample is cohort.counts else CountLikelihood(sample, whole.chain)
    points, n_slots = cohort.embedding[cohort.sampled], 2 * max_states
    labels, aligned = cluster_coarse_to_fine(points, sample.subject, n_slots, whole.rng)
    if not isinstance(settings.init, str):
        labels, n_slots = settings.init[cohort.sampled], max(n_slots, settings.init.max() + 1)
    elif settings.init == "one":
        labels = np.zeros_like(labels)
    position = first_position(sample, labels, (n_slots, cohort.counts.n_subjects), priors)
    spread = _fit_from_scratch(position, likelihood, settings)

    def refit_and_join(n_steps: int) -> None:
        laplace = climb_by_subject(position, likelihood, priors, spread, n_steps)
        join_states(position, sample.subject, laplace, max_states)

    n_before = 0
    for round_ in range(_MAX_ROUNDS):
        if round_:
            halve_states(position, aligned, whole.rng)
            climb_by_subject(position, likelihood, priors, spread, 2)
        update_cell_labels(position, likelihood, keep_states=False)
        refit_and_join(2)
        climb_by_subject(position, likelihood, priors, spread)
        fit_variances(position, likelihood, priors)
        if settings.select_genes and position.sizes().max() < sample.n_cells:
            groups = likelihood.group(position.states, position.subgroups, position.genes)
            update_markers(position, likelihood, groups, priors)
        update_cell_labels(position, likelihood, keep_states=False)
        n_states = int(np.count_nonzero(position.sizes()))
        if n_states <= n_before:
            break
        n_before = n_states
    fit_dropout_level(position, likelihood, priors)
    fit_variances(position, likelihood, priors)
    refit_and_join(1)
    compact_states(position, max_states)
    climb_by_subject(position, likelihood, priors, spread)
    if likelihood is not whole:
        _label_all_cells(position, whole, sample.subject)
        climb_by_subject(position, whole, priors, spread)
    return position


def _fit_known_states(
    whole: CountLikelihood, settings: OriginalSettings, known: NDArray
) -> Position:
    labelled, likelihood = np.flatnonzero(known >= 0), whole
    if len(labelled) < len(known):
        likelihood = CountLikelihood(whole.counts.subset(labelled), whole.chain)
    shape = settings.max_states, whole.counts.n_subjects
    position = first_position(likelihood.counts, known[labelled], shape, settings.priors)
    spread = _fit_from_scratch(position, likelihood, settings)
    climb_by_subject(position, likelihood, settings.priors, spread)
    fit_variances(position, likelihood, settings.priors)
    if likelihood is not whole:
        _label_all_cells(position, whole, likelihood.counts.subject)
        position.states[labelled] = known[labelled]
    return position


def _fit_from_scratch(
    position: Position, likelihood: CountLikelihood, settings: OriginalSettings
) -> NDArray:
    """Returns each gene's variance between subjects."""
    spread, priors = np.full(likelihood.counts.n_genes, _FIRST_SUBJECT_VARIANCE), settings.priors
    climb_by_subject(position, likelihood, priors, spread, 4)
    fit_dropout_level(position, likelihood, priors, DROPOUT_STARTS)
    climb_by_subject(position, likelihood, priors, spread)
    fit_variances(position, likelihood, priors)
    return spread


def _label_all_cells(position: Position, whole: CountLikelihood, sample_subject: NDArray) -> None:
    """Extend the labels from the cells that the position was fitted to."""
    used, weights = np.flatnonzero(position.sizes()), position.weights
    shares = position.composition(sample_subject) + weights.concentration * weights.shared
    position.states = draw_labels(position, whole, used, np.log(shares[:, used]))
