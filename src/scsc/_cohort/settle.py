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
from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.sampler import Sampler
from scsc._cohort.cells.sparse import multiply, pack
from scsc._cohort.result import CohortSettings
from scsc._mcmc.chains import Chain
from scsc._posterior.partitions import without_gaps
from scsc._sums import sum_by

_TRACED_GENES = 10
_PILOT_SWEEPS = 3
_AGREED = 0.75


class Settled(NamedTuple):
    """A chain's kept draws, and its last parameters."""

    state_effects: NDArray
    state_shares: NDArray
    log_likelihood: NDArray
    marker_probability: NDArray
    rates: NDArray
    scorer: Scorer


@dataclass(frozen=True)
class Settling:
    """All that a chain is given."""

    pilot: Sampler
    """Its factors and shared weights are held fixed."""
    states: NDArray
    """By cell, for those that stay."""
    free: NDArray
    state_in_type: NDArray
    """Free cells x types: the state that the cell has if it is of that type, or -1 if it cannot be."""
    starts: NDArray
    """Free cells x starts: types."""
    traced: NDArray
    """Cells x (counts of the traced genes, size factor, 1)."""
    n_states: int
    n_warmup: int
    n_draws: int

    def __call__(self, chain: Chain) -> Settled:
        sampler, free, allowed = copy.copy(self.pilot), self.free, self.state_in_type >= 0
        sampler.rng, sampler.sums = chain.rng, self.pilot.sums.copy()
        sampler.move(free, self.starts[:, chain.index % self.starts.shape[1]])
        staying = self.traced.copy()
        staying[free] = 0
        fixed, moving = sum_by(self.states, staying, self.n_states), self.traced[free]
        sums, log_likelihood, markers = [], [], []
        for sweep in range(self.n_warmup + self.n_draws):
            sampler.update_rates()
            sampler.update_proportions()
            sampler.update_states(free, allowed)
            chain.tick()
            if sweep >= self.n_warmup:
                states = self.state_in_type[np.arange(len(free)), sampler.states[free]]
                sums.append(fixed + (sum_by(states, moving, self.n_states) if len(free) else 0))
                log_likelihood.append(sampler.log_likelihood())
                markers.append(sampler.marker_probability)
        counts, exposure, sizes = np.split(np.array(sums), [-2, -1], axis=2)
        # Each state's mean count and share given the labels, under Jeffreys' priors.
        shares = chain.rng.standard_gamma(sizes[..., 0] + 0.5)
        effects = np.log(chain.rng.standard_gamma(counts + 0.5) / np.maximum(exposure, 1))
        return Settled(
            state_effects=effects.swapaxes(1, 2).astype(np.float32),
            state_shares=(shares / shares.sum(axis=1, keepdims=True)).astype(np.float32),
            log_likelihood=np.array(log_likelihood),
            marker_probability=np.mean(markers, axis=0),
            rates=sampler.rates,
            scorer=sampler.scorer(),
        )


def prepare_settling(
    cells: Cells,
    states: NDArray,
    draws: NDArray,
    state_type: NDArray,
    traced_genes: NDArray,
    settings: CohortSettings,
    rng: np.random.Generator,
) -> Settling:
    """``draws`` is cells x draws of the state, of which chain c starts from the c-th."""
    n_types, types = state_type.max() + 1, state_type[draws]
    free = np.flatnonzero(~agreed_cells(state_type[states], types))
    state_in_type = np.full((len(free), n_types), -1)
    for drawn in (*draws[free].T, states[free]):
        state_in_type[np.arange(len(free)), state_type[drawn]] = drawn
    pilot = Sampler(cells, state_type[states], n_types, settings.priors, settings.select_genes, rng)
    for _ in range(_PILOT_SWEEPS):
        pilot.update_parameters()
    chosen = np.arange(cells.counts.n_genes)[:, None] == traced_genes
    counts = multiply(cells.counts, pack(chosen))[:, : len(traced_genes)]
    traced = np.column_stack([counts, cells.size_factor, np.ones(len(cells))])
    lengths = len(state_type), settings.n_warmup, settings.n_draws
    return Settling(
        pilot, states.astype(np.int64), free, state_in_type, types[free], traced, *lengths
    )


def agreed_cells(types: NDArray, draws: NDArray) -> NDArray:
    """Those that keep their type in most draws. Even a doubtful type keeps its surer half."""
    support = (draws == types[:, None]).mean(axis=1)
    medians = np.array([np.median(support[types == k]) for k in np.unique(types)])
    return support >= np.minimum(medians, _AGREED)[without_gaps(types)]


def choose_traced(cells: Cells, rng: np.random.Generator) -> NDArray:
    """Random genes. Those without counts, which would only show the prior, come last."""
    order = rng.permutation(cells.counts.n_genes)
    is_empty = cells.unit_sums.sum(axis=0)[order] == 0
    return np.sort(order[np.argsort(is_empty, kind="stable")][:_TRACED_GENES])
