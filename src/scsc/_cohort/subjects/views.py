"""The priors and gaps under which the subjects' axes are searched for subgroups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.axes import Axes
from scsc._cohort.subjects.mixture.evidence import Mixture
from scsc._cohort.subjects.mixture.gaps import Ruler
from scsc._cohort.subjects.mixture.model import Prior, make_mixture
from scsc._cohort.subjects.result import SubjectSettings

_COMPOSITION_AXES = 5  # Later ones are led by single rare types.
_SUBJECTS_PER_AXIS = 4
_RATIOS = 4.0 ** np.arange(6)  # From groups that overlap to groups 45 deviations apart.
_VAGUE_DOF = 0.1  # Nearly free of scale: a long axis alone is no evidence of subgroups.
_FIRM_DOF = 1000.0
_IMPOSSIBLE = -1e9  # A log probability; finite, so that sums of logs stay defined.
_GAIN_PER_SUBJECT = 0.1  # In log likelihood, asked of each component after the second.
_BULK_SHARE = 0.05  # Per axis. Axes are fitted to the subjects that they score, and so to noise.
_LATTICE_SHARE = 0.5  # One cell of a rare type is two deviations of counting noise, but no gap.
_ROUND_PULL = 0.6  # Draws far subjects in, so that direction counts for more than distance.
_ROUND_SHARE = 0.55  # Of the variance, within round components.
_ROUND_DOF = 20.0  # Round components may stretch a little.
# With no gap to hold them, freer spreads and sizes would let a few odd subjects take a component.
_ROUND_TAIL_DOF = _ROUND_BALANCE = 30.0


class View(NamedTuple):
    """A mixture on some axes, and how its components become subgroups."""

    mixture: Mixture
    ruler: Ruler


def n_deciding(name: str, axes: Axes) -> int:
    """The number of leading axes that are searched for clear subgroups."""
    return axes.n_clear if name == "expression" else min(axes.scores.shape[1], _COMPOSITION_AXES)


def free_view(
    name: str, axes: Axes, design: NDArray, settings: SubjectSettings, n_axes: int
) -> View:
    """The subjects of a subgroup vary with any covariance, on at most ``n_axes``."""
    n, priors, genes = len(design), settings.priors, name == "expression"
    n_axes = max(min(n_axes, -(-(n - design.shape[1]) // _SUBJECTS_PER_AXIS)), 1)
    counting = _counting(axes, n_axes)
    log_count = _log_count(n, settings)
    log_axes = -np.log(np.arange(1, n_axes + 1))
    prior = Prior(counting, _VAGUE_DOF, priors.subject_tail_dof, _RATIOS, log_axes, log_count)
    floor = counting + (_BULK_SHARE * n_axes * axes.bulk if genes else 0) * np.eye(n_axes)
    whitening = np.linalg.inv(np.linalg.cholesky(counting)) * (1 if genes else _LATTICE_SHARE)
    return View(
        make_mixture(design, axes.scores[:, :n_axes], axes.precision, prior),
        Ruler(floor, whitening, float(priors.subgroup_gap)),
    )


def sparing(mixture: Mixture) -> Mixture:
    """The same for a search, which would otherwise tile any cloud that is not normal."""
    later = np.maximum(np.arange(len(mixture.log_count)) - 2, 0)
    cost = _GAIN_PER_SUBJECT * len(mixture.scores) * later
    return mixture._replace(log_count=mixture.log_count - cost)


def counting_mixture(axes: Axes, design: NDArray, settings: SubjectSettings) -> Mixture:
    """The subjects of a subgroup differ by counting noise alone, as in Wu and Luo's model."""
    n_axes = min(axes.scores.shape[1], _COMPOSITION_AXES)
    scatter, log_count = _FIRM_DOF * _counting(axes, n_axes), _log_count(len(design), settings)
    prior = Prior(scatter, _FIRM_DOF, _FIRM_DOF, _RATIOS[:2], np.zeros(n_axes), log_count)
    return make_mixture(design, axes.scores[:, :n_axes], axes.precision, prior)


def round_mixture(axes: Axes, design: NDArray, settings: SubjectSettings) -> Mixture:
    """Nearly round components, which cut where the variance is."""
    scores = (
        axes.scores / (np.linalg.norm(axes.scores, axis=1, keepdims=True) + 1e-12) ** _ROUND_PULL
    )
    n_axes = scores.shape[1]
    scatter = _ROUND_DOF * _ROUND_SHARE * np.mean(scores**2) * np.eye(n_axes)
    log_axes, log_count = (
        np.r_[np.full(n_axes - 1, _IMPOSSIBLE), 0],
        _log_count(len(design), settings),
    )
    prior = Prior(
        scatter, _ROUND_DOF, _ROUND_TAIL_DOF, _RATIOS, log_axes, log_count, _ROUND_BALANCE
    )
    return make_mixture(design, scores, axes.precision, prior)


def _counting(axes: Axes, n_axes: int) -> NDArray:
    return axes.counting[:n_axes, :n_axes] + 1e-9 * np.eye(n_axes)


def _log_count(n: int, settings: SubjectSettings) -> NDArray:
    """The prior of k components is proportional to k times ``subgroup_concentration`` to the k."""
    k = np.arange(1, max(min(settings.max_subgroups, n // 2), settings.n_subgroups or 1) + 1)
    return np.log(k) + k * np.log(settings.priors.subgroup_concentration)
