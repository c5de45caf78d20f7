"""Tell raw counts from everything else, and say what to do about the rest."""

from __future__ import annotations

from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata import blocks

_LARGEST_COUNT = 2**32 - 1
_LARGEST_LOG = 20  # Log-normalised values stay below this; counts rarely do.
_BLOCKS_TO_JUDGE = 4


class NotCountsError(ValueError):
    """Says what a block holds instead. It is raised where the AnnData may not be at hand."""


def as_counts(values: NDArray) -> NDArray[np.uint32]:
    """The stored values of a block as integers, if they are raw counts."""
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if np.isnan(low):
        raise NotCountsError(
            "NaN values. If they stand for genes that were not detected, set them to 0."
        )
    if np.isinf(low) or np.isinf(high):
        raise NotCountsError("infinite values, so it has been transformed.")
    if low < 0:
        raise NotCountsError(
            f"negative values (down to {low:.3g}), so it has been scaled or corrected."
        )
    if high > _LARGEST_COUNT:
        raise NotCountsError(f"values up to {high:.3g}, which is too large for a count.")
    if values.dtype.kind == "f" and (fractional := np.rint(values) != values).any():
        looks = "log-normalised" if high < _LARGEST_LOG else "normalised"
        raise NotCountsError(
            f"fractional values (such as {values[fractional][0]!s}), so it may be {looks}. If "
            "these are counts corrected for ambient RNA, round them: adata.layers['counts'] = "
            "np.rint(...), then pass layer='counts'."
        )
    return values.astype(np.uint32, copy=False)


def refusal(fault: NotCountsError, adata: AnnData, place: str) -> ValueError:
    """The user's error for a fault in the matrix at ``place``, naming any that has none."""
    sources = [(name, False) for name in (None, *blocks.layer_names(adata))]
    found = [
        "use_raw=True" if use_raw else f"layer={layer!r}" + " without use_raw" * (place == "raw.X")
        for layer, use_raw in [*sources, (None, True)]
        if blocks.place_of(layer, use_raw) != place and _looks_like_counts(adata, layer, use_raw)
    ]
    way_out = (
        f"Raw counts are at hand: pass {' or '.join(found)}."
        if found
        else "No layer holds raw counts. Keep them before normalising, with "
        "adata.layers['counts'] = adata.X.copy(), and pass layer='counts'."
    )
    return ValueError(f"scsc needs raw counts, but {place} holds {fault} {way_out}")


def _looks_like_counts(adata: AnnData, layer: str | None, use_raw: bool) -> bool:
    try:
        matrix = blocks.matrix_of(adata, layer, use_raw)
        as_counts(blocks.canonical(_first_piece(matrix)).data)
    except (TypeError, ValueError):
        return False
    return matrix.dtype.kind != "b"


def _first_piece(matrix: Any) -> Any:
    if blocks.is_dask(matrix):
        return matrix.blocks[0, 0].compute()
    by_gene = getattr(matrix, "format", None) == "csc"
    entries = _BLOCKS_TO_JUDGE * blocks.BLOCK_ENTRIES
    span = blocks.spans(matrix.shape[by_gene], blocks.n_stored(matrix), entries)[0]
    return matrix[:, span] if by_gene else matrix[span]
