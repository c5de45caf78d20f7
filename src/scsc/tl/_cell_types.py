"""What follows a change of the cell types, whichever tool made it."""

from numpy.typing import NDArray

from scsc._adata.schema.effects import store_effects
from scsc._adata.schema.labels import numbered
from scsc._adata.schema.result import TwoLevelResult
from scsc._posterior.types import LEVEL_RESOLUTIONS, StateTree
from scsc.tl._differential_tests import refresh_tests


def cut_levels(
    tree: StateTree, resolution: float, sizes: NDArray
) -> dict[str, tuple[NDArray, NDArray]]:
    """By level: each state's code, and the codes' names."""
    cuts = {
        level: tree.cut(resolution * factor, sizes) for level, factor in LEVEL_RESOLUTIONS.items()
    }
    return {level: (codes, numbered(codes.max() + 1)) for level, codes in cuts.items()}


def refreshed(
    result: TwoLevelResult, modelled: NDArray | None = None, n_threads: int | None = None
) -> TwoLevelResult:
    """The result with its tests, markers and effects up to date; see ``store_effects``."""
    refresh_tests(result, n_threads)
    store_effects(result, modelled)
    return result
