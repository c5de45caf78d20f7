"""The sample of cells that the model is learnt on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scsc._cells import Counts, Units
from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.embedding import fit_projection, project
from scsc._cohort.cells.genes import variable_genes
from scsc._cohort.cells.sparse import multiply, pack, select_genes, sum_rows
from scsc._posterior.kmeans import tile
from scsc._posterior.subsets import random_ranks, stratified_sample

_LEAST_SAMPLE, _SAMPLE_SHARE, _LARGEST_SAMPLE = 12_000, 0.03, 50_000
_THIN_SAMPLE = 0.25  # With a smaller share of the cells, a sample can miss a rare type.
_ODD_SHARE = 0.2
_PILOT_TILES, _DEPTH_BINS = 32, 10
_PRIOR_COUNTS = 500  # A pilot tile's profile borrows this much from the mean one.
_CELLS_PER_KNOWN_TYPE = 100


@dataclass(frozen=True)
class Sample:
    """Some cells of every unit, with the modelled genes."""

    rows: NDArray
    genes: NDArray
    cells: Cells


@dataclass(frozen=True)
class Cohort:
    """All cells."""

    counts: Counts
    size_factors: NDArray
    units: Units

    def even_rows(self, rng: np.random.Generator, at_most: int = _LARGEST_SAMPLE) -> NDArray:
        """All cells of a small cohort; else some of every unit, in proportion."""
        n_cells = len(self.size_factors)
        size = max(min(int(_LEAST_SAMPLE + _SAMPLE_SHARE * n_cells), at_most), 2 * len(self.units))
        if n_cells <= size:
            return np.arange(n_cells)
        return stratified_sample(self.units.of_cell, size, rng)

    def read(self, rows: NDArray, genes: NDArray | int) -> Sample:
        """With these genes, or so many variable ones."""
        matrix = self.counts.take(rows)
        columns = variable_genes(matrix, genes) if isinstance(genes, int) else genes
        unit = self.units.of_cell[rows].astype(np.int64)
        counts = select_genes(matrix, columns)
        return Sample(
            rows, columns, Cells.of(counts, self.size_factors[rows], unit, self.units.batch)
        )


def draw_sample(
    cohort: Cohort, genes: NDArray | int, known_types: NDArray | None, rng: np.random.Generator
) -> Sample:
    """An even sample, and with it the cells that keep rare types in view."""
    rows = cohort.even_rows(rng)
    if known_types is not None:
        ranks = random_ranks(known_types.astype(np.intp) + 1, rng)
        rows = np.union1d(rows, np.flatnonzero(ranks < _CELLS_PER_KNOWN_TYPE))
    elif len(rows) < _THIN_SAMPLE * len(cohort.size_factors):
        rows = np.union1d(rows, _odd_cells(cohort, genes, int(_ODD_SHARE * len(rows)), rng))
    return cohort.read(rows, genes)


def _odd_cells(cohort: Cohort, genes: NDArray | int, n: int, rng: np.random.Generator) -> NDArray:
    """Cells that no tile of a pilot sample explains, and some from its smallest tiles.

    They are judged gene by gene: a type that the pilot has missed leaves no mark on its components.
    """
    pilot = cohort.read(cohort.even_rows(rng, _LEAST_SAMPLE), genes)
    projection = fit_projection(pilot.cells.counts, pilot.cells.size_factor)
    points = project(projection, pilot.cells.counts, pilot.cells.size_factor)
    tiles = tile(points, np.zeros(len(points), np.intp), _PILOT_TILES, rng)
    sums = sum_rows(pilot.cells.damped, tiles, tiles.max() + 1).astype(float)
    mean = (sums.sum(axis=0) + 0.5) / (sums + 0.5 / len(sums)).sum()
    shares = (sums + _PRIOR_COUNTS * mean) / (sums.sum(axis=1, keepdims=True) + _PRIOR_COUNTS)
    gains = np.log(shares / mean)
    usual = np.vecdot(shares, gains)
    variance = np.vecdot(shares, np.square(gains)) - np.square(usual)
    task = _Judge(pilot.genes, np.log(mean).astype(np.float32), pack(gains.T), usual, variance)
    shortfall, deviance, depth, best = cohort.counts.map(task, cohort.size_factors)
    trend = np.polyfit(depth[pilot.rows], deviance[pilot.rows], 3, full=True)[0]
    deviance -= np.polyval(trend.astype(np.float32), depth)

    # Among cells of their own depth, or the deepest would always be the oddest.
    bins, n_each = np.array_split(np.argsort(depth, kind="stable"), _DEPTH_BINS), n // 3
    odd = [
        cells[_largest(score[cells], n_each // _DEPTH_BINS)]
        for score in (shortfall, deviance)
        for cells in bins
    ]
    # A draw without replacement, in which a tile's share is inverse to its size.
    rarity = rng.gumbel(size=len(best)) - 2 * np.log(np.bincount(best)[best])
    return np.concatenate([*odd, _largest(rarity, n_each)])


@dataclass(frozen=True)
class _Judge:
    """A task for ``Counts.map``, with the pilot's tiles as log ratios to the mean profile."""

    genes: NDArray
    log_mean: NDArray
    gains: NDArray
    usual: NDArray
    """By tile: the mean gain of one count of its own cells."""
    variance: NDArray

    def __call__(self, block: csr_array, size_factor: NDArray) -> tuple[NDArray, ...]:
        """Per cell: two measures of misfit, the log of its depth, and its best tile.

        The shortfall is sharp where a cell lacks what marks that tile. The deviance is blunter,
        but sees a change in any direction.
        """
        unit = np.zeros(len(size_factor), np.int64)
        cells = Cells.of(select_genes(block, self.genes), size_factor, unit, np.zeros((0, 0)))
        damped, size = cells.damped, np.maximum(cells.size, 1)
        scores = multiply(damped, self.gains)[:, : len(self.usual)]
        best, gain = scores.argmax(axis=1), scores.max(axis=1)
        shortfall = (size * self.usual[best] - gain) / np.sqrt(size * self.variance[best] + 1e-6)
        own = damped.with_values(damped.value * (np.log(damped.value) - self.log_mean[damped.gene]))
        deviance = own.totals() - size * np.log(size) - gain
        return *np.array([shortfall, deviance, np.log(size)], np.float32), best.astype(np.uint8)


def _largest(values: NDArray, n: int) -> NDArray:
    return np.argsort(-values, kind="stable")[:n]
