"""Checks that the sampler targets the posterior. Tests run them briefly, benchmarks at length."""

from copy import deepcopy
from itertools import product

import numpy as np
from scipy import special

from scsc._mcmc.nested_weights import update_weights
from scsc._wu_luo.moves.cell_labels import update_cell_labels
from scsc._wu_luo.moves.effects import update_effects
from scsc._wu_luo.moves.hierarchy import update_hierarchy
from scsc._wu_luo.moves.markers import update_markers
from scsc._wu_luo.moves.noise import NoiseMoves
from scsc._wu_luo.moves.split_merge import split_or_merge
from scsc._wu_luo.moves.subgroups import update_subgroups
from scsc._wu_luo.position import GeneParameters
from scsc._wu_luo.sweep import Periods, Sweeper
from tests._wu_luo import reference

SUBJECT = np.array([0, 0, 0, 1, 1, 2, 2, 3])
LOG_SIZE = np.array([0.1, -0.4, 0.3, 0.0, 0.6, -0.2, 0.2, -0.5])
PRIORS = reference.MILD_PRIORS


def _groups(position, likelihood):
    return likelihood.group(position.states, position.subgroups, position.genes)


def _noise(position, likelihood):
    groups = _groups(position, likelihood)
    current = likelihood.by_gene(groups, position.genes)
    return NoiseMoves(position, likelihood, groups, PRIORS, current)


# Each takes a position, a likelihood and guides.
MOVES = {
    "effects": lambda p, x, g: update_effects(p, x, _groups(p, x), 2),
    "cell labels": lambda p, x, g: update_cell_labels(p, x),
    "weights": lambda p, x, g: update_weights(p.weights, p.composition(SUBJECT), PRIORS, x.rng),
    "priors of the effects": lambda p, x, g: update_hierarchy(p, PRIORS, x.rng),
    "noise": lambda p, x, g: _noise(p, x).update_genes(g.noise),
    "dropout level with the genes": lambda p, x, g: _noise(p, x).shift_level(g.noise),
    "dropout level given the genes": lambda p, x, g: _noise(p, x).redraw_level(),
    "split-merge": lambda p, x, g: split_or_merge(p, x, g.embedding),
    "subgroups": lambda p, x, g: update_subgroups(p, x, PRIORS, g.anchor),
    "markers": lambda p, x, g: update_markers(p, x, _groups(p, x), PRIORS),
}


def _statistics(position, likelihood):
    """Functions of the parameters and counts that ignore empty states and subgroups."""
    genes, weights, level = position.genes, position.weights, position.dropout_level
    states, subgroups = position.states, position.subgroups[SUBJECT]
    values = [likelihood.by_gene(_groups(position, likelihood), genes).mean()]
    for effects, prior in (
        (genes.state_effects[:, states], position.state_prior),
        (genes.subgroup_effects[:, subgroups], position.subgroup_prior),
    ):
        values += effects.mean(), effects.var(), prior.mean, np.log(prior.variance)
        values.append(((effects - prior.mean) ** 2 / prior.variance).mean())
    values += [
        np.log(genes.variance).mean(),
        np.log(genes.variance).var(),
        *genes.dropout.mean(axis=0),
        *((genes.dropout - level) ** 2).mean(axis=0),
        *level,
        *level**2,
        genes.is_marker.mean(),
        position.marker_share * genes.is_marker.mean(),
        np.log(weights.alpha),
        np.log(weights.concentration),
        weights.shared[weights.stick_order[0]],
        weights.shared[states].mean(),
        len(set(states)),
        np.mean(states[:, None] == states),
        len(set(subgroups)),
        np.mean(subgroups == 0),
    ]
    return np.array(values, float)


def geweke(variant, move, n_replicates, n_steps=3, seed=0):
    """The largest z-score of a change that a move makes to the joint law of parameters and counts.

    Each replicate starts from an exact draw of that law, so a correct move changes no mean.
    """
    # Many genes sharpen the tests of their own moves, but would leave no doubt about the labels.
    rng, n_genes = np.random.default_rng(seed), 60 if move in ("effects", "noise") else 3
    draws = reference.draw_prior(reference.tiny_settings(variant), n_genes, n_replicates, rng)
    guides, changes = reference.arbitrary_guides(n_genes, SUBJECT), []
    for index in range(n_replicates):
        start = reference.draw_position(reference.one_draw(draws, index), SUBJECT, rng)
        subgroups = start.subgroups[SUBJECT]
        counts = reference.draw_counts(start.genes, start.states, subgroups, LOG_SIZE, rng)
        likelihood, moved = reference.likelihood_of(counts, LOG_SIZE, SUBJECT, rng), deepcopy(start)
        for _ in range(n_steps):
            MOVES[move](moved, likelihood, guides)
        changes.append(_statistics(moved, likelihood) - _statistics(start, likelihood))
    changes = np.array(changes)
    changed = changes.std(axis=0) > 1e-8
    assert changed.any(), "the move never moved"
    scores = changes.mean(axis=0)[changed] / changes.std(axis=0)[changed] * np.sqrt(n_replicates)
    return np.abs(scores).max()


_COUNTS = np.array([[0, 5], [1, 3], [6, 0], [4, 2]])
_SUBJECT = np.array([0, 0, 1, 1])


def _events(states, subgroups):
    """Which cells are together, how many states there are, and where the subjects are."""
    pairs = [states[a] == states[b] for a in range(len(states)) for b in range(a)]
    sizes = [len(set(states)) == count for count in (1, 2, 3)]
    return np.array([*pairs, *sizes, subgroups[0] == subgroups[1], subgroups[0] == 0], float)


def enumerated(variant, n_prior_draws, seed=0):
    """Posterior probabilities of ``_events``: all labels enumerated, the rest from prior draws."""
    settings = reference.tiny_settings(variant)
    draws = reference.draw_prior(settings, 2, n_prior_draws, np.random.default_rng(seed))
    means = draws["state_effects"][..., None] + draws["subgroup_effects"][:, :, None]
    likelihood = np.ones((len(_COUNTS), n_prior_draws, *means.shape[2:]))
    for (cell, gene), count in np.ndenumerate(_COUNTS):
        noise = (draws[name][:, gene, None, None] for name in ("variance", "dropout"))
        likelihood[cell] *= reference.small_count_mass(
            count, means[:, gene] + LOG_SIZE[cell], *noise
        )
    shape, total, evidence = draws["gamma"][:, None] * draws["xi"], 0, 0
    for subgroups in product(range(3), repeat=2):
        of_subgroups = draws["phi"][:, subgroups].prod(axis=1)
        for states in product(range(3), repeat=len(_COUNTS)):
            weight, seen = of_subgroups, np.zeros((3, 3))
            for cell, (state, subgroup) in enumerate(
                zip(states, np.take(subgroups, _SUBJECT), strict=True)
            ):
                urn = (shape[:, state] + seen[subgroup, state]) / (
                    draws["gamma"] + seen[subgroup].sum()
                )
                weight = weight * urn * likelihood[cell, :, state, subgroup]
                seen[subgroup, state] += 1
            total, evidence = (
                total + weight.sum() * _events(states, subgroups),
                evidence + weight.sum(),
            )
    return total / evidence


def sampled(variant, n_sweeps, seed=0):
    """The same probabilities from the sampler."""
    rng, settings = np.random.default_rng(seed), reference.tiny_settings(variant)
    draw = reference.one_draw(reference.draw_prior(settings, 2, 1, rng), 0)
    position = reference.draw_position(draw, _SUBJECT, rng)
    likelihood = reference.likelihood_of(_COUNTS, LOG_SIZE[:4], _SUBJECT, rng)
    guides = reference.arbitrary_guides(2, _SUBJECT)
    sweeper, events = Sweeper(position, likelihood, settings, guides, Periods(1, 1, 1, 1)), []
    for _ in range(n_sweeps):
        sweeper.sweep()
        events.append(_events(position.states, position.subgroups))
    return np.mean(events[n_sweeps // 20 :], axis=0)


def likelihood_errors(n_cases, seed=0):
    """Errors in log of the tabulated likelihood, for zeros and for counts up to 1e6.

    Cases are random, with the count within four standard deviations of its mean.
    """
    rng, errors = np.random.default_rng(seed), {"zeros": [], "counts": []}
    first = np.zeros(1, int)
    for case in range(2 * n_cases):
        count = 0 if case % 2 else int(10 ** (6 * (case / (2 * n_cases - 2))))
        variance, log_size = 10 ** rng.uniform(-3, 0.7), rng.normal()
        dropout = rng.uniform(-4, 4), rng.uniform(-3, -0.7)
        spread = np.sqrt(variance + 1 / max(count, 1))
        eta = np.log(count) + spread * rng.uniform(-4, 4) if count else rng.uniform(-10, 5)
        exact = reference.log_mass(count, eta, variance, *dropout)
        if not count and exact < special.log_ndtr(-4):
            continue
        rows = [[eta - log_size]], [[0.0]], [variance], [dropout], [True]
        genes = GeneParameters(*map(np.array, rows))
        likelihood = reference.likelihood_of(np.array([[count]]), [log_size], first, rng)
        tabulated = likelihood.by_gene(likelihood.group(first, first, genes), genes)[0]
        errors["counts" if count else "zeros"].append(tabulated - exact)
    return {name: np.abs(values) for name, values in errors.items()}
