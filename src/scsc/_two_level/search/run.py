"""The order of the search: on a sample of the cells first, then on all."""

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.cells import Cells
from scsc._two_level.engine import Engine
from scsc._two_level.moves.cell_labels import draw_states, update_cell_labels
from scsc._two_level.moves.markers import update_markers
from scsc._two_level.search.climb import fit_dropout_level, fit_means
from scsc._two_level.search.start import cluster_coarse_to_fine, first_state
from scsc._two_level.search.states import compact_states, halve_states, merge_states
from scsc._two_level.search.subgroups import find_subgroups
from scsc._two_level.state import Model, State

_MAX_ROUNDS = 10
_SUBGROUP_ROUNDS = 3


def search(
    engine: Engine,
    model: Model,
    embedding: NDArray,
    sample: tuple[NDArray, Cells],
    init: str | NDArray,
) -> State:
    """A state near the posterior's bulk. ``sample`` is some cells' positions, and those cells."""
    chosen, cells = sample
    from_one = isinstance(init, str) and init == "one"
    if model.known_states is not None:
        state = _fit_known_states(engine, model, model.known_states)
    elif cells is engine.cells:
        state = _search_states(engine, model, embedding, init)
    else:
        start = init if isinstance(init, str) else init[chosen]
        state = _search_states(Engine(cells, engine.chain), model, embedding[chosen], start)
        _label_all_cells(state, engine, cells.unit)
        fit_means(state, engine, model)
    for _ in range(_SUBGROUP_ROUNDS if model.original else 0):
        find_subgroups(state, engine, model, from_one=from_one)
        fit_means(state, engine, model, tune=True)
        update_cell_labels(state, engine, model.known_states)
    fit_means(state, engine, model, tune=True)
    if model.original:
        state.tuning.anchor = state.genes.offsets.take(state.column_of_unit, axis=1)
    return state


def _search_states(engine: Engine, model: Model, embedding: NDArray, init: str | NDArray) -> State:
    rng, cells = engine.rng, engine.cells
    n_slots = max(2 * model.max_states, 0 if isinstance(init, str) else init.max() + 1)
    labels, aligned = cluster_coarse_to_fine(embedding, cells.unit, 2 * model.max_states, rng)
    if not isinstance(init, str):
        labels = init
    elif init == "one":
        labels = np.zeros_like(labels)
    state = first_state(cells, labels, n_slots, model)
    _fit_from_scratch(state, engine, model)

    n_before = 0
    for round_ in range(_MAX_ROUNDS):
        if round_:
            halve_states(state, aligned, rng)
            fit_means(state, engine, model, 2)
        update_cell_labels(state, engine, keep_states=False)
        merge_states(state, engine, fit_means(state, engine, model, 2), model.max_states)
        fit_means(state, engine, model, tune=True)
        if model.select_genes and state.sizes().max() < cells.n_cells:
            groups = engine.group(state.states, state.column_of_unit, state.genes)
            update_markers(state, engine, groups, model.priors)
        update_cell_labels(state, engine, keep_states=False)
        n_states = int(np.count_nonzero(state.sizes()))
        if n_states <= n_before:
            break
        n_before = n_states
    fit_dropout_level(state, engine, model, afresh=False)
    merge_states(state, engine, fit_means(state, engine, model, tune=True), model.max_states)
    compact_states(state, model.max_states)
    fit_means(state, engine, model)
    return state


def _fit_known_states(engine: Engine, model: Model, known: NDArray) -> State:
    labelled = np.flatnonzero(known >= 0)
    complete = len(labelled) == len(known)
    first = engine if complete else Engine(engine.cells.subset(labelled), engine.chain)
    state = first_state(first.cells, known[labelled], model.max_states, model)
    _fit_from_scratch(state, first, model)
    fit_means(state, first, model, tune=True)
    if not complete:
        _label_all_cells(state, engine, first.cells.unit)
        state.states[labelled] = known[labelled]
    return state


def _fit_from_scratch(state: State, engine: Engine, model: Model) -> None:
    fit_means(state, engine, model, 4)
    fit_dropout_level(state, engine, model, afresh=True)
    fit_means(state, engine, model, tune=True)


def _label_all_cells(state: State, engine: Engine, sample_unit: NDArray) -> None:
    """Extend the labels from the cells that the state was fitted to."""
    used, weights = np.flatnonzero(state.sizes()), state.weights
    shares = (state.composition(sample_unit) + weights.concentration * weights.shared)[:, used]
    state.states = used[draw_states(state, engine, used, np.log(shares))]
