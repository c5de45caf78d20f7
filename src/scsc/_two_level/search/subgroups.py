"""From an offset per subject to the original model's subgroups."""

import numpy as np

from scsc._two_level.engine import Engine
from scsc._two_level.moves.subgroup_walk import walk_subgroups
from scsc._two_level.moves.subgroups import (
    describe_subjects,
    effect_posterior,
    mean_posterior,
    start_walk,
)
from scsc._two_level.state import Model, State

_STEPS_PER_SUBJECT = 100


def find_subgroups(state: State, engine: Engine, model: Model, *, from_one: bool) -> None:
    """Walk without correction, then make the most central subgroup the reference."""
    rng, genes = engine.rng, state.genes
    anchor = genes.offsets.take(state.column_of_unit, axis=1)
    subjects = describe_subjects(state, engine, anchor)
    if state.has_subgroups:
        labels, variance = state.column_of_unit, state.priors.offset_variance[0]
    else:
        labels = rng.integers(1 if from_one else model.max_subgroups, size=len(subjects))
        variance = anchor.var() + 1e-4
    walk = start_walk(state, model, subjects, labels, variance)
    walk_subgroups(walk, _STEPS_PER_SUBJECT * max(len(subjects), 10), rng)
    mean = mean_posterior(walk)[0]
    offsets = effect_posterior(walk, mean)[0]
    offsets[:, 0] = 0

    by_size = np.argsort(-walk.sizes, kind="stable")
    occupied = by_size[walk.sizes[by_size] > 0]
    differences = [offsets[:, occupied[occupied != slot]] - offsets[:, [slot]] for slot in occupied]
    reference = occupied[np.argmin([gaps.var() if gaps.size else 0 for gaps in differences])]
    order = np.append(reference, by_size[by_size != reference])
    genes.effects[:] += offsets[:, [reference]]
    offsets = offsets.take(order, axis=1) - offsets[:, [reference]]

    state.genes = genes._replace(offsets=offsets)
    state.column_of_unit, state.has_subgroups = np.argsort(order)[walk.labels], True
    state.priors = state.priors._replace(
        offset_mean=np.full(offsets.shape, mean),
        offset_variance=np.full(len(offsets), walk.variance),
    )
    state.tuning.anchor = offsets.take(state.column_of_unit, axis=1)
