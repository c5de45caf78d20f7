"""The fitted model of the cells: all that is needed to label cells that it has not seen."""

from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True)
class CellModel:
    """Arrays run over the modelled genes, which is why they do not follow a subset of genes."""

    genes: NDArray
    """The modelled columns of the counts, rising."""
