"""What the sampler's kernels are handed: data, hyperparameters and the current partition."""

from typing import NamedTuple

from numpy.typing import NDArray

MAX_COMPONENTS = 255  # Labels fit one byte.
BATCH = 224  # Items scored together. They fit the first-level cache; 256 would collide in it.


class Items(NamedTuple):
    """The things that are clustered: observations, or (group, gene) pairs."""

    values: NDArray
    """Items x dimensions, float32, standardised; the mean over an item's replicates."""
    group: NDArray
    """Per item, its group."""
    replicates: NDArray
    """Per item, the number of measurements, float32."""
    scatter: NDArray
    """Per item, the replicates' sum of squares about their mean (first dimension), float32."""

    def take(self, rows: NDArray) -> "Items":
        """Some of the items."""
        return Items(*(field[rows] for field in self))


class MixtureModel(NamedTuple):
    """Hyperparameters, on the scale of the standardised values."""

    base_moments: NDArray
    """The normal-inverse-Wishart prior of an atom, written as moments (see ``atoms``)."""
    base_dof: float
    """Its degrees of freedom."""
    alpha: float
    """The Dirichlet parameter of a group's weights."""
    extra_components: float
    """Lambda: the prior mean of the number of components beyond the first."""
    block: NDArray
    """Per group, its block. The weights of different blocks are independent."""


class MixtureState(NamedTuple):
    """A partition and its sufficient statistics. Rows past the last component are zero."""

    labels: NDArray
    """Per item, its component, uint8."""
    counts: NDArray
    """Components x groups: the number of items."""
    moments: NDArray
    """Per component, the lower triangle of the sum of (1, y)(1, y)' over its measurements."""
    size: NDArray
    """One entry: M, the number of components, empty ones included."""
