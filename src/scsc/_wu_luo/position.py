"""What a chain moves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline
from scsc._mcmc.nested_weights import StateWeights


class GeneParameters(NamedTuple):
    """A cell's log mean is its log size, plus its state's effect, plus its subgroup's."""

    state_effects: NDArray
    """Genes x states: mu. Entries of empty states and subgroups mean nothing."""
    subgroup_effects: NDArray
    """Genes x subgroups: beta."""
    variance: NDArray
    dropout: NDArray
    """Genes x (intercept, slope)."""
    is_marker: NDArray
    """Where false, all states share one effect."""

    def take(self, genes: NDArray) -> "GeneParameters":
        return GeneParameters(*(values[genes] for values in self))

    def copy(self) -> "GeneParameters":
        return GeneParameters(*(values.copy() for values in self))


@inline
def noise_of(genes: GeneParameters, gene: int) -> tuple[float, float, float]:
    return genes.variance[gene], genes.dropout[gene, 0], genes.dropout[gene, 1]


class EffectPrior(NamedTuple):
    """The normal law of the effects of all states, or of all subgroups."""

    mean: float
    variance: float


@dataclass
class Position:
    """One chain's parameters."""

    states: NDArray
    """By cell."""
    subgroups: NDArray
    """By subject."""
    genes: GeneParameters
    state_prior: EffectPrior
    subgroup_prior: EffectPrior
    weights: StateWeights
    dropout_level: NDArray
    """The means of the genes' dropout intercepts and slopes."""
    marker_share: float

    @property
    def n_slots(self) -> int:
        """States, occupied or not."""
        return self.genes.state_effects.shape[1]

    def sizes(self) -> NDArray:
        """Cells per state."""
        return np.bincount(self.states, minlength=self.n_slots)

    def composition(self, subject: NDArray) -> NDArray:
        """Subgroups x states: numbers of cells."""
        shape = self.genes.subgroup_effects.shape[1], self.n_slots
        pairs = self.subgroups[subject] * shape[1] + self.states
        return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
