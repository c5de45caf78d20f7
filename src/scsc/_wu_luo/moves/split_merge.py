"""Split a state in two, or merge two, with new effects (after Jain and Neal 2007)."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.metropolis import accepts
from scsc._mcmc.nested_weights import log_label_prior
from scsc._posterior.two_means import two_means
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.laplace import climb_from_prior, log_importance
from scsc._wu_luo.position import Position


def split_or_merge(position: Position, likelihood: CountLikelihood, embedding: NDArray) -> bool:
    """Pick two cells; split their state if they share one, and merge their states if not.

    Returns whether that was accepted.
    """
    rng, states, weights = likelihood.rng, position.states, position.weights
    if len(states) < 2:
        return False
    anchors = rng.choice(len(states), 2, replace=False)
    slots = states[anchors]
    splitting = slots[0] == slots[1]
    free = np.where(position.sizes() == 0, weights.shared, 0)
    if splitting and not free.any():
        return False
    if splitting:
        slots[1] = rng.choice(len(free), p=free / free.sum())
    free[slots[1]] = weights.shared[slots[1]]

    members = np.flatnonzero((states == slots[0]) | (states == slots[1]))
    log_odds = _log_odds_of_second(embedding[members], np.searchsorted(members, anchors))
    drawn = rng.logistic(size=len(members)) < log_odds
    second = drawn if splitting else states[members] == slots[1]
    log_proposal = -np.logaddexp(0, np.where(second, -log_odds, log_odds)).sum()
    log_proposal += np.log(free[slots[1]] / free.sum())

    sides = second.astype(int), np.zeros(len(members), int)
    apart, apart_effects = _weigh(position, likelihood, members, sides[0], slots, splitting)
    joined, joined_effects = _weigh(position, likelihood, members, sides[1], slots, not splitting)
    log_ratio = apart - joined - log_proposal
    if not accepts(log_ratio if splitting else -log_ratio, rng):
        return False
    position.states = states.copy()
    position.states[members] = slots[sides[0] if splitting else sides[1]]
    position.genes.state_effects[:, slots] = apart_effects if splitting else joined_effects
    return True


def _log_odds_of_second(points: NDArray, seeds: NDArray) -> NDArray:
    """Linear discriminant analysis along the line between the centres of 2-means."""
    second, centres = two_means(points, seeds)
    along = (points - centres.mean(axis=0)) @ (centres[1] - centres[0])
    gap = np.square(centres[1] - centres[0]).sum()
    spread = np.mean(np.square(along - np.where(second, gap, -gap) / 2)) + gap**2 / len(points) / 4
    log_odds = along * gap / (spread + 1e-12)
    log_odds[seeds] = -np.inf, np.inf
    return log_odds


def _weigh(
    position: Position,
    likelihood: CountLikelihood,
    members: NDArray,
    side: NDArray,
    slots: NDArray,
    is_new: bool,
) -> tuple[float, NDArray]:
    """Log posterior over the proposal of the effects, with the members on these sides."""
    labels, prior, weights = (
        np.full(len(position.states), -1),
        position.state_prior,
        position.weights,
    )
    labels[members] = side
    effects, is_marker = position.genes.state_effects.take(slots, axis=1), position.genes.is_marker
    genes = position.genes._replace(state_effects=effects)
    groups = likelihood.group(labels, position.subgroups, genes)
    laplace = climb_from_prior(likelihood, groups, genes, prior)
    if is_new:
        effects[is_marker] = laplace.draw(is_marker, likelihood.rng)[is_marker]
    importance = log_importance(likelihood, groups, genes, prior, laplace)[is_marker].sum()

    # Other states' cells change the prior of the labels by the same constant on both sides.
    pairs = 2 * position.subgroups[likelihood.counts.subject[members]] + side
    composition = np.bincount(pairs, minlength=2 * genes.subgroup_effects.shape[1]).reshape(-1, 2)
    labels_prior = log_label_prior(composition, weights.shared[slots], weights.concentration)
    return importance + labels_prior, effects
