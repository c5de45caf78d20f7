"""Many cheap chains, each of which tiles the cells in its own way and builds its own tree."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.alignment import unit_shifts
from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.neighbours import nearest_neighbours
from scsc._cohort.cells.sampler import Sampler
from scsc._cohort.cells.start import correct_borders, first_tiles
from scsc._cohort.types.profiles import Geometry, Profiles, profile_states
from scsc._cohort.types.tree import join_states
from scsc._mcmc.chains import Chain
from scsc._mcmc.threads import thread_pool
from scsc._posterior.kmeans import nearest
from scsc._posterior.partitions import without_gaps
from scsc._priors import TwoLevelPriors

N_CORRECTIONS, N_SWEEPS = 3, 1
"""More of either go on shifting the tiles, but not the types that they form."""
_ALIGNED_CELLS, _MOST_ALIGNMENTS = 27_000, 4
_FIRST_TILES, _MOST_TILES, _LEAST_TILE_CELLS = 4, 256, 20


class Found(NamedTuple):
    """A chain's last draw."""

    tiles: NDArray
    """By cell, without gaps."""
    rates: NDArray
    scorer: Scorer
    tree: NDArray


@dataclass(frozen=True)
class Search:
    """All that a chain is given. It is sent as it is to other processes."""

    cells: Cells
    geometries: list[Geometry]
    """The chains take them in turn, so that doubt about the alignment reaches the result."""
    n_tiles: int
    init: str | NDArray
    priors: TwoLevelPriors
    select_genes: bool

    def __call__(self, chain: Chain) -> Found:
        geometry = self.geometries[chain.index % len(self.geometries)]
        sampler = self.sample(chain, geometry)
        occupied = np.unique(sampler.states)
        rates, proportions = sampler.rates[occupied], sampler.log_proportions[:, occupied]
        scorer = Scorer.of(rates, sampler.factors, proportions)
        tree = join_states(self.profile(sampler, geometry), geometry.mixed)
        return Found(without_gaps(sampler.states), rates, scorer, tree)

    def sample(self, chain: Chain, geometry: Geometry) -> Sampler:
        tiles = first_tiles(
            geometry.points, self._start(geometry.points, chain.rng), self.n_tiles, chain.rng
        )
        sampler = Sampler(
            self.cells, tiles, tiles.max() + 1, self.priors, self.select_genes, chain.rng
        )
        sampler.update_parameters()
        for _ in range(N_CORRECTIONS):
            correct_borders(sampler, geometry.neighbours)
            chain.tick()
        for _ in range(N_SWEEPS):
            sampler.update_rates()
            sampler.update_states()
            chain.tick()
        sampler.update_parameters()
        return sampler

    def profile(self, sampler: Sampler, geometry: Geometry) -> Profiles:
        tiles = without_gaps(sampler.states)
        return profile_states(self.cells, geometry, tiles, sampler.factors)

    def _start(self, points: NDArray, rng: np.random.Generator) -> NDArray:
        if not isinstance(self.init, str):
            return without_gaps(self.init)
        n_first = 1 if self.init == "one" else min(_FIRST_TILES, self.n_tiles)
        return nearest(points, points[rng.integers(len(points), size=n_first)])


def default_tiles(n_cells: int) -> int:
    """Enough to give a rare type its own, and few enough for each to be measured."""
    return int(np.clip(1.5 * np.sqrt(n_cells), 16, 64))


def count_alignments(n_cells: int, n_chains: int) -> int:
    """Few cells leave an alignment in more doubt, and make each cheaper."""
    return min(max(_ALIGNED_CELLS // n_cells, 1), _MOST_ALIGNMENTS, n_chains)


def needs_more_tiles(n_tiles: int, n_types: int, n_cells: int) -> bool:
    """Whether the types leave under two tiles each, and there are cells for twice as many."""
    return 2 * n_types > n_tiles and 2 * n_tiles <= min(_MOST_TILES, n_cells / _LEAST_TILE_CELLS)


def lay_out(
    cells: Cells, points: NDArray, n_geometries: int, n_threads: int, rng: np.random.Generator
) -> list[Geometry]:
    align = partial(unit_shifts, points, cells.unit, cells.unit_batch)
    geometries = []
    with thread_pool(n_threads) as pool:
        for shifts, mixed in pool.map(align, rng.spawn(n_geometries)):
            aligned = points - shifts[cells.unit]
            geometries.append(Geometry(aligned, shifts, mixed, nearest_neighbours(aligned, pool)))
    return geometries
