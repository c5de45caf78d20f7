"""Map and group the subjects, from their count sums per cell type."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects import cautions
from scsc._cohort.subjects.axes import variance_between
from scsc._cohort.subjects.batches import batch_blocks, block_design, pool_batches, residuals
from scsc._cohort.subjects.classifier import (
    draw_subgroups,
    fit_classifier,
    follow_members,
    subgroup_chances,
)
from scsc._cohort.subjects.expression import subjects_differ
from scsc._cohort.subjects.grouping import MIN_SUBJECTS, Grouper, Grouping
from scsc._cohort.subjects.outliers import flag_outliers
from scsc._cohort.subjects.result import (
    VIEWS,
    Classifier,
    SubjectFit,
    SubjectModel,
    SubjectSettings,
)
from scsc._cohort.subjects.survey import Survey, survey_subjects
from scsc._cohort.subjects.views import n_deciding
from scsc._mcmc.chains import Runner
from scsc._posterior.partitions import by_falling_size, match_share
from scsc._sums import Sums

_MOST_SUBJECTS = 400  # Axes and subgroups are learnt on a sample, so that time grows linearly.
_HALF_SEEN_CELLS = 30  # With this many cells a subject, half of all subgroups are too faint to see.
_BATCH_SHARE = 0.8  # Of the leading axis: as much as a gap of four deviations explains.


def fit_subjects(
    types: Sums,
    fine_cells: NDArray,
    settings: SubjectSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> SubjectFit:
    """``types`` holds all genes; ``fine_cells`` is subjects x subtypes, in numbers of cells."""
    n_cells = fine_cells.sum(axis=1)
    usual_cells = cautions.usual_size(n_cells)
    tiny = cautions.find_tiny(n_cells, usual_cells)
    sample = np.sort(rng.permutation(np.flatnonzero(~tiny))[:_MOST_SUBJECTS])
    sums, blocks = pool_batches(types), batch_blocks(types)
    survey = survey_subjects(sums, fine_cells, blocks, sample)
    outlier = flag_outliers(survey.outlier_score, len(sample)) & ~tiny

    members = sample[~outlier[sample]]
    if len(members) < (settings.n_subgroups or 1):
        members = np.arange(len(n_cells))
    design = block_design([codes[members] for codes in blocks])
    views = {name: axes.among(members, design) for name, axes in survey.axes.items()}
    coarse = survey.coarse and survey.coarse.among(members, design)
    counted = usual_cells >= types.n_labels
    differ = partial(subjects_differ, sums, survey.features)
    grouper = Grouper(views, coarse, design, differ, counted, settings, runner, rng)
    grouping = grouper.run()
    draws, point, classifier = _place_others(survey, grouping, members, settings, rng)
    if settings.n_subgroups is None and grouper.can_search:
        _add_unseen(draws, _unseen_odds(grouper, usual_cells), rng)
    draws = draws.astype(np.min_scalar_type(draws.max()))

    messages = cautions.tiny_subjects(tiny) + cautions.depth_tracking(sums, survey.design, point)
    messages += [cautions.BY_COUNTING] * grouping.by_counting
    if settings.max_subgroups > 1 and settings.n_subgroups != 1:
        by_rule = [] if settings.n_subgroups else cautions.few_subjects(len(members), MIN_SUBJECTS)
        by_rule = by_rule or cautions.lone_batches(survey.design)
        if not by_rule and not point.any() and _batches_dominate(sums, fine_cells, survey, sample):
            by_rule = [cautions.BATCHES_DOMINATE]
        messages += by_rule

    axes = np.hstack([survey.maps[name].reported(survey.axes[name].scores) for name in VIEWS])
    names = (f"{name}_{index + 1}" for name in VIEWS for index in range(len(survey.columns(name))))
    return SubjectFit(
        draws=draws.reshape(runner.n_chains, -1, len(point)),
        point=point,
        confidence=match_share(draws, point) * ~outlier,
        axes=axes,
        axis_names=tuple(names),
        separation=variance_between(axes, point) / (axes.var(axis=0) + 1e-30),
        parted_by=" and ".join(grouping.parted_by) or "nothing",
        outlier_score=survey.outlier_score,
        outlier=outlier,
        tiny=tiny,
        model=SubjectModel(
            features=survey.features,
            proportions=survey.proportions,
            maps=survey.maps,
            crowds=survey.crowds,
            classifier=classifier,
            usual_cells=usual_cells,
        ),
        cautions=tuple(messages),
    )


def _place_others(
    survey: Survey,
    grouping: Grouping,
    members: NDArray,
    settings: SubjectSettings,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray, Classifier]:
    """The draws and the point estimate of all subjects, and the classifier in its codes."""
    deciding = [
        survey.columns(name)[: max(n_deciding(name, survey.axes[name]), 1)]
        for name in grouping.parted_by
    ]
    axes, tail_dof = np.concatenate([np.zeros(0, int), *deciding]), settings.priors.subject_tail_dof
    variances = np.hstack(
        [np.ones_like(v.scores) / v.precision[:, None] for v in survey.axes.values()]
    )

    scores = survey.scores
    others = np.setdiff1d(np.arange(len(scores)), members)
    classifier = fit_classifier(scores[members], grouping.point, axes, tail_dof)
    chances = subgroup_chances(classifier, scores[others], variances[others])
    subgroups = draw_subgroups(chances, len(grouping.draws), rng)
    placed = follow_members(grouping.draws, grouping.point, subgroups, rng)
    order = np.argsort(np.r_[members, others])
    point = by_falling_size(np.r_[grouping.point, chances.argmax(axis=1)][order])
    classifier = fit_classifier(scores[members], point[members], axes, tail_dof)
    return np.hstack([grouping.draws, placed])[:, order], point, classifier


def _unseen_odds(grouper: Grouper, n_cells: float) -> float:
    """The prior odds of two subgroups that these subjects and cells are too few to show.

    They are at most even, because the point estimate cannot show such subgroups either.
    """
    by_subjects = (MIN_SUBJECTS / len(grouper.design)) ** 2 if grouper.varying else 0
    seen = (1 - by_subjects) * n_cells / (n_cells + _HALF_SEEN_CELLS)
    return min((1 - seen) * 2 * grouper.settings.priors.subgroup_concentration, 1)


def _add_unseen(draws: NDArray, odds: float, rng: np.random.Generator) -> None:
    """Give subgroups that are too faint for these data their share of the draws, in place.

    The data say nothing about those, so they keep their prior ``odds`` against one subgroup, and
    their labels are random.
    """
    whole = rng.permutation(np.flatnonzero(~draws.any(axis=1)))
    unseen = whole[: int(len(whole) * odds / (1 + odds))]
    halves = np.tile(np.arange(draws.shape[1]) % 2, (len(unseen), 1))
    draws[unseen] = rng.permuted(halves, axis=1)


def _batches_dominate(sums: Sums, fine_cells: NDArray, survey: Survey, sample: NDArray) -> bool:
    """Whether the batches would have made the leading axis of a view."""
    if survey.design.shape[1] == 1:
        return False
    plain = survey_subjects(sums, fine_cells, [np.zeros(len(fine_cells), np.intp)], sample)
    leading = [axes.scores[:, 0] for axes in plain.axes.values() if axes.varies]
    # Per degree of freedom, as many batches explain much by chance.
    left = (1 - _BATCH_SHARE) * (len(survey.design) - survey.design.shape[1]) / len(survey.design)
    return any(residuals(axis, survey.design).var() < left * axis.var() for axis in leading)
