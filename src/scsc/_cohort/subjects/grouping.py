"""Draws of the subgroups, from the two views of the subjects."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.axes import Axes
from scsc._cohort.subjects.mixture.gaps import join_components, measure_gaps
from scsc._cohort.subjects.mixture.sampler import sample_partitions
from scsc._cohort.subjects.result import SubjectSettings
from scsc._cohort.subjects.views import View, counting_mixture, free_view, round_mixture
from scsc._mcmc.chains import Runner
from scsc._posterior.partitions import (
    binder_draw,
    by_falling_size,
    estimate_partition,
    evenly_spaced,
    without_gaps,
)

MIN_SUBJECTS = 4  # Two subgroups of two.
_OVERWHELMING = 10.0  # The log odds from which expression may part groups by less than a full gap.
_MAX_COUNTING_SIGNAL = 0.65  # Beyond this, the shape of the cloud tells groups from a gradient.
_MIN_CROSSED = 3  # Subjects in each combination of the two views' subgroups.
_PARTING_GAP = 2.0  # Two normal groups any closer have a single peak.
_DRAWS_IN_POINT = 60


class Grouping(NamedTuple):
    """The subgroups of the subjects that shape them."""

    draws: NDArray  # (chains x draws) x subjects
    point: NDArray
    parted_by: list[str]
    by_counting: bool  # whether subjects of a subgroup were assumed to differ by counting alone


def group_subjects(
    axes: dict[str, Axes],
    design: NDArray,
    alike: bool,
    settings: SubjectSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> Grouping:
    """``alike`` says that the subjects show no expression of their own."""
    n, wanted = len(design), settings.n_subgroups
    varying = {
        name: view
        for name, view in axes.items()
        if view.varies and (view.n_clear or name != "expression")
    }
    free = (
        n >= MIN_SUBJECTS
        and n - design.shape[1] >= 2
        and settings.max_subgroups > 1
        and wanted != 1
    )
    views = {
        name: free_view(name, view, design, settings) for name, view in varying.items() if free
    }
    draws, gaps = np.zeros((runner.n_chains * settings.n_draws, n), np.int64), np.zeros(1)
    by_counting, by_expression = False, np.zeros(1, bool)
    for name, view in views.items():
        if name == "composition" and alike and axes[name].signal[0] < _MAX_COUNTING_SIGNAL:
            mixture = counting_mixture(axes[name], design, settings)
            new = sample_partitions(mixture, settings.n_draws, runner, rng)[0]
            by_counting = not draws.any(axis=1).mean() > 0.5
            draws = np.where(gaps[:, None] > 0, draws, new)
        else:
            new, new_gaps = _draw_view(name, view, settings.n_draws, runner, rng)
            draws = _combine(draws, gaps, new, new_gaps, settings)
            gaps = np.maximum(gaps, new_gaps)
            by_expression = by_expression | ((new_gaps > 0) & (name == "expression"))

    counts = draws.max(axis=1) + 1
    if wanted is None:
        wanted = 1 if np.mean(counts == 1) >= 0.5 else int(np.bincount(counts)[2:].argmax()) + 2
    elif wanted == 1 or np.mean((counts == wanted) & by_expression) >= 0.5:
        draws = _only(draws, counts == wanted, rng)
    else:
        chosen = {name: view for name, view in varying.items() if name != "expression" or not alike}
        chosen = chosen or {name: view for name, view in axes.items() if view.scores.any()}
        draws, by_counting = _cut(list(chosen.values()), design, settings, runner, rng), False
        views = {name: view for name, view in views.items() if name in chosen} or dict.fromkeys(
            chosen
        )
    point = _point(draws[draws.max(axis=1) + 1 == wanted])
    return Grouping(draws, point, _parting_views(views, point), by_counting and wanted > 1)


def _draw_view(
    name: str, view: View, n_draws: int, runner: Runner, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Draws of one view's subgroups, and the gap in each."""
    draws, log_odds = sample_partitions(view.mixture, n_draws, runner, rng)
    ruler = view.ruler
    if name == "expression" and log_odds < _OVERWHELMING:
        ruler = ruler._replace(least_gap=ruler.full_gap)
    return draws, join_components(view.mixture, draws, ruler)


def _combine(
    first: NDArray,
    first_gaps: NDArray,
    second: NDArray,
    second_gaps: NDArray,
    settings: SubjectSettings,
) -> NDArray:
    """Per draw, the view with the wider gap; or both, where they cross with full gaps."""
    draws = np.where((first_gaps >= second_gaps)[:, None], first, second)
    for index in np.flatnonzero(
        np.minimum(first_gaps, second_gaps) >= settings.priors.subgroup_gap
    ):
        crossed = without_gaps(first[index] * (second[index].max() + 1) + second[index])
        if np.bincount(crossed).min() >= _MIN_CROSSED and crossed.max() < settings.max_subgroups:
            draws[index] = crossed
    return draws


def _only(draws: NDArray, kept: NDArray, rng: np.random.Generator) -> NDArray:
    """Replace the other draws by kept ones."""
    return draws[np.where(kept, np.arange(len(kept)), rng.choice(np.flatnonzero(kept), len(kept)))]


def _cut(
    views: list[Axes],
    design: NDArray,
    settings: SubjectSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> NDArray:
    """Draws of as many subgroups as the user wants, where the data show another number."""
    n, count = len(design), settings.n_subgroups or 1
    if not views or count >= n:
        dealt = np.tile(np.arange(n) % count, (runner.n_chains * settings.n_draws, 1))
        return rng.permuted(dealt, axis=1)
    return sample_partitions(round_mixture(views, design, count), settings.n_draws, runner, rng)[0]


def _point(draws: NDArray) -> NDArray:
    """The point estimate of draws that all have the same number of subgroups, with that number."""
    draws = draws[evenly_spaced(len(draws), _DRAWS_IN_POINT)]
    if (draws == draws[0]).all():
        return by_falling_size(draws[0])
    point = estimate_partition(draws)
    return point if point.max() == draws.max() else by_falling_size(draws[binder_draw(draws)])


def _parting_views(views: dict, point: NDArray) -> list[str]:
    """The views in which some two subgroups lie apart; at least the one in which they do most."""
    if not point.any():
        return []
    gaps = {
        name: _PARTING_GAP if view is None else measure_gaps(view.mixture, point, view.ruler).max()
        for name, view in views.items()
    }
    return [name for name, gap in gaps.items() if gap >= min(_PARTING_GAP, max(gaps.values()))]
