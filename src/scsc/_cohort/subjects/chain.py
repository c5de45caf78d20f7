"""One chain of the mixture of subjects."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._cohort.subjects.gibbs import draw_labels, draw_parameters, draw_weights
from scsc._cohort.subjects.split_merge import split_or_merge
from scsc._cohort.subjects.state import Axes, Prior, State, evidence, new_state
from scsc._mcmc.chains import Chain
from scsc._mcmc.jit import kernel

_MIN_SWEEPS = 2000
_MIN_WARMUP_SWEEPS = 300
_N_STARTS = 8
_SWEEPS_PER_START = 30


class Draws(NamedTuple):
    """The kept draws of one chain."""

    components: NDArray  # draws x subjects
    n_axes: NDArray  # on which the components differ


@kernel
def sweep(axes: Axes, prior: Prior, state: State, n_sweeps: int, rng: Generator) -> float:
    """Advance the state. Returns the mean evidence of the partitions visited."""
    total = 0.0
    for _ in range(n_sweeps):
        current = evidence(axes, prior, state, state.labels)
        current = split_or_merge(axes, prior, state, current, rng)
        total += current[0]
        draw_parameters(axes, prior, state, current[1], rng)
        draw_labels(axes, prior, state, rng)
        draw_weights(axes, prior, state, rng)
    return total / n_sweeps


def sample_chain(chain: Chain, *, axes: Axes, prior: Prior, n_warmup: int, n_draws: int) -> Draws:
    """Warm up from the best of several random starts, then keep thinned draws."""
    rng, thinning = chain.rng, -(-_MIN_SWEEPS // n_draws)
    starts = [_random_start(axes, prior, rng) for _ in range(_N_STARTS)]
    state = max(starts, key=lambda start: _settle(axes, prior, start, rng))
    for _ in range(n_warmup):
        sweep(axes, prior, state, -(-_MIN_WARMUP_SWEEPS // n_warmup), rng)
        chain.tick()
    draws = Draws(np.empty((n_draws, len(state.labels)), np.int64), np.empty(n_draws))
    for draw in range(n_draws):
        sweep(axes, prior, state, thinning, rng)
        draws.components[draw], draws.n_axes[draw] = state.labels, np.count_nonzero(state.spread)
        chain.tick()
    return draws


def _random_start(axes: Axes, prior: Prior, rng: Generator) -> State:
    """Group the subjects around a few of them, on a random choice of axes."""
    n_axes, n = axes.precision.shape
    scores = axes.columns[np.arange(n_axes), :, axes.n_regressors]
    chosen = rng.random(n_axes) < prior.odds
    scores = scores[chosen] / scores[chosen].std(axis=1, keepdims=True)
    seeds = rng.choice(n, min(rng.integers(2, 9), n, prior.max_components), replace=False)
    nearest = np.square(scores[:, :, None] - scores[:, None, seeds]).sum(axis=0).argmin(axis=1)
    labels = np.unique(nearest, return_inverse=True)[1].astype(np.int64)
    return new_state(axes, prior, labels, axes.precision.copy())


def _settle(axes: Axes, prior: Prior, state: State, rng: Generator) -> float:
    """Run a start briefly, and score it under weights that are the same for all starts."""
    sweep(axes, prior, state, _SWEEPS_PER_START, rng)
    plain = new_state(axes, prior, state.labels, axes.precision)
    return evidence(axes, prior, plain, state.labels)[0]
