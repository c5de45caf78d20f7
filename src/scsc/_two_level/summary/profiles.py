"""What the tree of cell types knows about a set of cells. All of it adds up over sets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import lean_kernel
from scsc._posterior.partitions import contingency
from scsc._sums import means_by
from scsc._two_level.cells import Cells

_ALIGNMENT_STEPS = 10
_PRIOR_CELLS = 5


class Profiles(NamedTuple):
    """One row per set of cells."""

    by_unit: NDArray
    """Numbers of cells."""
    counts: NDArray
    """By gene, like ``detected`` (cells with a count) and ``exposure`` (sizes times offsets)."""
    detected: NDArray
    exposure: NDArray
    position: NDArray
    """Sum of the cells' embeddings, less their units' shifts; ``scatter`` sums outer products."""
    scatter: NDArray

    def take(self, rows: NDArray | int) -> "Profiles":
        return Profiles(*(values[rows] for values in self))


def profile_states(cells: Cells, states: NDArray, offsets: NDArray, embedding: NDArray) -> Profiles:
    """``states`` are codes without gaps, and ``offsets`` are genes x units."""
    by_unit = contingency(states, cells.unit)
    tallies = np.zeros((cells.n_genes, len(by_unit), 2))
    _tally(cells, states, tallies)
    exposure = contingency(states, cells.unit, np.exp(cells.log_size)) @ np.exp(offsets.T)

    state_sizes, unit_sizes = by_unit.sum(axis=1)[:, None], by_unit.sum(axis=0)[:, None]
    state_means, unit_means = means_by(states, embedding), means_by(cells.unit, embedding)
    shifts = np.zeros(unit_means.shape)
    for _ in range(_ALIGNMENT_STEPS):
        centres = state_means - by_unit @ shifts / state_sizes
        shifts = (unit_means * unit_sizes - by_unit.T @ centres) / (unit_sizes + _PRIOR_CELLS)
    position, scatter = [], []
    for members in np.split(np.argsort(states, kind="stable"), np.cumsum(state_sizes)[:-1]):
        aligned = embedding[members] - shifts[cells.unit[members]]
        position.append(aligned.sum(axis=0))
        scatter.append(aligned.T @ aligned)
    counts, detected = np.ascontiguousarray(tallies.T)
    return Profiles(by_unit, counts, detected, exposure, np.array(position), np.array(scatter))


@lean_kernel
def _tally(cells: Cells, states: NDArray, tallies: NDArray) -> None:
    for gene in range(len(tallies)):
        for entry in range(
            np.uint64(cells.gene_start[gene]), np.uint64(cells.gene_start[gene + 1])
        ):
            state = np.uint64(states[cells.cell[entry]])
            tallies[gene, state, 0] += cells.counts[entry]
            tallies[gene, state, 1] += 1
