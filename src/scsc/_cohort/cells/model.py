"""The fitted model of the cells: all that is needed to label cells that it has not seen."""

from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True)
class Projection:
    """From counts to principal components."""

    typical_total: float
    """The mean count over the modelled genes at a size factor of 1."""
    spread: NDArray
    """By gene: the standard deviation of log(1 + count / size factor)."""
    mean: NDArray
    """By gene, after scaling."""
    loadings: NDArray
    """Genes x components, each shrunk by its share of noise."""


@dataclass(frozen=True)
class Tiling:
    """One chain's own states, here called tiles to tell them from the reported ones."""

    rates: NDArray
    """Tiles x genes."""
    weights: NDArray
    state: NDArray
    """By tile: the reported state that it stands for."""


@dataclass(frozen=True)
class CellModel:
    """Arrays run over the modelled genes, which is why they do not follow a subset of genes."""

    genes: NDArray
    """The modelled columns of the counts, rising."""
    projection: Projection
    tilings: tuple[Tiling, ...]
    levels: NDArray
    """States x (type, subtype), as fitted."""
    centres: NDArray
    """Types x components."""
    subject_variance: float
    batch_variance: float
