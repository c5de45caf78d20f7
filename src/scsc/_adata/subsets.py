"""Subsets that hold only part of a subject's cells, which the stored sums cannot follow."""

import warnings

from numpy.typing import NDArray

from scsc._adata.schema.result import TwoLevelResult


def lacks_cells(result: TwoLevelResult) -> NDArray:
    """Per subject, whether the object holds some but not all of its fitted cells."""
    at_hand = result.cells_at_hand
    return (at_hand > 0) & (at_hand != result.cells_by_state.sum(axis=1))


def warn_of_removed_cells(result: TwoLevelResult) -> None:
    if lacks_cells(result).any():
        warnings.warn(
            "Cells have been removed since the fit, but the stored sums cover all cells of each "
            "remaining subject. To leave those cells out, fit again.",
            UserWarning,
            stacklevel=3,
        )
