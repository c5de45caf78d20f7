"""Gibbs updates of the priors that effects and offsets share.

Parameters of empty states and subgroups are integrated out, so only occupied ones count.
"""

import numpy as np
from numpy.typing import NDArray

from scsc._two_level.likelihood.groups import Groups
from scsc._two_level.state import Model, State


def update_hierarchy(state: State, model: Model, groups: Groups, rng: np.random.Generator) -> None:
    _update_effect_priors(state, model, groups.state_used, rng)
    if state.has_subgroups:
        _update_subgroup_priors(state, model, groups.column_used, rng)
    else:
        _update_unit_priors(state, model, rng)


def _update_effect_priors(
    state: State, model: Model, used: NDArray, rng: np.random.Generator
) -> None:
    """One prior for all genes in the original model, and one per gene in a cohort."""
    priors, is_marker = model.priors, state.genes.is_marker
    effects = state.genes.effects[:, used]
    count = np.where(is_marker, effects.shape[1], 1)
    moments = np.array([count, count * effects.mean(axis=1), count * (effects**2).mean(axis=1)])
    variance = state.priors.effect_variance
    if model.original:
        moments, variance = moments.sum(axis=1), variance[0]
    state.priors.effect_mean[:], state.priors.effect_variance[:] = _draw_mean_and_variance(
        moments,
        variance,
        (priors.effect_mean_centre, priors.effect_mean_variance),
        (priors.effect_variance_shape, priors.effect_variance_scale),
        rng,
    )


def _update_subgroup_priors(
    state: State, model: Model, used: NDArray, rng: np.random.Generator
) -> None:
    priors, offsets = model.priors, state.genes.offsets[:, 1:][:, used[1:]]
    state.priors.offset_mean[:], state.priors.offset_variance[:] = _draw_mean_and_variance(
        np.array([offsets.size, offsets.sum(), (offsets**2).sum()]),
        state.priors.offset_variance[0],
        (priors.subgroup_mean_centre, priors.subgroup_mean_variance),
        (priors.subgroup_variance_shape, priors.subgroup_variance_scale),
        rng,
    )


def _draw_mean_and_variance(
    moments: NDArray,
    variance: NDArray,
    normal: tuple[float, float],
    inverse_gamma: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """``moments`` are the sums of 1, the values and their squares."""
    count, total, squares = moments
    precision = count / variance + 1 / normal[1]
    mean = rng.normal((total / variance + normal[0] / normal[1]) / precision, precision**-0.5)
    spread = np.maximum(squares - 2 * mean * total + count * mean**2, 0)
    return mean, (inverse_gamma[1] + spread / 2) / rng.standard_gamma(inverse_gamma[0] + count / 2)


def _update_unit_priors(state: State, model: Model, rng: np.random.Generator) -> None:
    """Regress each gene's offsets on the batches and an intercept.

    The intercept is a shift from the offsets to the effects and their mean, which the likelihood
    cannot see; drawing it keeps the two from drifting slowly against each other.
    """
    priors, (effects, offsets, *_), current = model.priors, state.genes, state.priors
    n_units, noise = offsets.shape[1], current.offset_variance[:, None]
    shift_spread = np.sqrt(priors.effect_mean_variance)
    design = np.column_stack(
        [np.full(n_units, shift_spread), np.sqrt(priors.batch_variance) * model.batch_design]
    )
    information, basis = np.linalg.eigh(design.T @ design)
    expected_shift = priors.effect_mean_centre - current.effect_mean[:, None]
    precision = 1 + information / noise
    pull = (offsets - expected_shift) @ (design @ basis) / noise
    coefficients = rng.normal(pull / precision, precision**-0.5) @ basis.T

    shift = expected_shift + shift_spread * coefficients[:, :1]
    effects += shift
    offsets -= shift
    if not model.original:  # There units have offsets in warm-up only, and the mean is shared.
        current.effect_mean[:] += shift[:, 0]
    current.offset_mean[:] = coefficients[:, 1:] @ design[:, 1:].T
    spread = np.square(offsets - current.offset_mean).sum(axis=1)
    draws = rng.standard_gamma(priors.offset_variance_shape + n_units / 2, len(spread))
    current.offset_variance[:] = (priors.offset_variance_scale + spread / 2) / draws
