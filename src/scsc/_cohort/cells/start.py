"""A chain's start: tiles of the components, whose borders the genes then correct."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.neighbours import count_contacts
from scsc._cohort.cells.rates import tile_rates
from scsc._cohort.cells.sampler import Sampler
from scsc._cohort.cells.sparse import Rows
from scsc._mcmc.categorical import draw_states
from scsc._mcmc.jit import lean_kernel
from scsc._posterior.kmeans import LLOYD_STEPS, halve, reassign
from scsc._posterior.partitions import without_gaps
from scsc._sums import means_by

_SHARES = (1 / 128, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 0.42, 0.66, 0.84, 0.94, 1.0)
"""Of the tiles, after each round. The steps shrink, as ever fewer clear cuts are left to make."""
_PRIOR_COUNTS = 2  # A tile borrows this much from those that it touches, for each gene.


def first_tiles(
    points: NDArray, labels: NDArray, n_tiles: int, rng: np.random.Generator
) -> NDArray:
    """Bisecting k-means with only its clearest cuts, or a common type would take all tiles."""
    goals = np.unique(np.ceil(np.multiply(_SHARES, n_tiles)).astype(int))
    for goal in goals[goals > labels.max() + 1]:
        halves = halve(points, labels, 2 * labels.max() + 2, rng)
        labels = _keep_clearest(points, labels, halves, goal)
        for _ in range(LLOYD_STEPS):
            labels = reassign(points, labels)
    return labels


def correct_borders(sampler: Sampler, neighbours: NDArray) -> None:
    """Draw every cell's tile as if its own counts were not in that tile's rates.

    Under Gibbs sweeps they are, and they hold a cell in a small tile wherever it starts.
    """
    cells, tiles, exposure = sampler.cells, sampler.states, sampler.exposure()
    sums, sizes = sampler.sums.astype(np.float32), np.bincount(tiles, minlength=sampler.n_states)
    touching = count_contacts(tiles, neighbours, len(sizes)) / np.maximum(sizes, 1)
    np.fill_diagonal(touching, 0)
    touching = touching.astype(np.float32)
    around = tile_rates(touching @ sums, touching @ exposure, 1 / sampler.prior_exposure, 1)
    rates, shapes = tile_rates(sums, exposure, around, _PRIOR_COUNTS), sums + _PRIOR_COUNTS
    log_weights = np.where(sizes > 0, sampler.log_proportions, -np.inf)
    log_odds = Scorer.of(rates, sampler.factors, log_weights).log_odds(cells)

    # Without the cell, its own genes have lower rates, and the tile expects less of it.
    own_share = (rates * rates * exposure / shapes).sum(axis=1)
    own_share /= np.bincount(tiles, cells.size, len(sizes)) + 1e-9
    change = np.square(cells.size) * own_share[tiles]
    _add_own_loss(cells.damped, tiles, shapes, change)
    log_odds[np.arange(len(tiles)), tiles] += change
    sampler.move(slice(None), draw_states(log_odds, sampler.rng.random((len(tiles), 1)))[:, 0])


def _keep_clearest(points: NDArray, labels: NDArray, halves: NDArray, n_tiles: int) -> NDArray:
    """Undo all cuts but those whose halves lie furthest apart for their spread and size."""
    n_before, (kept, first, sizes) = labels.max() + 1, np.unique(halves, True, False, True)
    if len(kept) <= n_tiles:
        return halves
    old, new, centres = labels[first[n_before:]], kept[n_before:], means_by(halves, points)
    spread = np.bincount(labels, np.einsum("ij,ij->i", points, points)) / np.bincount(labels)
    spread -= np.square(means_by(labels, points)).sum(axis=1)
    clarity = np.square(centres[old] - centres[new]).sum(axis=1) / (spread[old] + 1e-9)
    clarity /= np.sqrt(1 / sizes[old] + 1 / sizes[new])
    undone = np.argsort(-clarity, kind="stable")[max(n_tiles - n_before, 0) :]
    kept[new[undone]] = old[undone]
    return without_gaps(kept[halves])


@lean_kernel
def _add_own_loss(damped: Rows, tiles: NDArray, shapes: NDArray, change: NDArray) -> None:
    """Over a cell's genes, y log(1 - y / shape), by Pade's approximation."""
    for cell in range(len(tiles)):
        shape, total = shapes[tiles[cell]], np.float32(0)
        for entry in range(damped.start[cell], damped.start[cell + 1]):
            y = damped.value[entry]
            total += y * y / (shape[damped.gene[entry]] - np.float32(0.5) * y)
        change[cell] -= total
