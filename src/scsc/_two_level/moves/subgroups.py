"""The original model's subgroups, moved together with their effects.

A walk under a normal stand-in for the likelihood proposes subgroups. The effects keep their
standard scores under that stand-in, and the true likelihood has the last word.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.engine import Engine
from scsc._two_level.moves.metropolis import accepts
from scsc._two_level.moves.subgroup_walk import Walk, walk_subgroups
from scsc._two_level.state import Model, State

_STEPS_PER_SUBJECT = 30


def update_subgroups(state: State, engine: Engine, model: Model) -> None:
    assert state.tuning.anchor is not None
    rng, genes = engine.rng, state.genes
    subjects = describe_subjects(state, engine, state.tuning.anchor)
    walk = start_walk(state, model, subjects, state.column_of_unit, state.priors.offset_variance[0])
    mean = state.priors.offset_mean[0, 0]
    centre, spread = mean_posterior(walk)
    mean_score = (mean - centre) / spread
    centres, spreads = effect_posterior(walk, mean)
    scores = rng.standard_normal(centres.shape)
    scores[:, walk.sizes > 0] = ((genes.offsets - centres) / spreads)[:, walk.sizes > 0]
    before = _log_correction(state, engine, walk, genes.offsets)

    walk_subgroups(walk, _STEPS_PER_SUBJECT * max(len(subjects), 10), rng)
    centre, spread = mean_posterior(walk)
    mean = centre + spread * mean_score
    centres, spreads = effect_posterior(walk, mean)
    offsets = np.ascontiguousarray(centres + spreads * scores)
    offsets[:, 0] = 0
    if accepts(_log_correction(state, engine, walk, offsets) - before, rng):
        state.column_of_unit, genes.offsets[:] = walk.labels, offsets
        state.priors.offset_mean[:], state.priors.offset_variance[:] = mean, walk.variance


def describe_subjects(state: State, engine: Engine, anchor: NDArray) -> NDArray:
    """The subjects' rows of a ``Walk``, from the likelihood's derivatives at ``anchor``."""
    own = np.arange(anchor.shape[1])
    alone = replace(state, genes=state.genes._replace(offsets=anchor), column_of_unit=own)
    groups = engine.group(state.states, own, alone.genes)
    sums = engine.evaluate(groups, alone.genes, by_column=True).by_column
    information = np.maximum(sums[..., 2], 0)
    composition = alone.composition(engine.cells.unit)[:, groups.state_used]
    rows = np.column_stack([composition, information.T, (sums[..., 1] + information * anchor).T])
    return np.ascontiguousarray(rows)


def start_walk(
    state: State, model: Model, subjects: NDArray, labels: NDArray, variance: float
) -> Walk:
    priors, weights, n_slots = model.priors, state.weights, model.max_subgroups
    hyper = (
        weights.concentration,
        priors.subgroup_concentration,
        priors.subgroup_mean_centre,
        priors.subgroup_mean_variance,
        priors.subgroup_variance_shape,
        priors.subgroup_variance_scale,
    )
    return Walk(
        subjects=subjects,
        labels=labels.copy(),
        variance=np.array([variance]),
        state_shape=weights.concentration * weights.shared[state.sizes() > 0],
        hyper=tuple(map(float, hyper)),  # type: ignore[arg-type]
        subgroups=np.eye(n_slots)[labels].T @ subjects,
        sizes=np.bincount(labels, minlength=n_slots),
        terms=np.zeros((n_slots, 3)),
        members=np.zeros_like(labels),
        saved=np.zeros_like(labels),
    )


def mean_posterior(walk: Walk) -> tuple[float, float]:
    """Centre and standard deviation of the mean subgroup effect, under the stand-in."""
    information, pull = _quadratics(walk)[..., 1:]
    shrink = 1 / (1 + walk.variance * information)
    centre, spread = walk.hyper[2:4]
    precision = (information * shrink).sum() + 1 / spread
    return ((pull * shrink).sum() + centre / spread) / precision, precision**-0.5


def effect_posterior(walk: Walk, mean: float) -> tuple[NDArray, NDArray]:
    """The same for the genes x subgroups effects, given their mean."""
    information, pull = _quadratics(walk)
    precision = information + 1 / walk.variance
    return (pull + mean / walk.variance) / precision, precision**-0.5


def _quadratics(walk: Walk) -> NDArray:
    """(information, pull) x genes x subgroups."""
    rows = walk.subgroups[:, len(walk.state_shape) :] * (walk.sizes > 0)[:, None]
    return rows.T.reshape(2, -1, len(rows))


def _log_correction(state: State, engine: Engine, walk: Walk, offsets: NDArray) -> float:
    """The true log likelihood less the stand-in."""
    genes = state.genes._replace(offsets=offsets)
    true = engine.evaluate(engine.group(state.states, walk.labels, genes), genes).total.sum()
    information, pull = _quadratics(walk)
    return true - (offsets * (pull - information * offsets / 2)).sum()
