"""Gibbs updates of the cells' states, among the occupied ones."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.categorical import draw_states
from scsc._mcmc.jit import lean_kernel
from scsc._mcmc.nested_weights import log_gamma_draws
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.position import Position


def update_cell_labels(
    position: Position,
    likelihood: CountLikelihood,
    known: NDArray | None = None,
    *,
    keep_states: bool = True,
) -> None:
    """Redraw each cell's state, unless it is ``known`` (not -1).

    The last cell of a state stays, because only split-merge can bring a state back. The search
    lifts this with ``keep_states=False``.
    """
    if known is not None and known.min() >= 0:
        return
    composition, weights = position.composition(likelihood.counts.subject), position.weights
    sizes = composition.sum(axis=0)
    used = np.flatnonzero(sizes)
    log_weights = log_gamma_draws(
        weights.concentration * weights.shared[used] + composition[:, used], likelihood.rng
    )
    drawn = draw_labels(position, likelihood, used, log_weights)
    if known is not None:
        drawn = np.where(known < 0, drawn, known)
    if keep_states:
        _keep_last_cells(drawn, position.states, sizes)
    position.states = drawn


def draw_labels(
    position: Position, likelihood: CountLikelihood, used: NDArray, log_weights: NDArray
) -> NDArray:
    """One of the states ``used`` for each cell, given subgroups x ``used`` log weights."""
    scores = likelihood.by_cell(position.genes, used, position.subgroups)
    subject, uniform = likelihood.counts.subject, likelihood.rng.random((len(scores), 1))
    by_subject, drawn = log_weights[position.subgroups], np.empty_like(subject)

    def draw_block(start: int, stop: int) -> None:
        log_odds = scores[start:stop]
        log_odds += by_subject.take(subject[start:stop], axis=0)
        drawn[start:stop] = draw_states(log_odds, uniform[start:stop])[:, 0]

    likelihood.chain.for_blocks(draw_block, len(drawn), scores.size)
    return used[drawn]


@lean_kernel
def _keep_last_cells(drawn: NDArray, current: NDArray, sizes: NDArray) -> None:
    for cell in range(len(drawn)):
        if sizes[current[cell]] == 1:
            drawn[cell] = current[cell]
        sizes[current[cell]] -= 1
        sizes[drawn[cell]] += 1
