"""Subjects that are unlike all others.

A subject is compared with its nearest other, feature by feature, so that subgroups and gradients
make nobody odd. Only what exceeds a feature's usual step counts: a plain distance would drown a
hundred wild genes in the noise of the rest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.batches import residuals
from scsc._cohort.subjects.deviations import TYPICAL_DISPERSION
from scsc._cohort.subjects.result import Crowd

_OUTLIER_SCORE = 2.0
_MIN_SUBJECTS = 5  # Fewer do not say what a usual step is.
_USUAL_STEP = 2.0  # In deviations.
_USUAL_QUANTILE = 0.75
_LEAST_VARIANCE = 0.01  # A change by a tenth is never odd.
_UNSEEN = 2.0  # A newcomer is about so much odder than those that the variances were fitted to.
_CHANCE = 2.0  # Over the root of the number of features: the oddness that luck may bring.


class Profiles(NamedTuple):
    """Subjects x features: log ratios of counts to their prediction, not shrunk."""

    logs: NDArray
    noise: NDArray
    """The variance that counting gives a step from them; infinite where nothing is measured."""

    @classmethod
    def of(cls, observed: NDArray, expected: NDArray) -> "Profiles":
        noise = 1 / (np.maximum(observed, expected) + 1) + 1 / (expected + 1)
        noise[:, ~expected.any(axis=0)] = np.inf
        return cls(np.log((observed + 1) / (expected + 1)), noise)


def fit_crowd(profiles: Profiles, design: NDArray, sample: NDArray) -> tuple[Crowd, NDArray]:
    """Learn how the subjects of a ``sample`` differ; also the outlier scores of all."""
    profiles = profiles._replace(logs=residuals(profiles.logs, design) + profiles.logs.mean(axis=0))
    known = profiles.logs[sample].astype(np.float32)
    squares = _squared_steps(profiles, known, sample)
    # Without each feature's largest step, or an outlier would set its own yardstick.
    excess = np.sort((squares - profiles.noise)[sample], axis=0)[:-1]
    variance = np.maximum(excess.sum(axis=0), 0) / max(len(excess), 1)
    variance += np.median(variance) + _LEAST_VARIANCE
    variance *= 1 + 2 / max(len(sample) - 4, 1)  # That of Student's t, as few subjects measure it.
    oddness = _oddness(squares, variance, profiles.noise)
    usual = float(np.quantile(oddness[sample], _USUAL_QUANTILE, method="lower"))
    return Crowd(logs=known, variance=variance, oddness=usual), np.sqrt(oddness / usual)


def score_newcomers(profiles: Profiles, crowd: Crowd) -> NDArray:
    """The outlier scores of subjects that are not in the crowd."""
    squares = _squared_steps(profiles, crowd.logs, np.zeros(0, int))
    return np.sqrt(_oddness(squares, crowd.variance, profiles.noise) / (_UNSEEN * crowd.oddness))


def flag_outliers(scores: NDArray, n_compared: int) -> NDArray:
    return (scores > _OUTLIER_SCORE) & (n_compared >= _MIN_SUBJECTS)


def _squared_steps(profiles: Profiles, known: NDArray, own_rows: NDArray) -> NDArray:
    """Subjects x features, to the nearest of the ``known``, which stand at ``own_rows`` too."""
    weighted = known / (profiles.noise.mean(axis=0) + TYPICAL_DISPERSION)
    distances = np.vecdot(weighted, known) - 2 * profiles.logs @ weighted.T
    distances[own_rows, np.arange(len(own_rows))] = np.inf
    return np.square(profiles.logs - known[distances.argmin(axis=1)])


def _oddness(squares: NDArray, variance: NDArray, noise: NDArray) -> NDArray:
    beyond = np.maximum(np.sqrt(squares / (variance + noise)) - _USUAL_STEP, 0)
    n_measured = max(int(np.isfinite(noise[0]).sum()), 1)
    return np.vecdot(beyond, beyond) / n_measured + _CHANCE / np.sqrt(n_measured)
