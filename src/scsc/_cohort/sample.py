"""The sample of cells that the model is learnt on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scsc._cells import Counts, Units
from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.embedding import fit_projection, project
from scsc._cohort.cells.genes import variable_genes
from scsc._cohort.cells.model import Projection
from scsc._cohort.cells.sparse import select_genes
from scsc._cohort.cells.tiling import tile
from scsc._posterior.partitions import stratified_sample
from scsc._sums import means_by

_LEAST_SAMPLE, _SAMPLE_SHARE, _LARGEST_SAMPLE = 12_000, 0.03, 50_000
_THIN_SAMPLE = 0.25  # With a smaller share of the cells, a sample can miss a rare type.
_ODD_SHARE = 0.2
_PILOT_TILES, _DEPTH_BINS = 32, 10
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
        order = rng.permutation(len(known_types))
        order = order[np.argsort(known_types[order], kind="stable")]
        rank = np.arange(len(order)) - np.searchsorted(known_types[order], known_types[order])
        rows = np.union1d(rows, order[rank < _CELLS_PER_KNOWN_TYPE])
    elif len(rows) < _THIN_SAMPLE * len(cohort.size_factors):
        rows = np.union1d(rows, _odd_cells(cohort, genes, int(_ODD_SHARE * len(rows)), rng))
    return cohort.read(rows, genes)


def _odd_cells(cohort: Cohort, genes: NDArray | int, n: int, rng: np.random.Generator) -> NDArray:
    """Those farthest from every cluster of a pilot sample, among cells of their own depth."""
    pilot = cohort.read(cohort.even_rows(rng, _LEAST_SAMPLE), genes)
    projection = fit_projection(pilot.cells.counts, pilot.cells.size_factor)
    points = project(projection, pilot.cells.counts, pilot.cells.size_factor)
    centres = means_by(tile(points, np.zeros(len(points), np.intp), _PILOT_TILES, rng), points)
    task = partial(_distances, pilot.genes, projection, centres)
    (distances,) = cohort.counts.map(task, cohort.size_factors)
    bins = np.array_split(np.argsort(cohort.counts.totals, kind="stable"), _DEPTH_BINS)
    farthest = (np.argsort(-distances[cells], kind="stable")[: n // _DEPTH_BINS] for cells in bins)
    return np.concatenate([cells[far] for cells, far in zip(bins, farthest, strict=True)])


def _distances(
    genes: NDArray, projection: Projection, centres: NDArray, block: csr_array, size_factor: NDArray
) -> tuple[NDArray]:
    points = project(projection, select_genes(block, genes), size_factor)
    # Not by BLAS, whose rounding depends on the block's height.
    products = np.einsum("ij,kj->ik", points, centres)
    return ((np.square(centres).sum(axis=1) - 2 * products).min(axis=1),)
