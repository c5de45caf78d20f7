"""Draws of the subgroups, from the two views of the subjects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from scsc._cohort.subjects.axes import Axes, variance_between
from scsc._cohort.subjects.mixture.evidence import Mixture
from scsc._cohort.subjects.mixture.gaps import join_components, measure_gaps
from scsc._cohort.subjects.mixture.sampler import sample_partitions
from scsc._cohort.subjects.mixture.search import Mode, find_modes
from scsc._cohort.subjects.result import SubjectSettings
from scsc._cohort.subjects.splits import Splitter
from scsc._cohort.subjects.views import View, counting_mixture, free_view, n_deciding, sparing
from scsc._mcmc.chains import Runner
from scsc._posterior.partitions import (
    binder_draw,
    by_falling_size,
    membership,
    relabel,
    without_gaps,
)
from scsc._posterior.subsets import evenly_spaced

MIN_SUBJECTS = 4  # Two subgroups of two.
_MAX_COUNTING_SIGNAL = 0.65  # Beyond this, the shape of the cloud tells groups from a gradient.
_MIN_CROSSED = 3  # Subjects in each combination of the two views' subgroups.
_PARTING_GAP = 2.0  # Two normal groups any closer have a single peak.
_NEARLY = 0.8  # Of a full gap. Draws around modes with less do not reach it.
_FAR_MORE = 2.0  # Times the variance that clear subgroups explain.
_WORTH_SAMPLING = 0.25  # The members of a less likely split are taken as fixed.
_OVERLAP_THINNING = 2  # Components that overlap widely mix slowly.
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
            draws = self._sample(mixture, find_modes(mixture, self.rng), _OVERLAP_THINNING)
        else:
            draw = self._draw_clear if self._all_clear(expression) else self._draw_view
            draws = self._combine(expression, draw("composition"))
        counts = draws.max(axis=1) + 1
        count = 1 if np.mean(counts == 1) >= 0.5 else np.bincount(counts)[2:].argmax() + 2
        point = _point(draws[counts == count])
        parted_by = ["composition"] if by_counting else self.varying
        return Grouping(
            draws, point, self._parting(parted_by, point), bool(by_counting and count > 1)
        )

    def _all_clear(self, drawn: _Drawn) -> bool:
        """Whether nearly all draws have a full gap, which no overlapping groups could beat."""
        return bool(np.quantile(drawn.gaps, 0.05) >= self.settings.priors.subgroup_gap)

    def _only_counting_noise(self, types: Axes) -> bool:
        """Whether nothing suggests that the subjects of a subgroup differ from one another."""
        faint = types.varies and types.signal < _MAX_COUNTING_SIGNAL
        return self.can_search and faint and self.counted and not self.differ()

    def _sample(self, mixture: Mixture, modes: list[Mode], thinning: int = 1) -> NDArray:
        n_draws = self.settings.n_draws
        return sample_partitions(mixture, modes, n_draws, thinning, self.runner, self.rng)

    def _view(self, name: str, axes: Axes) -> View:
        return free_view(name, axes, self.design, self.settings, n_deciding(name, axes))

    def _splitter(self, name: str) -> Splitter:
        return Splitter(name, self.axes[name], self.design, self.settings, self.rng)

    def _draw_view(self, name: str) -> _Drawn:
        """Clear subgroups, and a split in the draws without any.

        A likely split also beats clear subgroups that explain far less, as a few odd samples do.
        """
        labels, gaps = drawn = self._draw_clear(name)
        if not self.can_search or name not in self.varying:
            return drawn
        scores = self.axes[name].scores
        to_beat = _FAR_MORE * variance_between(scores, labels[gaps.argmax()]).sum()
        if gaps.all() and to_beat > scores.var(axis=0).sum():
            return drawn
        splitter = self._splitter(name)
        split = splitter.best()
        chance = splitter.chance(split)
        beats = chance > 0.5 and variance_between(scores, split.labels).sum() > to_beat
        chosen = (self.rng.random(len(gaps)) < chance) & (beats | (gaps == 0))
        if chosen.any() and (name == "expression" or self._differ_in_types(split.labels)):
            labels[chosen], gaps[chosen] = split.labels, split.gap
            if chance > _WORTH_SAMPLING:
                labels[chosen] = self._sample(*splitter.around(split), _OVERLAP_THINNING)[chosen]
        return drawn

    def _draw_clear(self, name: str) -> _Drawn:
        """Subgroups a full gap apart, along any line."""
        if self.can_search and name in self.varying:
            mixture, ruler = self._view(name, self.axes[name])
            mixture = sparing(mixture)
            modes = find_modes(mixture, self.rng)
            nearly = ruler._replace(full_gap=_NEARLY * ruler.full_gap)
            if join_components(mixture, np.array([m.state.labels for m in modes]), nearly).any():
                labels = self._sample(mixture, modes)
                gaps = join_components(mixture, labels, ruler)
                if name == "expression" or not self._are_slices(labels[gaps.argmax()]):
                    return _Drawn(labels, gaps)
        shape = self.runner.n_chains * self.settings.n_draws, len(self.design)
        return _Drawn(np.zeros(shape, np.int64), np.zeros(shape[0]))

    def _differ_in_types(self, labels: NDArray) -> bool:
        """Subtypes can be mere slices of a gradient of expression between subjects."""
        if self.coarse is None or not self.coarse.varies:
            return self.coarse is None
        mixture, ruler = self._view("composition", self.coarse)
        return bool(measure_gaps(mixture, labels, ruler).max() >= _PARTING_GAP)

    def _are_slices(self, labels: NDArray) -> bool:
        """Whether groups of subtypes alone are what the subjects' expression has made of them."""
        if "expression" not in self.varying or self._differ_in_types(labels):
            return False
        mixture, ruler = self._view("expression", self.axes["expression"])
        return bool(measure_gaps(mixture, labels, ruler).max() >= _PARTING_GAP)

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
        """Clear subgroups of expression may lie on a minor axis, which no split would find."""
        n, names = len(self.design), self.varying
        clear = self._draw_clear("expression")
        draws = clear.labels
        if clear.gaps.any():
            draws = self._combine(clear, self._draw_clear("composition"))
        fits = draws.max(axis=1) + 1 == count
        if fits.mean() >= 0.5:
            draws[~fits] = draws[self.rng.choice(np.flatnonzero(fits), np.count_nonzero(~fits))]
        else:
            if "composition" in names and len(names) > 1 and not self.differ():
                names = ["composition"]
            names = names or [name for name, axes in self.axes.items() if axes.scores.any()]
            if names and count < n:
                draws = self._best_split(names, count)
            else:
                draws = self.rng.permuted(np.tile(np.arange(n) % count, (len(draws), 1)), axis=1)
        point = _point(draws)
        return Grouping(draws, point, self._parting(names, point), False)

    def _best_split(self, names: list[str], count: int) -> NDArray:
        """Draws of exactly so many groups, from each view as often as its evidence says."""
        splitters = [self._splitter(name) for name in names]
        found = [splitter.into(count) for splitter in splitters]
        chances = softmax([split.log_odds for split in found])
        view = self.rng.choice(len(names), self.runner.n_chains * self.settings.n_draws, p=chances)
        draws = np.empty((len(view), len(self.design)), np.int64)
        for index in np.unique(view):
            drawn = self._sample(splitters[index].round, found[index].modes, _OVERLAP_THINNING)
            draws[view == index] = drawn[view == index]
        return draws

    def _parting(self, names: list[str], point: NDArray) -> list[str]:
        """The views in which some two subgroups lie apart; at least the one where they do most."""
        if not point.any():
            return []
        if len(names) < 2 or not self.can_search or not set(names) <= set(self.varying):
            return names
        if self._are_slices(point):
            return ["expression"]
        views = (self._view(name, self.axes[name]) for name in names)
        gaps = [measure_gaps(mixture, point, ruler).max() for mixture, ruler in views]
        least = min(_PARTING_GAP, max(gaps))
        return [name for name, gap in zip(names, gaps, strict=True) if gap >= least]


def _point(draws: NDArray) -> NDArray:
    """The point estimate of draws that all have the same number of subgroups, with that number."""
    draws = draws[evenly_spaced(len(draws), _DRAWS_IN_POINT)]
    best = draws[::4][binder_draw(draws[::4])]
    point = membership(relabel(draws, best), best.max() + 1).argmax(axis=1)
    return by_falling_size(point if np.array_equal(np.unique(point), np.unique(best)) else best)
