"""What the subject level is asked for, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from scsc._priors import TwoLevelPriors

VIEWS = "expression", "composition"
ALL_TYPES = -1
"""Stands for a cell type where a gene's change is shared by all of them."""


@dataclass(frozen=True, kw_only=True)
class SubjectSettings:
    """The user's choices."""

    max_subgroups: int = 15
    n_subgroups: int | None = None
    """Condition on this many subgroups."""
    n_draws: int = 40
    """Kept draws per chain. The subject level sets its own warm-up and thinning."""
    priors: TwoLevelPriors = field(default_factory=TwoLevelPriors)


@dataclass(frozen=True, kw_only=True)
class Features:
    """The features of expression, each a gene in one cell type or over all, and their reference."""

    columns: NDArray
    """The columns of the sums that hold the genes needed here; -1 for one that they lack."""
    means: NDArray
    """Cell types as fitted x those genes: the counts of an average subject."""
    gene: NDArray
    """Per feature: its place in ``columns``."""
    cell_type: NDArray
    """Per feature: a type as fitted, or ``ALL_TYPES``."""
    level: NDArray
    """Per feature: the factor on ``means`` that centres the subjects, weighed as they are."""
    shape: NDArray
    """Per feature: of the gamma distribution of fold changes between subjects."""
    scale: NDArray
    """Per feature: what its log fold changes are multiplied by."""


@dataclass(frozen=True, kw_only=True)
class Proportions:
    """The features of composition, one per column of ``fine_cells``."""

    share: NDArray
    shape: NDArray


@dataclass(frozen=True, kw_only=True)
class ViewMap:
    """How the features of one view become scores."""

    loadings: NDArray
    """Features x principal axes, which are orthonormal. The model works on these."""
    pattern: NDArray
    """Principal axes x reported axes: the reported loadings are ``loadings @ pattern``."""
    gain: NDArray
    """Per feature: the share of a true change that an average subject shows."""
    centre: NDArray
    """Per principal axis."""

    def reported(self, scores: NDArray) -> NDArray:
        """Scores on the principal axes, as scores on the reported ones."""
        return np.linalg.solve(self.pattern, scores.T).T.astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class Crowd:
    """The subjects that an outlier is unlike, in one view."""

    logs: NDArray
    """Subjects x features: their profiles."""
    variance: NDArray
    """Per feature: of the step from a subject to its nearest other."""
    oddness: float
    """That of a usual subject."""


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """Student noise around the subgroups' centres."""

    axes: NDArray
    """The principal axes, counted through both views, that it looks at."""
    sizes: NDArray
    centres: NDArray
    """Subgroups x those axes."""
    covariance: NDArray
    tail_dof: float


@dataclass(frozen=True, kw_only=True)
class SubjectModel:
    """All that is needed to place new subjects."""

    features: Features
    proportions: Proportions
    maps: dict[str, ViewMap]
    crowds: dict[str, Crowd]
    """Both by the names in ``VIEWS``."""
    classifier: Classifier
    usual_cells: float


@dataclass(frozen=True, kw_only=True)
class SubjectFit:
    """The subjects' subgroups, their map, and the model that places new subjects."""

    draws: NDArray
    """Chains x draws x subjects: subgroups without gaps, not matched across draws."""
    point: NDArray
    """Per subject: subgroups 0, 1, ... by falling size."""
    confidence: NDArray
    """Per subject: the probability of its subgroup; zero for an outlier."""
    axes: NDArray
    """Subjects x axes: those of expression, then those of composition. There may be none."""
    axis_names: tuple[str, ...]
    separation: NDArray
    """Per axis: the share of its variance that lies between the subgroups."""
    parted_by: str
    """``"expression"``, ``"composition"``, ``"expression and composition"`` or ``"nothing"``."""
    outlier_score: NDArray
    outlier: NDArray
    tiny: NDArray
    """Per subject: whether it has too few cells to shape the subgroups."""
    model: SubjectModel
    cautions: tuple[str, ...]
    """Messages for the user, to be completed by ``message.format(*subject_names)``."""
