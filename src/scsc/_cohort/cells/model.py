"""The fitted model of the cells: all that is needed to label cells that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

from numpy.typing import NDArray


@dataclass(frozen=True)
class Projection:
    """From counts to principal components."""

    typical_counts: NDArray
    """By gene: the mean count at a size factor of 1."""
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
    type_centres: NDArray
    """Types x components. Cells are corrected towards these, and then towards their states'."""
    state_centres: NDArray
    subject_variance: float
    batch_variance: float

    @property
    def n_states(self) -> int:
        return len(self.levels)

    def with_genes(self, kept: NDArray) -> CellModel:
        """The model of cells in which only some of its genes were measured."""
        by_gene = (getattr(self.projection, field.name) for field in fields(Projection))
        tilings = []
        for tiling in self.tilings:
            rates = tiling.rates[:, kept]  # A tile's rates share out a cell's total.
            tilings.append(replace(tiling, rates=rates / rates.sum(axis=1, keepdims=True)))
        projection = Projection(*(values[kept] for values in by_gene))
        return replace(self, genes=self.genes[kept], projection=projection, tilings=tuple(tilings))
