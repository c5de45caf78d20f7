"""Greedy fits of the genes' parameters to fixed labels, which also tune the proposals."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import evenly_spaced
from scsc._two_level.engine import Engine
from scsc._two_level.genes import EffectPriors, Genes
from scsc._two_level.likelihood.count_table import MAX_VARIANCE, MIN_VARIANCE
from scsc._two_level.likelihood.groups import Groups
from scsc._two_level.moves.effects import EFFECTS, Fit
from scsc._two_level.moves.hierarchy import update_hierarchy
from scsc._two_level.moves.laplace import approximate, propose_effects
from scsc._two_level.moves.metropolis import log_normal
from scsc._two_level.moves.noise import log_effect_prior, log_variance_prior, with_variance_change
from scsc._two_level.moves.weights import update_weights
from scsc._two_level.state import Model, State, Tuning
from scsc._two_level.sweep import offset_steps

_PROBE = 0.25
_VANISHED = -1.0  # Below this intercept there is too little dropout to refine.
_DROPOUT_GENES = 96
_DROPOUT_CELLS = 1500
# Heavy and light, steep and flat: the likelihood is level where dropout has vanished.
_DROPOUT_STARTS = ((1.0, -2.0), (0.0, -0.5), (3.0, -1.0))


def fit_means(
    state: State, engine: Engine, model: Model, n_steps: int = 1, *, tune: bool = False
) -> Fit:
    """Newton steps for effects and offsets, then their priors; ``tune`` adds the variances."""
    rng, genes = engine.rng, state.genes
    groups = engine.group(state.states, state.column_of_unit, genes)
    steps = [*[EFFECTS] * n_steps, *offset_steps(state)]
    fit = engine.climb(groups, genes, state.priors, steps, by_column=True)
    if tune:
        _fit_variances(state, engine, groups, model)
    # Modes spread less than draws, and would shrink the priors' variances round after round.
    laplace = approximate(genes, fit.by_state[..., 2], state.priors)
    effect_noise = propose_effects(laplace, genes.is_marker, rng) - genes.effects
    precision = np.maximum(fit.by_column[..., 2], 0) + 1 / state.priors.offset_variance[:, None]
    offset_noise = rng.standard_normal(precision.shape) / np.sqrt(precision)
    genes.effects[:] += effect_noise
    genes.offsets[:] += offset_noise
    update_hierarchy(state, model, groups, rng)
    genes.effects[:] -= effect_noise
    genes.offsets[:] -= offset_noise
    if state.has_subgroups:
        genes.offsets[:, 0] = 0
    update_weights(state.weights, state.composition(engine.cells.unit), model.priors, rng)
    return fit


def _fit_variances(state: State, engine: Engine, groups: Groups, model: Model) -> NDArray:
    """A Newton step on each log variance with the effects refitted; returns the peak heights."""
    genes, tuning = state.genes, state.tuning
    probes = [
        with_variance_change(genes, np.full(len(genes.variance), change), tuning.effect_slope)
        for change in (-_PROBE, 0, _PROBE)
    ]
    below, here, above = (
        engine.climb(groups, probe, state.priors, [EFFECTS]).total
        + log_effect_prior(probe, state.priors, groups.state_used)
        + log_variance_prior(probe.variance, model.priors)
        for probe in probes
    )
    slope = (above - below) / (2 * _PROBE)
    bend = np.maximum((2 * here - above - below) / _PROBE**2, 1e-3)
    change = np.clip(slope / bend, -1.5, 1.5)
    room = np.log(np.array([[2 * MIN_VARIANCE], [MAX_VARIANCE / 2]]) / genes.variance)
    change = np.clip(change, *room)
    tuning.effect_slope = (probes[2].effects - probes[0].effects) / (2 * _PROBE)
    tuning.variance_step = 2.4 / np.sqrt(bend + 1)
    moved = with_variance_change(probes[1], change, tuning.effect_slope)
    genes.effects[:], genes.variance[:] = moved.effects, moved.variance
    return here


def fit_dropout_level(state: State, engine: Engine, model: Model, *, afresh: bool) -> None:
    """Give all genes the level of dropout that best fits a spread of them."""
    from scipy.optimize import minimize

    priors, cells = model.priors, engine.cells
    if priors.dropout_level_variance is None or (
        not afresh and state.dropout_level[0] <= _VANISHED
    ):
        return
    genes = np.argsort(np.diff(cells.gene_start), kind="stable")
    genes = genes[evenly_spaced(len(genes), _DROPOUT_GENES)]
    chosen = evenly_spaced(cells.n_cells, _DROPOUT_CELLS)
    small = Engine(cells.subset(chosen, genes), replace(engine.chain, pool=None))
    best = replace(
        state,
        genes=Genes(*(values[genes] for values in state.genes)),
        priors=EffectPriors(*(values[genes] for values in state.priors)),
        tuning=Tuning(state.tuning.variance_step[genes], state.tuning.effect_slope[genes]),
    )
    groups = small.group(state.states[chosen], state.column_of_unit, best.genes)
    centre = np.array([priors.dropout_intercept_centre, priors.dropout_slope_centre])
    least, spread = np.inf, priors.dropout_level_variance

    def loss(level: NDArray, n_rounds: int = 2) -> float:
        nonlocal best, least
        if level[1] > -3 * np.sqrt(priors.dropout_slope_variance):
            return np.inf
        trial = replace(best, genes=best.genes.copy(), tuning=replace(best.tuning))
        trial.genes.dropout[:] = trial.dropout_level = level
        heights = [_fit_variances(trial, small, groups, model).sum() for _ in range(n_rounds)]
        value = -heights[-1] - log_normal(level, centre, spread).sum()
        if value < least:
            best, least = trial, value
        return value

    loss(state.dropout_level, 3)
    for level in np.array(_DROPOUT_STARTS if afresh else []):
        loss(level, 3)
    if best.dropout_level[0] > _VANISHED:
        corners = best.dropout_level + np.array([[0, 0], [0.5, 0], [0.5, -0.2]])
        options = {"initial_simplex": corners, "maxfev": 30, "xatol": 0.05, "fatol": 1.0}
        minimize(loss, corners[0], method="Nelder-Mead", options=options)
    state.genes.dropout[:] = state.dropout_level = best.dropout_level.copy()
