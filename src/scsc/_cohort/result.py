"""What the cohort model is asked for, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from numpy.typing import NDArray

from scsc._cohort.cells.model import CellModel
from scsc._cohort.subjects.result import SubjectFit
from scsc._posterior.types import StateTree
from scsc._priors import TwoLevelPriors
from scsc._sums import Sums


@dataclass(frozen=True, kw_only=True)
class CohortSettings:
    """The user's choices, as in ``two_level_cluster``."""

    priors: TwoLevelPriors = field(default_factory=TwoLevelPriors)
    genes: NDArray | None = None
    """The columns of the counts to model, rising. ``None`` has ``n_top_genes`` chosen."""
    n_top_genes: int = 2000
    select_genes: bool = False
    known_types: NDArray | None = None
    """By cell: the code of the user's type, without gaps, or -1 where it is to be inferred."""
    init: str | NDArray = "many"
    max_states: int | None = None
    max_subgroups: int = 15
    n_subgroups: int | None = None
    n_warmup: int = 4
    n_draws: int = 16


DEFAULT_CHAINS = 8


@dataclass(frozen=True)
class CellLabels:
    """One row per cell."""

    state: NDArray
    draws: NDArray
    """Cells x draws of the state. Draw d belongs to the tree's ``draw_linkages[d]``."""
    embedding: NDArray
    """Principal components, corrected for subject and batch."""


@dataclass(frozen=True)
class Traces:
    """The kept draws of the last stage, each array chains x draws x ..."""

    genes: NDArray
    """The traced columns of the counts."""
    state_effects: NDArray
    """... x traced genes x states: log expression. A type's pools its states' by their size."""
    state_shares: NDArray
    """... x states: the share of all cells. A type's is the sum of its states'."""
    scalars: dict[str, NDArray]


@dataclass(frozen=True)
class CohortFit:
    """The fitted model, and what it says about the cells and subjects that it was fitted to.

    States are coded by falling size, and all hold cells. With ``known_types``, state k is the
    user's type k instead, and any further states are types that the annotation lacks.
    """

    model: CellModel
    cells: CellLabels
    tree: StateTree
    sums: Sums
    """By state."""
    subjects: SubjectFit
    traces: Traces
    marker_probability: NDArray | None
    """By modelled gene (``model.genes``), with ``select_genes``."""
    seconds: dict[str, float]
    """The time that each stage took. It is not stored."""
