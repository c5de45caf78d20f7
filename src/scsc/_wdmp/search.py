"""The warm-up search that makes a chain forget its start.

In many dimensions a random split is almost never accepted, so a chain keeps the number of
components that it started with. The search splits every component by force, lets the halves
settle, and takes back the splits that did not pay. It is no Markov chain, and no draw is kept.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._posterior.partitions import without_gaps
from scsc._wdmp.allocation import allocate
from scsc._wdmp.atoms import draw_atoms
from scsc._wdmp.halving import halve_at_gaps, subdivide
from scsc._wdmp.joining import MANY_DIMENSIONS, Joiner
from scsc._wdmp.merging import merge_needless, merge_within_clusters
from scsc._wdmp.mixture import new_mixture
from scsc._wdmp.state import Items, MixtureModel, MixtureState

SWEEPS_PER_ROUND = 8
_SEARCHED_ITEMS = 8000
_AFFORDABLE_WORK, _ALWAYS_AFFORDABLE = 3e9, 20  # Items x components x dimensions^2; components.
_MISFIT_SHARE, _MISFIT_PIECES = 0.005, 4


def search(
    model: MixtureModel, items: Items, labels: NDArray, n_rounds: int, joiner: Joiner, chain: Chain
) -> NDArray:
    """Improve on ``labels``, as if all items were in one group."""
    if len(labels) > _SEARCHED_ITEMS and n_rounds > 1:
        rows = chain.rng.permutation(len(labels))[:_SEARCHED_ITEMS]
        sample = items.take(rows)
        found = search(model, sample, without_gaps(labels[rows]), n_rounds - 1, joiner, chain)
        work = items.values.size * items.values.shape[1]
        at_most = max(int(_AFFORDABLE_WORK / work), _ALWAYS_AFFORDABLE)
        _, mixture = _as_one_group(sample, found)
        found = merge_within_clusters(model, mixture, joiner, at_most)[found]
        return settle(model, items, _extend(model, sample, found, items, chain), chain)
    for index in range(n_rounds):
        if index:
            labels = halve_at_gaps(items.values, labels, chain.rng)
        else:
            labels = subdivide(items.values, labels, most_pieces(items), chain.rng)
        labels = settle(model, items, labels, chain)
    return labels


def most_pieces(items: Items) -> int:
    """How finely a search starts. In many dimensions a piece costs more, and peaks form no rows."""
    return 96 if items.values.shape[1] < MANY_DIMENSIONS else 32


def settle(model: MixtureModel, items: Items, labels: NDArray, chain: Chain) -> NDArray:
    """A few Gibbs sweeps, then all merges that make the partition more probable."""
    items, mixture = _as_one_group(items, labels)
    for _ in range(SWEEPS_PER_ROUND):
        allocate(mixture, items, *_draw_parameters(model, mixture, chain.rng), chain)
        chain.tick()
    return merge_needless(model, mixture)[without_gaps(mixture.labels)]


def _extend(
    model: MixtureModel, sample: Items, labels: NDArray, items: Items, chain: Chain
) -> NDArray:
    """Label all items from a sample. Those that fit worst start components of their own.

    The sample may have missed a rare cluster, or a wild value.
    """
    weights, atoms = _draw_parameters(model, _as_one_group(sample, labels)[1], chain.rng)
    items, mixture = _as_one_group(items, np.zeros_like(items.group))
    allocate(mixture, items, weights, atoms, chain)
    labels, misfit = mixture.labels.astype(np.intp), np.empty(len(items.group))
    for component, atom in enumerate(atoms):
        rows = labels == component
        misfit[rows] = np.square(items.values[rows] @ atom[1:, 1:].T + atom[1:, 0]).sum(axis=1)
    worst = np.argsort(misfit)[-int(_MISFIT_SHARE * len(misfit)) :]
    pieces = subdivide(items.values[worst], np.zeros_like(worst), _MISFIT_PIECES, chain.rng)
    labels[worst] = len(atoms) + pieces
    return without_gaps(labels)


def _as_one_group(items: Items, labels: NDArray) -> tuple[Items, MixtureState]:
    items = items._replace(group=np.zeros_like(items.group))
    return items, new_mixture(items, 1, labels)


def _draw_parameters(
    model: MixtureModel, mixture: MixtureState, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Weights and atoms, given the labels of one group."""
    size = mixture.size[0]
    weights = rng.dirichlet(1 + mixture.counts[:size, 0])[:, None]
    return weights, draw_atoms(model, mixture.moments[:size], rng)
