"""What is fixed in a run, and what a chain moves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scsc._priors import TwoLevelPriors
from scsc._two_level.genes import EffectPriors, Genes


@dataclass(frozen=True)
class Model:
    """The choice of model, and what it knows besides the counts."""

    priors: TwoLevelPriors
    original: bool
    select_genes: bool
    max_states: int
    max_subgroups: int
    batch_design: NDArray
    """Units x indicators of their batches."""
    known_states: NDArray | None = None
    """By cell: the user's label, or -1 where it is to be inferred."""


@dataclass
class Weights:
    """The shared weights of the states. Each column's own proportions are integrated out."""

    shared: NDArray
    """xi, by state."""
    stick_order: NDArray
    """The states in the order in which they break the stick."""
    alpha: float
    concentration: float
    """gamma."""


@dataclass
class Tuning:
    """Settings of the proposals, fixed once warm-up ends."""

    variance_step: NDArray
    """By gene: spread of a proposed change in log variance."""
    effect_slope: NDArray
    """Genes x states: how the best effect follows the log variance."""
    anchor: NDArray | None = None
    """Genes x subjects: the offsets around which subgroup proposals expand the likelihood."""


@dataclass
class State:
    """One chain's position."""

    states: NDArray
    """By cell."""
    column_of_unit: NDArray
    """The subgroup of each subject, or each unit's own number if ``has_subgroups`` is false."""
    has_subgroups: bool
    genes: Genes
    priors: EffectPriors
    weights: Weights
    dropout_level: NDArray
    marker_share: float
    tuning: Tuning

    @property
    def n_slots(self) -> int:
        return self.genes.effects.shape[1]

    def sizes(self) -> NDArray:
        """Cells per state."""
        return np.bincount(self.states, minlength=self.n_slots)

    def composition(self, unit: NDArray) -> NDArray:
        """Columns x states: numbers of cells."""
        shape = self.genes.offsets.shape[1], self.n_slots
        pairs = self.column_of_unit[unit] * shape[1] + self.states
        return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
