"""Split a state in two, or merge two, with new effects."""

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.embedding import two_means
from scsc._two_level.engine import Engine
from scsc._two_level.moves.laplace import fit_effects, log_importance, propose_effects
from scsc._two_level.moves.metropolis import accepts
from scsc._two_level.moves.weights import log_label_prior
from scsc._two_level.state import State


def split_or_merge(state: State, engine: Engine, embedding: NDArray) -> None:
    """Pick two cells; split their state if they share one, and merge their states if not."""
    rng, states, weights = engine.rng, state.states, state.weights
    if len(states) < 2:
        return
    anchors = rng.choice(len(states), 2, replace=False)
    slots = states[anchors]
    splitting = slots[0] == slots[1]
    free = np.where(state.sizes() == 0, weights.shared, 0)
    if splitting and not free.any():
        return
    if splitting:
        slots[1] = rng.choice(len(free), p=free / free.sum())
    free[slots[1]] = weights.shared[slots[1]]

    members = np.flatnonzero((states == slots[0]) | (states == slots[1]))
    seeds = np.searchsorted(members, anchors)
    log_odds = two_means(embedding[members], seeds)
    log_odds[seeds] = -np.inf, np.inf
    drawn = rng.logistic(size=len(members)) < log_odds
    side = drawn if splitting else states[members] == slots[1]
    log_proposal = -np.logaddexp(0, np.where(side, -log_odds, log_odds)).sum()
    log_proposal += np.log(free[slots[1]] / free.sum())

    apart, apart_effects = _weigh(state, engine, members, side.astype(int), slots, splitting)
    joined, joined_effects = _weigh(state, engine, members, 0 * side, slots, not splitting)
    log_ratio = apart - joined - log_proposal
    if accepts(log_ratio if splitting else -log_ratio, rng):
        state.states = states.copy()
        state.states[members] = slots[side * splitting * 1]
        state.genes.effects[:, slots] = apart_effects if splitting else joined_effects


def _weigh(
    state: State, engine: Engine, members: NDArray, side: NDArray, slots: NDArray, is_new: bool
) -> tuple[float, NDArray]:
    """Log posterior over the proposal of the effects, with the members on these sides."""
    labels = np.full(len(state.states), -1)
    labels[members] = side
    genes = state.genes._replace(effects=state.genes.effects.take(slots, axis=1))
    groups = engine.group(labels, state.column_of_unit, genes)
    laplace = fit_effects(engine, groups, genes, state.priors)
    if is_new:
        genes.effects[genes.is_marker] = propose_effects(laplace, genes.is_marker, engine.rng)[
            genes.is_marker
        ]
    importance = log_importance(engine, groups, genes, state.priors, laplace)[genes.is_marker]

    # Other states' cells change the prior of the labels by the same constant on both sides.
    pairs = 2 * state.column_of_unit[engine.cells.unit[members]] + side
    composition = np.bincount(pairs, minlength=2 * genes.offsets.shape[1]).reshape(-1, 2)
    labels_prior = log_label_prior(
        composition, state.weights.shared[slots], state.weights.concentration
    )
    return importance.sum() + labels_prior, genes.effects
