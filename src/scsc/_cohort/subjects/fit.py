"""Map and group the subjects, from their count sums per cell type."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects import cautions
from scsc._cohort.subjects.batches import batch_blocks, block_design, pool_batches, residuals
from scsc._cohort.subjects.grouping import MIN_SUBJECTS, Grouping, group_subjects
from scsc._cohort.subjects.outliers import flag_outliers
from scsc._cohort.subjects.placing import follow_draws, subgroup_chances
from scsc._cohort.subjects.result import SubjectFit, SubjectSettings
from scsc._cohort.subjects.survey import Survey, draw_sample, find_tiny, survey_subjects
from scsc._cohort.subjects.views import COMPOSITION_AXES
from scsc._mcmc.chains import Runner
from scsc._mcmc.threads import serial_libraries
from scsc._posterior.partitions import by_falling_size, match_share
from scsc._sums import Sums, means_by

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
    with serial_libraries():
        return _fit(types, fine_cells, settings, runner, rng)


def _fit(
    types: Sums,
    fine_cells: NDArray,
    settings: SubjectSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> SubjectFit:
    n_cells = fine_cells.sum(axis=1)
    tiny = find_tiny(n_cells, np.median(n_cells))
    sums, blocks = pool_batches(types), batch_blocks(types)
    survey = survey_subjects(sums, fine_cells, blocks, draw_sample(tiny, rng))
    outlier = flag_outliers(survey.outlier_score, len(survey.sample)) & ~tiny

    members = survey.sample[~outlier[survey.sample]]
    if len(members) < (settings.n_subgroups or 0):
        members = np.arange(len(n_cells))
    design = block_design([codes[members] for codes in blocks])
    views = {name: axes.among(members, design) for name, axes in survey.axes.items()}
    grouping = group_subjects(
        views,
        design,
        survey.alike and np.median(n_cells) >= fine_cells.shape[1],
        settings,
        runner,
        rng,
    )

    axes = np.hstack([view.scores for view in survey.axes.values()])
    deciding = _deciding_axes(survey, grouping)
    draws, point = _place_others(survey, grouping, members, axes[:, deciding], settings, rng)
    if settings.n_subgroups is None and settings.max_subgroups > 1 and len(members) >= MIN_SUBJECTS:
        few = (MIN_SUBJECTS / len(members)) ** 2 * any(view.varies for view in views.values())
        _add_unseen(draws, np.median(n_cells), few, settings.priors.subgroup_concentration, rng)

    messages = cautions.tiny_subjects(tiny) + cautions.depth_tracking(sums, survey.design, point)
    messages += [cautions.BY_COUNTING] * grouping.by_counting
    if settings.max_subgroups > 1 and settings.n_subgroups != 1:
        by_rule = [] if settings.n_subgroups else cautions.few_subjects(len(members), MIN_SUBJECTS)
        by_rule = by_rule or cautions.lone_batches(survey.design)
        if not by_rule and not point.any() and _batches_dominate(sums, fine_cells, survey):
            by_rule = [cautions.BATCHES_DOMINATE]
        messages += by_rule
    return SubjectFit(
        draws=draws.reshape(runner.n_chains, -1, len(point)).astype(
            np.min_scalar_type(draws.max())
        ),
        point=point,
        confidence=match_share(draws, point) * ~outlier,
        axes=axes.astype(np.float32),
        axis_names=tuple(
            f"{name}_{index + 1}"
            for name, view in survey.axes.items()
            for index in range(len(view.signal))
        ),
        map=survey.map,
        separation=np.square(means_by(point, axes)[point] - axes.mean(axis=0)).mean(axis=0)
        / axes.var(axis=0),
        parted_by=" and ".join(grouping.parted_by) or "nothing",
        deciding_axes=deciding,
        outlier_score=survey.outlier_score,
        outlier=outlier,
        tiny=tiny,
        traces={},
        cautions=tuple(messages),
    )


def _deciding_axes(survey: Survey, grouping: Grouping) -> NDArray:
    """The leading axes of the views that part the subgroups."""
    expression, composition = survey.axes["expression"], survey.axes["composition"]
    n_first = len(expression.signal)
    columns = {
        "expression": range(max(expression.n_clear, 1)),
        "composition": range(n_first, n_first + min(len(composition.signal), COMPOSITION_AXES)),
    }
    return np.array([column for name in grouping.parted_by for column in columns[name]], int)


def _place_others(
    survey: Survey,
    grouping: Grouping,
    members: NDArray,
    scores: NDArray,
    settings: SubjectSettings,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """The draws and the point estimate of all subjects."""
    others = np.setdiff1d(np.arange(len(scores)), members)
    precision = [survey.axes[name].precision[others] for name in grouping.parted_by]
    variance = 1 / np.max([*precision, np.full(len(others), 1e-6)], axis=0)
    chances = subgroup_chances(
        scores[members], grouping.point, scores[others], variance, settings.priors.subject_tail_dof
    )
    order = np.argsort(np.r_[members, others])
    draws = np.hstack([grouping.draws, follow_draws(grouping.draws, grouping.point, chances, rng)])
    return draws[:, order], by_falling_size(np.r_[grouping.point, chances.argmax(axis=1)][order])


def _add_unseen(
    draws: NDArray, n_cells: float, few_subjects: float, prior_odds: float, rng: np.random.Generator
) -> None:
    """Give subgroups that are too faint for these data their share of the draws, in place.

    The data say nothing about those, so they keep their prior odds and their labels are random.
    """
    odds = prior_odds * (1 - (1 - few_subjects) * n_cells / (n_cells + _HALF_SEEN_CELLS))
    unseen = ~draws.any(axis=1) & (rng.random(len(draws)) < odds / (1 + odds))
    halves = np.tile(np.arange(draws.shape[1]) % 2, (np.count_nonzero(unseen), 1))
    draws[unseen] = rng.permuted(halves, axis=1)


def _batches_dominate(sums: Sums, fine_cells: NDArray, survey: Survey) -> bool:
    """Whether the batches would have made the leading axis of a view."""
    if survey.design.shape[1] == 1:
        return False
    plain = survey_subjects(sums, fine_cells, [np.zeros(len(fine_cells), np.intp)], survey.sample)
    leading = [axes.scores[:, 0] for axes in plain.axes.values() if axes.varies]
    return any(
        residuals(axis, survey.design).var() < (1 - _BATCH_SHARE) * axis.var() for axis in leading
    )
