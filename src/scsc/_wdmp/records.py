"""What is kept of a chain."""

from typing import NamedTuple

from numpy.typing import NDArray


class KeptSweep(NamedTuple):
    """What is kept of every sweep after warm-up."""

    scalars: dict[str, float]
    weights: NDArray
    """Components x pools, with those of the tails shared out."""
    joined: NDArray
    """Per component, its cluster in this draw; or EMPTY, or TAIL."""
    members: NDArray
    """Components x a few of their items, which say where a component is."""
    coefficients: NDArray


class SavedSweep(NamedTuple):
    """What is also kept of the saved draws."""

    position: int
    components: NDArray
    clusters: NDArray
    """Per item, before and after joining."""
    weights: NDArray
    """Components x pools."""
    means: NDArray
    variances: NDArray
    """Components x dimensions, standardised."""


class ChainRecord(NamedTuple):
    """All that a chain returns."""

    kept: list[KeptSweep]
    saved: list[SavedSweep]
