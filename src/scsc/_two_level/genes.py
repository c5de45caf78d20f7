"""The parameters of the genes, and their priors given the hyperparameters."""

from typing import NamedTuple

from numpy.typing import NDArray

from scsc._mcmc.jit import inline


class Genes(NamedTuple):
    """A cell's log mean is its log size, plus its state's effect, plus its column's offset."""

    effects: NDArray
    """Genes x states: the paper's mu. Entries of empty states mean nothing."""
    offsets: NDArray
    """Genes x columns. A column is a subgroup (the paper's beta) or, in a cohort, a unit."""
    variance: NDArray
    dropout: NDArray
    """Genes x (intercept, slope)."""
    is_marker: NDArray
    """Where false, all states share one effect."""

    def copy(self) -> "Genes":
        return Genes(*(values.copy() for values in self))


class EffectPriors(NamedTuple):
    """Normal priors, by gene."""

    effect_mean: NDArray
    effect_variance: NDArray
    offset_mean: NDArray
    """Genes x columns."""
    offset_variance: NDArray


@inline
def noise_of(genes: Genes, gene: int) -> tuple[float, float, float]:
    return genes.variance[gene], genes.dropout[gene, 0], genes.dropout[gene, 1]
