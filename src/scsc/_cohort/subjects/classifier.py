"""Put subjects in subgroups that were found without them."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.result import Classifier
from scsc._sums import means_by

_PRIOR_SUBJECTS = 2.0  # The weight of uncorrelated axes in the covariance within subgroups.
_LEAST_SPREAD = 0.02  # Share of an axis's variance: fitted subjects lie tighter than new ones.


def fit_classifier(scores: NDArray, labels: NDArray, axes: NDArray, tail_dof: float) -> Classifier:
    """Learn the subgroups' centres and common covariance on some ``axes`` of the scores."""
    known, sizes = scores[:, axes], np.bincount(labels)
    centres = means_by(labels, known)
    errors, dof = known - centres[labels], max(len(known) - len(sizes), 1)
    scatter = errors.T @ errors
    scatter += _PRIOR_SUBJECTS * np.diag(scatter.diagonal()) / dof
    covariance = scatter / (dof + _PRIOR_SUBJECTS) + np.diag(
        _LEAST_SPREAD * known.var(axis=0) + 1e-12
    )
    return Classifier(
        axes=axes, sizes=sizes, centres=centres, covariance=covariance, tail_dof=float(tail_dof)
    )


def subgroup_chances(classifier: Classifier, scores: NDArray, variances: NDArray) -> NDArray:
    """Subjects x subgroups. ``variances`` are those of the ``scores``, relative to the usual."""
    axes, dof = classifier.axes, classifier.tail_dof
    steps = (scores[:, None, axes] - classifier.centres) / np.sqrt(variances[:, None, axes])
    squares = np.vecdot(steps @ np.linalg.inv(classifier.covariance), steps)
    logs = np.log(classifier.sizes) - (dof + len(axes)) / 2 * np.log1p(squares / dof)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def draw_subgroups(chances: NDArray, n_draws: int, rng: np.random.Generator) -> NDArray:
    """Draws x subjects."""
    return (rng.random((n_draws, len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=2)


def follow_members(
    draws: NDArray, point: NDArray, subgroups: NDArray, rng: np.random.Generator
) -> NDArray:
    """For draws of the ``subgroups`` of ``point``, the labels that random members of them have."""
    sizes = np.bincount(point)
    place = (np.cumsum(sizes) - sizes)[subgroups] + rng.integers(sizes[subgroups])
    return np.take_along_axis(draws, np.argsort(point, kind="stable")[place], axis=1)
