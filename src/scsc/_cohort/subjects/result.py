"""What the subject level is asked for, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from numpy.typing import NDArray

from scsc._priors import TwoLevelPriors

ALL_TYPES = -1
"""Stands for a cell type where a gene's change is shared by all of them."""


@dataclass(frozen=True, kw_only=True)
class SubjectSettings:
    """The user's choices."""

    max_subgroups: int = 15
    n_subgroups: int | None = None
    """Condition on this many subgroups."""
    n_draws: int = 50
    """Kept draws per chain. The subject level sets its own warm-up and thinning."""
    priors: TwoLevelPriors = field(default_factory=TwoLevelPriors)


@dataclass(frozen=True, kw_only=True)
class Features:
    """The features of expression: genes in one cell type, or over all."""

    gene: NDArray
    """A column of the sums."""
    cell_type: NDArray
    """A label of the sums as they were fitted, or ``ALL_TYPES``."""
    shape: NDArray
    """Of the gamma distribution of fold changes between subjects."""
    scale: NDArray
    """What the log fold changes are multiplied by."""


@dataclass(frozen=True, kw_only=True)
class SubjectMap:
    """How a subject's sums become its scores. Each axis has loadings of unit length."""

    features: Features
    expression: NDArray
    """Features x axes of expression."""
    type_shape: NDArray
    """Per column of ``fine_cells``: as ``Features.shape``."""
    composition: NDArray
    """Columns of ``fine_cells`` x axes of composition."""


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
    map: SubjectMap
    separation: NDArray
    """Per axis: the share of its variance that lies between the subgroups."""
    parted_by: str
    """``"expression"``, ``"composition"``, ``"expression and composition"`` or ``"nothing"``."""
    deciding_axes: NDArray
    """The axes by which further subjects are placed in the subgroups."""
    outlier_score: NDArray
    outlier: NDArray
    tiny: NDArray
    """Per subject: whether it has too few cells to shape the subgroups."""
    traces: dict[str, NDArray]
    """Chains x draws."""
    cautions: tuple[str, ...]
    """Messages for the user, to be completed by ``message.format(*subject_names)``."""
