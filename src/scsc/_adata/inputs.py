"""What a tool has read of a cohort, and where its result goes."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from scsc._adata.counts import CellCounts
from scsc._adata.modality import Data
from scsc._cells import Units


class CohortInput(NamedTuple):
    data: Data
    mod: str | None
    key: str
    params: dict[str, Any]
    """The arguments, as they are stored."""
    counts: CellCounts
    size_factors: NDArray
    units: Units
    subject_names: NDArray
