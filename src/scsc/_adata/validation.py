"""Tell raw counts from everything else, and say what to do about the rest."""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.blocks import layer_names, place_of, read_blocks

_LARGEST_COUNT = 2**32 - 1
_LARGEST_LOG = 20  # Log-normalised values stay below this; counts rarely do.
_BLOCKS_TO_JUDGE = 4


def check_counts(values: NDArray, adata: AnnData, layer: str | None) -> None:
    """Refuse stored values of X or a layer that are not raw counts."""
    if (fault := _fault(values)) is not None:
        raise ValueError(
            f"scsc needs raw counts, but {place_of(layer)} holds {fault} {_way_out(adata, layer)}"
        )


def _fault(values: NDArray) -> str | None:
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if np.isnan(low):
        return "NaN values. If they stand for genes that were not detected, set them to 0."
    if np.isinf(low) or np.isinf(high):
        return "infinite values, so it has been transformed."
    if low < 0:
        return f"negative values (down to {low:.3g}), so it has been scaled or corrected."
    if high > _LARGEST_COUNT:
        return f"values up to {high:.3g}, which is too large for a count."
    if values.dtype.kind != "f" or (np.rint(values) == values).all():
        return None
    example = values[np.rint(values) != values][0]
    looks = "log-normalised" if high < _LARGEST_LOG else "normalised"
    return (
        f"fractional values (such as {example!s}), so it may be {looks}. If these are counts "
        "corrected for ambient RNA, round them: adata.layers['counts'] = np.rint(...), then pass "
        "layer='counts'."
    )


def _way_out(adata: AnnData, layer: str | None) -> str:
    others = [name for name in (None, *layer_names(adata)) if name != layer]
    found = [
        f"layer={name!r}"
        for name in others
        if _looks_like_counts(adata.X if name is None else adata.layers[name])
    ]
    if found:
        return f"Raw counts are at hand: pass {' or '.join(found)}."
    if adata.raw is not None and _looks_like_counts(adata.raw.X):
        return "adata.raw holds raw counts: pass adata.raw.to_adata()."
    return (
        "No layer holds raw counts. Keep them before normalising, with adata.layers['counts'] = "
        "adata.X.copy(), and pass layer='counts'."
    )


def _looks_like_counts(matrix: Any) -> bool:
    if matrix is None or matrix.dtype.kind not in "iuf":
        return False
    blocks = islice(read_blocks(matrix), _BLOCKS_TO_JUDGE)
    return all(_fault(block.values.data) is None for block in blocks)
