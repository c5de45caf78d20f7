"""Cut the subjects where they vary most, and weigh the cut against a single cloud.

A search under any covariance finds many partitions with some evidence, in the tails of a gradient
or on minor axes. Round components propose one partition only, which then needs far less evidence.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import expit

from scsc._cohort.subjects.axes import Axes
from scsc._cohort.subjects.mixture.evidence import Mixture, Partition
from scsc._cohort.subjects.mixture.gaps import measure_gaps
from scsc._cohort.subjects.mixture.model import log_odds
from scsc._cohort.subjects.mixture.search import Mode, likeliest_labels, search_counts
from scsc._cohort.subjects.result import SubjectSettings
from scsc._cohort.subjects.views import free_view, round_mixture
from scsc._posterior.partitions import by_falling_size

# Expression has skewed gradients, of health and of handling, that are to stay whole. Patient groups
# that are known to differ in composition overlap.
_LEAST_GAP = {"expression": 0.7, "composition": 0.5}  # As a share of the full one.
_KEPT_GAP = 0.85  # A further group of composition may narrow the gap to this share,
_NEARLY_CLEAR = 0.9  # unless that was this share of the full one.
_EXPRESSION_LOG_ODDS = -5.0
_TEMPERATURE = 2.0  # Other cells of the same subjects move the log odds by several units.
_CURVATURE = 0.05  # An axis with less of the first one's variance may be a mere bend in that.
_HOPELESS = -0.25  # Log odds per subject of a halved normal cloud: more groups will not help.
_FEW = 40  # Among fewer subjects, chance moves those odds too far.
_LEADING_AXES = 3  # Among thousands of genes, later axes part even runs that hardly differ.


class Split(NamedTuple):
    """The best partition into some number of round components."""

    modes: list[Mode]
    labels: NDArray
    log_odds: float  # against one subgroup, under any covariance
    gap: float  # of the closest two groups


class Splitter:
    """Splits the subjects in the view of this ``name``."""

    def __init__(
        self,
        name: str,
        axes: Axes,
        design: NDArray,
        settings: SubjectSettings,
        rng: np.random.Generator,
    ) -> None:
        variances = axes.scores.var(axis=0)
        n_axes = int(np.count_nonzero(variances > _CURVATURE * variances[0]))
        n_axes = min(n_axes, axes.n_clear) if name == "expression" else n_axes
        self.name, self.rng = name, rng
        self.round = round_mixture(axes, design, settings)
        self.free, self.ruler = free_view(name, axes, design, settings, n_axes)
        self.leading = free_view(name, axes, design, settings, min(n_axes, _LEADING_AXES)).mixture

    def into(self, count: int) -> Split:
        return next(self._from(count))

    def best(self) -> Split:
        """Groups are added while the evidence rises and the narrowest gap holds."""
        splits = self._from(2)
        best = next(splits)
        if best.log_odds < _HOPELESS * max(len(best.labels), _FEW):
            return best
        lenient = self.name == "composition" and best.gap < _NEARLY_CLEAR * self.ruler.full_gap
        least_gap = best.gap * (_KEPT_GAP if lenient else 1)
        for split in splits:
            if split.log_odds <= best.log_odds or split.gap < least_gap:
                break
            best = split
        return best

    def around(self, split: Split) -> tuple[Mixture, list[Mode]]:
        """What to sample, given that the split's groups are subgroups.

        Those of composition may overlap so far that a free covariance would not hold them.
        """
        if self.name == "composition":
            return self.round, split.modes
        levels = np.full(split.labels.max() + 1, len(self.free.tightness) // 2)
        return self.free, [Mode(0, Partition(split.labels.copy(), levels))]

    def chance(self, split: Split) -> float:
        """That its groups are subgroups."""
        has_loner = np.bincount(split.labels).min() == 1
        if has_loner or split.gap < _LEAST_GAP[self.name] * self.ruler.full_gap:
            return 0
        odds = split.log_odds
        if self.name == "expression":
            odds = min(odds + _EXPRESSION_LOG_ODDS, log_odds(self.leading, split.labels))
        return float(expit(odds / _TEMPERATURE))

    def _from(self, first: int) -> Iterator[Split]:
        """Into ``first`` groups, one more, and so on, as far as the prior allows."""
        tree = linkage(self.round.scores, "ward")
        searched = islice(search_counts(self.round, self.rng), first - 1, None)
        for count, modes in enumerate(searched, first):
            found = [likeliest_labels(self.round, mode.state, self.rng) for mode in modes]
            # One misplaced subject costs a tight group its evidence, so ask for a second opinion.
            found.append(fcluster(tree, count, "maxclust").astype(np.int64) - 1)
            whole = [by_falling_size(labels) for labels in found if labels.max() + 1 == count]
            found = list(np.unique(whole, axis=0))
            odds = [log_odds(self.free, labels) for labels in found]
            best = np.argmax(np.add(odds, [log_odds(self.round, labels) for labels in found]))
            gaps = measure_gaps(self.free, found[best], self.ruler)
            yield Split(modes, found[best], odds[best], gaps[np.triu_indices(count, 1)].min())
