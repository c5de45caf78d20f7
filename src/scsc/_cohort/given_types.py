"""The model under the user's own types, and the types that their annotation lacks."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.model import Tiling
from scsc._cohort.cells.rates import tile_rates
from scsc._cohort.cells.sparse import sum_rows
from scsc._posterior.kmeans import halve
from scsc._posterior.partitions import by_falling_size, without_gaps
from scsc._sums import sum_by

_N_TILINGS = 3
_CELLS_PER_TILE, _MOST_TILES = 60, 128
_PRIOR_COUNTS = 3  # A tile borrows this much from its type, for each gene.
_NEW_TYPE = 0.1
"""A type is new if it has under this share of the labels that its size would give it."""


def with_new_types(given: NDArray, found: NDArray) -> NDArray:
    """Give codes of their own to the ``found`` types that hold next to no labelled cell."""
    labelled = given >= 0
    due = np.bincount(found) * labelled.mean()
    is_new = (np.bincount(found, labelled) < _NEW_TYPE * due)[found] & ~labelled
    types = given.copy()
    if is_new.any():
        types[is_new] = given.max() + 1 + by_falling_size(found[is_new])
    return types


def tile_types(
    cells: Cells, points: NDArray, types: NDArray, factors: NDArray, rng: np.random.Generator
) -> tuple[Tiling, ...]:
    """Cover each type with tiles: one profile a type labels other cells less well."""
    n_tiles = max(min(len(cells) // _CELLS_PER_TILE, _MOST_TILES), types.max() + 1)
    mean = (cells.unit_sums.sum(axis=0) + 0.5) / max(cells.size.sum(), 1)
    tilings = []
    for _ in range(_N_TILINGS):
        tiles = types
        while tiles.max() + 1 < n_tiles:
            # Only the larger half at a time, so that tiles end up alike in size.
            n_before = tiles.max() + 1
            tiles = halve(points, tiles, min(n_before + -(-n_before // 2), n_tiles), rng)
            if tiles.max() < n_before:
                break
        tiles = without_gaps(tiles)
        sizes, state = np.bincount(tiles), types[np.unique(tiles, return_index=True)[1]]
        sums = sum_rows(cells.damped, tiles, len(sizes))
        exposure = cells.by_unit(tiles, len(sizes), cells.size).T.astype(np.float32) @ factors
        of_types = tile_rates(sum_by(state, sums), sum_by(state, exposure), mean, 1)
        rates = tile_rates(sums, exposure, of_types[state], _PRIOR_COUNTS)
        tilings.append(Tiling(rates, sizes / len(cells), state))
    return tuple(tilings)
