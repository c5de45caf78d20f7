"""The last Gibbs stage: given the agreed types, do chains from different searches meet?

Cells on whose type the searches agree define the types, and stay where they are. The others are
drawn among the types that some search gave them, with the types' rates and the units' proportions.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.sampler import Sampler
from scsc._cohort.cells.sparse import multiply, pack
from scsc._cohort.result import CohortSettings, Traces
from scsc._cohort.sample import Sample
from scsc._mcmc.chains import Chain, Runner
from scsc._posterior.diagnostics import choose_traced
from scsc._posterior.partitions import without_gaps
from scsc._sums import sum_by

_TRACED_GENES = 10
_PILOT_SWEEPS = 2
_AGREED = 0.75
_MOST_FREE = 0.15  # With more, a type would drift away from the one that is reported.


class _Draws(NamedTuple):
    """A chain's kept draws."""

    totals: NDArray
    """Draws x states x the columns of ``_Problem.traced``, summed over the free cells."""
    marker_probability: NDArray


@dataclass(frozen=True)
class _Problem:
    """All that a chain is given."""

    pilot: Sampler
    """Its factors and shared weights are held fixed."""
    free: NDArray
    state_in_type: NDArray
    """Free cells x types: the cell's state if it is of that type, or -1 if it cannot be."""
    starts: NDArray
    """Free cells x searches: types."""
    traced: NDArray
    """Free cells x (counts of the traced genes, size factor, 1)."""
    n_states: int
    n_warmup: int
    n_draws: int

    def __call__(self, chain: Chain) -> _Draws:
        sampler, free, allowed = copy.copy(self.pilot), self.free, self.state_in_type >= 0
        sampler.rng, sampler.sums = chain.rng, self.pilot.sums.copy()
        sampler.move(free, self.starts[:, chain.index % self.starts.shape[1]])
        totals = np.zeros((self.n_draws, self.n_states, self.traced.shape[1]))
        markers = np.zeros(len(sampler.is_marker))
        for draw in range(-self.n_warmup, self.n_draws):
            sampler.update_rates()
            if len(free):
                sampler.update_proportions()
                sampler.update_states(free, allowed)
            chain.tick()
            if draw >= 0:
                states = self.state_in_type[np.arange(len(free)), sampler.states[free]]
                np.add.at(totals[draw], states, self.traced)
                markers += sampler.marker_probability / self.n_draws
        return _Draws(totals, markers)


def settle(
    sample: Sample,
    states: NDArray,
    draws: NDArray,
    state_type: NDArray,
    settings: CohortSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> tuple[Traces, NDArray | None]:
    """The traces, and with ``select_genes`` the probability that a gene differs between types.

    ``draws`` is the sample's cells x searches x draws of the state.
    """
    cells = sample.cells
    genes = choose_traced(cells.unit_sums.sum(axis=0) > 0, _TRACED_GENES, rng)
    chosen = pack(np.arange(cells.counts.n_genes)[:, None] == genes)
    counts = multiply(cells.counts, chosen)[:, : len(genes)]
    traced = np.column_stack([counts, cells.size_factor, np.ones(len(cells))])
    types, pooled = state_type[states], draws.reshape(len(cells), -1)
    stays = _agreed(types, state_type[pooled])
    free = np.flatnonzero(~stays)
    fixed_totals = sum_by(states[stays], traced[stays], len(state_type))
    totals, markers = np.tile(fixed_totals, (runner.n_chains, settings.n_draws, 1, 1)), None
    if len(free) or settings.select_genes:
        state_in_type = np.full((len(free), state_type.max() + 1), -1)
        for drawn in (*pooled[free].T, states[free]):
            state_in_type[np.arange(len(free)), state_type[drawn]] = drawn
        pilot = fitted_to(cells, types, state_type.max() + 1, settings, rng)
        starts, lengths = state_type[draws[free, :, 0]], (settings.n_warmup, settings.n_draws)
        problem = _Problem(
            pilot, free, state_in_type, starts, traced[free], len(state_type), *lengths
        )
        chains = runner.run(problem, rng, sum(lengths), "types")
        totals += [chain.totals for chain in chains]
        if settings.select_genes:
            markers = np.mean([chain.marker_probability for chain in chains], axis=0)
    dispersion = _dispersion(counts, cells.size_factor, states, len(state_type))
    return _traces(sample.genes[genes], totals, dispersion, rng), markers


def fitted_to(
    cells: Cells, types: NDArray, n_types: int, settings: CohortSettings, rng: np.random.Generator
) -> Sampler:
    """A sampler whose parameters have been drawn given the cells' types."""
    sampler = Sampler(cells, types, n_types, settings.priors, settings.select_genes, rng)
    for _ in range(_PILOT_SWEEPS):
        sampler.update_parameters()
    return sampler


def _traces(
    genes: NDArray,
    totals: NDArray,
    dispersion: NDArray,
    rng: np.random.Generator,
) -> Traces:
    """Draw each state's mean counts and share, given each draw's labels, under Jeffreys' priors."""
    counts, exposure, sizes = np.split(totals, [-2, -1], axis=-1)
    drawn = dispersion * rng.standard_gamma(counts / dispersion + 0.5)
    effects = np.log(drawn / np.where(exposure > 0, exposure, 1))
    shares = rng.standard_gamma(sizes[..., 0] + 0.5)
    shares /= shares.sum(axis=-1, keepdims=True)
    fit = (counts * effects - drawn) / dispersion
    scalars = {"log_likelihood": np.where(exposure > 0, fit, 0).sum(axis=(2, 3))}
    return Traces(
        genes, effects.swapaxes(2, 3).astype(np.float32), shares.astype(np.float32), scalars
    )


def _dispersion(counts: NDArray, size_factor: NDArray, states: NDArray, n_states: int) -> NDArray:
    """States x genes: how many times the variance of a state's total exceeds a Poisson count's."""
    totals = sum_by(states, counts.astype(float), n_states)
    rates = totals / np.maximum(np.bincount(states, size_factor, n_states), 1e-9)[:, None]
    squares = sum_by(states, np.square(counts - size_factor[:, None] * rates[states]), n_states)
    return np.maximum(squares / np.maximum(totals, 1), 1)


def _agreed(types: NDArray, draws: NDArray) -> NDArray:
    """Those that keep their type in most draws. Even a doubtful type keeps most of its cells."""
    support = (draws == types[:, None]).mean(axis=1)
    least = np.array([np.quantile(support[types == k], _MOST_FREE) for k in np.unique(types)])
    return support >= np.minimum(least, _AGREED)[without_gaps(types)]
