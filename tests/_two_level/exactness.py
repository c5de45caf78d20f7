"""Checks that the sampler targets the posterior. Tests run them briefly, benchmarks at length."""

from copy import deepcopy
from itertools import product

import numpy as np
from scipy import special

from scsc._two_level.moves.cell_labels import update_cell_labels
from scsc._two_level.moves.effects import EFFECTS
from scsc._two_level.moves.hierarchy import update_hierarchy
from scsc._two_level.moves.markers import update_markers
from scsc._two_level.moves.noise import update_dropout_level, update_noise
from scsc._two_level.moves.split_merge import split_or_merge
from scsc._two_level.moves.subgroups import update_subgroups
from scsc._two_level.moves.weights import update_weights
from scsc._two_level.sweep import Sampler, Schedule, offset_steps
from tests._two_level import reference

UNIT = np.array([0, 0, 0, 1, 1, 2, 2, 3])
LOG_SIZE = np.array([0.1, -0.4, 0.3, 0.0, 0.6, -0.2, 0.2, -0.5])
EMBEDDING = np.random.default_rng(0).normal(size=(len(UNIT), 4)).astype(np.float32)


def _groups(state, engine):
    return engine.group(state.states, state.column_of_unit, state.genes)


def _with_likelihood(move):
    def apply(state, engine, model):
        groups = _groups(state, engine)
        move(state, engine, groups, model.priors, engine.evaluate(groups, state.genes).total)

    return apply


MOVES = {
    "effects": lambda s, e, m: e.sample(_groups(s, e), s.genes, s.priors, [EFFECTS]),
    "offsets": lambda s, e, m: e.sample(_groups(s, e), s.genes, s.priors, offset_steps(s)),
    "cell_labels": lambda s, e, m: update_cell_labels(s, e),
    "weights": lambda s, e, m: update_weights(s.weights, s.composition(UNIT), m.priors, e.rng),
    "hierarchy": lambda s, e, m: update_hierarchy(s, m, _groups(s, e), e.rng),
    "noise": _with_likelihood(update_noise),
    "dropout_level": _with_likelihood(update_dropout_level),
    "split_merge": lambda s, e, m: split_or_merge(s, e, EMBEDDING),
    "markers": lambda s, e, m: update_markers(s, e, _groups(s, e), m.priors),
    "subgroups": update_subgroups,
}


def moves_of(variant):
    absent = {"markers": not variant.endswith("_vs"), "subgroups": variant.startswith("cohort")}
    return [name for name in MOVES if not absent.get(name)]


def _statistics(state, engine):
    """Functions of the parameters and counts that ignore empty states and subgroups."""
    genes, priors, weights = state.genes, state.priors, state.weights
    effects, columns = genes.effects[:, state.states], state.column_of_unit[UNIT]
    offsets, away = genes.offsets[:, columns], effects - priors.effect_mean[:, None]
    values = [
        engine.evaluate(_groups(state, engine), genes).total.mean(),
        effects.mean(),
        effects.var(),
        (away**2 / priors.effect_variance[:, None]).mean(),
        offsets.mean(),
        (offsets**2).mean(),
        ((offsets - priors.offset_mean[:, columns]) ** 2 / priors.offset_variance[:, None]).mean(),
        *(values.mean() for values in (priors.effect_mean, priors.offset_mean, genes.is_marker)),
        *(
            np.log(v).mean()
            for v in (priors.effect_variance, priors.offset_variance, genes.variance)
        ),
        np.log(genes.variance).var(),
        *genes.dropout.mean(axis=0),
        *((genes.dropout - state.dropout_level) ** 2).mean(axis=0),
        *state.dropout_level,
        *state.dropout_level**2,
        state.marker_share * genes.is_marker.mean(),
        np.log(weights.alpha),
        np.log(weights.concentration),
        weights.shared[weights.stick_order[0]],
        weights.shared[state.states].mean(),
        len(set(state.states)),
        np.mean(state.states[:, None] == state.states),
        len(set(columns)),
        np.mean(columns == 0),
    ]
    return np.array(values, float)


def geweke(variant, move, n_replicates, n_steps=3, seed=0):
    """The largest z-score of a change that a move makes to the joint law of parameters and counts.

    Each replicate starts from an exact draw of that law, so a correct move changes no mean.
    """
    rng, model = np.random.default_rng(seed), reference.tiny_model(variant, UNIT.max() + 1)
    # Many genes sharpen the test of the effects, but would leave no doubt about the labels.
    n_genes = 60 if move in ("effects", "offsets") else 3
    draws, changes = reference.draw_prior(model, n_genes, n_replicates, rng), []
    for index in range(n_replicates):
        draw = reference.one_draw(draws, index)
        columns, states = reference.draw_labels(draw, model, UNIT, rng)
        state = reference.as_state(draw, model, columns, states)
        counts = reference.draw_counts(state.genes, states, columns[UNIT], LOG_SIZE, rng)
        engine, moved = reference.engine_for(counts, LOG_SIZE, UNIT, rng), deepcopy(state)
        for _ in range(n_steps):
            MOVES[move](moved, engine, model)
        changes.append(_statistics(moved, engine) - _statistics(state, engine))
    changes = np.array(changes)
    changed = changes.std(axis=0) > 1e-8
    assert changed.any(), "the move never moved"
    scores = changes.mean(axis=0)[changed] / changes.std(axis=0)[changed] * np.sqrt(n_replicates)
    return np.abs(scores).max()


_COUNTS = np.array([[0, 5], [1, 3], [6, 0], [4, 2]])
_UNIT = np.array([0, 0, 1, 1])


def _events(states, columns):
    """Which cells are together, how many states there are, and where the subjects are."""
    pairs = [states[a] == states[b] for a in range(len(states)) for b in range(a)]
    sizes = [len(set(states)) == count for count in (1, 2, 3)]
    return np.array([*pairs, *sizes, columns[0] == columns[1], columns[0] == 0], float)


def enumerated(variant, n_prior_draws, seed=0):
    """Posterior probabilities of ``_events``: all labels enumerated, the rest from prior draws."""
    model = reference.tiny_model(variant, 2)
    draws = reference.draw_prior(model, 2, n_prior_draws, np.random.default_rng(seed))
    means = draws["effects"][..., None] + draws["offsets"][:, :, None]
    likelihood = np.ones((len(_COUNTS), n_prior_draws, *means.shape[2:]))
    for (cell, gene), count in np.ndenumerate(_COUNTS):
        noise = (draws[name][:, gene, None, None] for name in ("variance", "dropout"))
        likelihood[cell] *= reference.small_count_mass(
            count, means[:, gene] + LOG_SIZE[cell], *noise
        )
    shape, total, evidence = draws["gamma"][:, None] * draws["xi"], 0, 0
    for columns in product(range(3), repeat=2) if model.original else [(0, 1)]:
        of_columns = draws["phi"][:, columns].prod(axis=1) if model.original else 1
        for states in product(range(3), repeat=len(_COUNTS)):
            weight, seen = of_columns, np.zeros((3, 3))
            for cell, (state, column) in enumerate(
                zip(states, np.take(columns, _UNIT), strict=True)
            ):
                urn = (shape[:, state] + seen[column, state]) / (
                    draws["gamma"] + seen[column].sum()
                )
                weight = weight * urn * likelihood[cell, :, state, column]
                seen[column, state] += 1
            total, evidence = (
                total + weight.sum() * _events(states, columns),
                evidence + weight.sum(),
            )
    return total / evidence


def sampled(variant, n_sweeps, seed=0):
    """The same probabilities from the sampler."""
    rng, model = np.random.default_rng(seed), reference.tiny_model(variant, 2)
    draw = reference.one_draw(reference.draw_prior(model, 2, 1, rng), 0)
    state = reference.as_state(draw, model, *reference.draw_labels(draw, model, _UNIT, rng))
    engine = reference.engine_for(_COUNTS, LOG_SIZE[:4], _UNIT, rng)
    sampler, events = Sampler(state, engine, model, EMBEDDING[:4], Schedule()), []
    for _ in range(n_sweeps):
        sampler.sweep()
        events.append(_events(state.states, state.column_of_unit))
    return np.mean(events[n_sweeps // 20 :], axis=0)


def likelihood_errors(n_cases, seed=0):
    """Errors in log of the tabulated likelihood, for zeros and for counts up to 1e6.

    Cases are random, with the count within four standard deviations of its mean.
    """
    rng, errors = np.random.default_rng(seed), {"zeros": [], "counts": []}
    model = reference.tiny_model("cohort", 1)
    draw = reference.one_draw(reference.draw_prior(model, 1, 1, rng), 0)
    genes = reference.as_state(draw, model, np.zeros(1, int), np.zeros(1, int)).genes
    for case in range(2 * n_cases):
        count = 0 if case % 2 else int(10 ** (6 * (case / (2 * n_cases - 2))))
        variance, log_size = 10 ** rng.uniform(-3, 0.7), rng.normal()
        dropout = rng.uniform(-4, 4), rng.uniform(-3, -0.7)
        spread = np.sqrt(variance + 1 / max(count, 1))
        eta = np.log(count) + spread * rng.uniform(-4, 4) if count else rng.uniform(-10, 5)
        exact = reference.log_mass(count, eta, variance, *dropout)
        if not count and exact < special.log_ndtr(-4):
            continue
        genes.effects[:], genes.offsets[:] = eta - log_size, 0
        genes.variance[:], genes.dropout[:] = variance, dropout
        engine = reference.engine_for(np.array([[count]]), [log_size], np.zeros(1, int), rng)
        groups = engine.group(np.zeros(1, int), np.zeros(1, int), genes)
        errors["counts" if count else "zeros"].append(
            engine.evaluate(groups, genes).total[0] - exact
        )
    return {name: np.abs(values) for name, values in errors.items()}
