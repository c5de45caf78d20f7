"""Draws of the subgroups, from the two views of the subjects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit

from scsc._cohort.subjects.axes import Axes
from scsc._cohort.subjects.mixture.evidence import Mixture
from scsc._cohort.subjects.mixture.gaps import join_components, measure_gaps
from scsc._cohort.subjects.mixture.sampler import sample_partitions
from scsc._cohort.subjects.result import SubjectSettings
from scsc._cohort.subjects.views import OVERLAP_LOG_ODDS, counting_mixture, free_view, round_mixture
from scsc._mcmc.chains import Runner
from scsc._posterior.partitions import (
    binder_draw,
    by_falling_size,
    estimate_partition,
    evenly_spaced,
    without_gaps,
)

MIN_SUBJECTS = 4  # Two subgroups of two.
_MAX_COUNTING_SIGNAL = 0.65  # Beyond this, the shape of the cloud tells groups from a gradient.
_MIN_CROSSED = 3  # Subjects in each combination of the two views' subgroups.
_PARTING_GAP = 2.0  # Two normal groups any closer have a single peak.
_CLEAR_SHARE = 0.7  # Of a full gap: above what halving an even gradient gives.
_OVERLAP_THINNING = 3  # Components that overlap widely mix slowly.
_DRAWS_IN_POINT = 40


class Grouping(NamedTuple):
    """The subgroups of the subjects that shape them."""

    draws: NDArray  # (chains x draws) x subjects
    point: NDArray
    parted_by: list[str]
    by_counting: bool  # whether the subjects of a subgroup were taken to differ by counting alone


class _Drawn(NamedTuple):
    labels: NDArray  # draws x subjects
    gaps: NDArray  # per draw; zero for one subgroup


@dataclass(frozen=True)
class Grouper:
    """Finds the subgroups among the subjects that ``axes`` and ``design`` describe."""

    axes: dict[str, Axes]
    coarse: Axes | None
    """The composition by type, if that of ``axes`` is by subtype."""
    design: NDArray
    differ: Callable[[], bool]
    """Tests whether the subjects have expression of their own."""
    counted: bool
    """Whether they have enough cells per type for counting noise to be about normal."""
    settings: SubjectSettings
    runner: Runner
    rng: np.random.Generator

    @property
    def varying(self) -> list[str]:
        """The views in which the subjects differ by more than noise."""
        clear = {"expression": self.axes["expression"].n_clear > 0, "composition": True}
        return [name for name, axes in self.axes.items() if axes.varies and clear[name]]

    @property
    def can_search(self) -> bool:
        (n, n_fixed), settings = self.design.shape, self.settings
        several = settings.max_subgroups > 1 and settings.n_subgroups != 1
        return several and n >= MIN_SUBJECTS and n - n_fixed > 1

    def run(self) -> Grouping:
        if self.settings.n_subgroups is not None:
            return self._given_number(self.settings.n_subgroups)
        expression, types = self._draw_view("expression"), self.coarse or self.axes["composition"]
        by_counting = np.mean(expression.gaps > 0) < 0.5 and self._only_counting_noise(types)
        if by_counting:
            mixture = counting_mixture(types, self.design, self.settings)
            draws = self._sample(mixture, _OVERLAP_THINNING)[0]
        else:
            draws = self._combine(expression, self._draw_view("composition"))
        counts = draws.max(axis=1) + 1
        count = 1 if np.mean(counts == 1) >= 0.5 else np.bincount(counts)[2:].argmax() + 2
        point = _point(draws[counts == count])
        parted_by = ["composition"] if by_counting else self.varying
        return Grouping(
            draws, point, self._parting(parted_by, point), bool(by_counting and count > 1)
        )

    def _only_counting_noise(self, types: Axes) -> bool:
        """Whether nothing suggests that the subjects of a subgroup differ from one another."""
        faint = types.varies and types.signal < _MAX_COUNTING_SIGNAL
        return self.can_search and faint and self.counted and not self.differ()

    def _sample(self, mixture: Mixture, thinning: int = 1) -> tuple[NDArray, float]:
        return sample_partitions(mixture, self.settings.n_draws, thinning, self.runner, self.rng)

    def _draw_view(self, name: str, *, doubt_overlap: bool = True) -> _Drawn:
        if not self.can_search or name not in self.varying:
            shape = self.runner.n_chains * self.settings.n_draws, len(self.design)
            return _Drawn(np.zeros(shape, np.int64), np.zeros(shape[0]))
        mixture, ruler = free_view(name, self.axes[name], self.design, self.settings)
        labels, log_odds = self._sample(mixture)
        if not doubt_overlap:
            ruler = ruler._replace(least_gap=min(_PARTING_GAP, ruler.least_gap))
            return _Drawn(labels, join_components(mixture, labels, ruler))
        gaps = join_components(mixture, labels, ruler)
        # Groups that overlap have lower prior odds than the sampler gave them.
        chance = np.exp(log_expit(log_odds + OVERLAP_LOG_ODDS[name]) - log_expit(log_odds))
        overlapping = (gaps > 0) & (gaps < ruler.full_gap)
        kept = ~overlapping | (self.rng.random(len(gaps)) < chance)
        if name == "composition" and self.coarse is not None:
            kept[overlapping] &= self._differ_in_types(self.coarse, labels[overlapping])
        return _Drawn(labels * kept[:, None], gaps * kept)

    def _differ_in_types(self, coarse: Axes, draws: NDArray) -> NDArray:
        """Per draw. Subtypes can be mere slices of a gradient of expression between subjects."""
        if not coarse.varies:
            return np.zeros(len(draws), bool)
        mixture, ruler = free_view("composition", coarse, self.design, self.settings)
        gaps = np.array([measure_gaps(mixture, labels, ruler).max() for labels in draws])
        return gaps >= _PARTING_GAP

    def _combine(self, first: _Drawn, second: _Drawn) -> NDArray:
        """Per draw, the view with the wider gap; or both, where they cross with full gaps."""
        draws = np.where((first.gaps >= second.gaps)[:, None], first.labels, second.labels)
        both = np.minimum(first.gaps, second.gaps) >= self.settings.priors.subgroup_gap
        for draw in np.flatnonzero(both):
            crossed = without_gaps(first.labels[draw] * draws.shape[1] + second.labels[draw])
            sizes = np.bincount(crossed)
            if sizes.min() >= _MIN_CROSSED and len(sizes) <= self.settings.max_subgroups:
                draws[draw] = crossed
        return draws

    def _given_number(self, count: int) -> Grouping:
        """Expression's subgroups if they are that many, as they may lie on a minor axis."""
        n, names = len(self.design), self.varying
        draws, gaps = self._draw_view("expression", doubt_overlap=False)
        clear = gaps >= _CLEAR_SHARE * self.settings.priors.subgroup_gap
        fits = clear & (draws.max(axis=1) + 1 == count)
        if fits.mean() >= 0.5 and "composition" in names:
            fits &= gaps >= np.median(self._draw_view("composition").gaps)
        if fits.mean() >= 0.5:
            draws[~fits] = draws[self.rng.choice(np.flatnonzero(fits), np.count_nonzero(~fits))]
        elif count > 1:
            if "composition" in names and len(names) > 1 and not self.differ():
                names = ["composition"]
            names = names or [name for name, axes in self.axes.items() if axes.scores.any()]
            if names and count < n:
                views = [self.axes[name] for name in names]
                draws = self._sample(round_mixture(views, self.design, count), _OVERLAP_THINNING)[0]
            else:
                draws = self.rng.permuted(np.tile(np.arange(n) % count, (len(draws), 1)), axis=1)
        point = _point(draws)
        return Grouping(draws, point, self._parting(names, point), False)

    def _parting(self, names: list[str], point: NDArray) -> list[str]:
        """The views in which some two subgroups lie apart; at least the one where they do most."""
        if not point.any():
            return []
        if len(names) < 2 or not self.can_search or not set(names) <= set(self.varying):
            return names
        views = (free_view(name, self.axes[name], self.design, self.settings) for name in names)
        gaps = [measure_gaps(mixture, point, ruler).max() for mixture, ruler in views]
        least = min(_PARTING_GAP, max(gaps))
        return [name for name, gap in zip(names, gaps, strict=True) if gap >= least]


def _point(draws: NDArray) -> NDArray:
    """The point estimate of draws that all have the same number of subgroups, with that number."""
    draws = np.array(
        [by_falling_size(draws[row]) for row in evenly_spaced(len(draws), _DRAWS_IN_POINT)]
    )
    if (draws == draws[0]).all():
        return draws[0]
    point = estimate_partition(draws)
    return point if point.max() == draws.max() else draws[binder_draw(draws)]
