"""Gibbs updates of the cells' states, among the occupied ones."""

import math

import numpy as np
from numpy.typing import NDArray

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
    drawn = used[draw_states(position, likelihood, used, log_weights)]
    if known is not None:
        drawn = np.where(known < 0, drawn, known)
    if keep_states:
        _keep_last_cells(drawn, position.states, sizes)
    position.states = drawn


def draw_states(
    position: Position, likelihood: CountLikelihood, used: NDArray, log_weights: NDArray
) -> NDArray:
    """Indices into ``used``, drawn given subgroups x ``used`` log weights."""
    scores = likelihood.by_cell(position.genes, used, position.subgroups)
    subject, uniform = likelihood.counts.subject, likelihood.rng.random(len(scores))
    by_subject, drawn = (
        np.ascontiguousarray(log_weights[position.subgroups]),
        np.empty_like(subject),
    )
    likelihood.chain.for_blocks(
        lambda *span: _draw_rows(span, scores, by_subject, subject, uniform, drawn), len(drawn)
    )
    return drawn


@lean_kernel
def _draw_rows(
    span: tuple[int, int],
    scores: NDArray,
    log_weights: NDArray,
    subject: NDArray,
    uniform: NDArray,
    drawn: NDArray,
) -> None:
    for cell in range(span[0], span[1]):
        row, weights = scores[cell], log_weights[subject[cell]]
        best, total = -np.inf, 0.0
        for state in range(len(row)):
            best = max(best, row[state] + weights[state])
        for state in range(len(row)):
            log_odds = row[state] + weights[state] - best
            total += math.exp(log_odds) if log_odds > -30 else 0.0
            row[state] = total
        threshold, state = uniform[cell] * row[len(row) - 1], 0
        while row[state] <= threshold and state < len(row) - 1:
            state += 1
        drawn[cell] = state


@lean_kernel
def _keep_last_cells(drawn: NDArray, current: NDArray, sizes: NDArray) -> None:
    for cell in range(len(drawn)):
        if sizes[current[cell]] == 1:
            drawn[cell] = current[cell]
        sizes[current[cell]] -= 1
        sizes[drawn[cell]] += 1
