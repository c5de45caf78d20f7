"""The sample of cells that the model is learnt on, and all that its chains share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scsc._cells import Counts, Units
from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.genes import variable_genes
from scsc._cohort.cells.sparse import select_genes
from scsc._posterior.partitions import stratified_sample

_LEAST_SAMPLE, _SAMPLE_SHARE, _LARGEST_SAMPLE = 12_000, 0.03, 60_000


@dataclass(frozen=True)
class Sample:
    """Some cells of every unit, with the modelled genes."""

    rows: NDArray
    genes: NDArray
    cells: Cells


def choose_rows(units: Units, known_types: NDArray | None, rng: np.random.Generator) -> NDArray:
    """All cells of a small cohort; else some of every unit and known type, in proportion."""
    n_cells, strata = len(units.of_cell), units.of_cell
    size = int(min(_LEAST_SAMPLE + _SAMPLE_SHARE * n_cells, _LARGEST_SAMPLE))
    if n_cells <= size:
        return np.arange(n_cells)
    rows = stratified_sample(strata, max(size, 2 * len(units)), rng)
    if known_types is None:
        return rows
    return np.union1d(rows, stratified_sample(known_types + 1, known_types.max() + 2, rng))


def read_sample(
    counts: Counts,
    rows: NDArray,
    size_factors: NDArray,
    units: Units,
    genes: NDArray | None,
    n_top_genes: int,
) -> Sample:
    matrix = counts.take(rows)
    genes = variable_genes(matrix, n_top_genes) if genes is None else genes
    unit = units.of_cell[rows].astype(np.int64)
    return Sample(
        rows, genes, Cells.of(select_genes(matrix, genes), size_factors[rows], unit, units.batch)
    )
