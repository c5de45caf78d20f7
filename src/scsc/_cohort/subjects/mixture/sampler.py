"""Draw partitions from a mixture's posterior."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from scsc._cohort.subjects.mixture.evidence import Mixture, Partition
from scsc._cohort.subjects.mixture.jumps import Proposals, advance
from scsc._cohort.subjects.mixture.search import Mode, find_modes, record_proposals
from scsc._mcmc.chains import Chain, Runner

_NEGLIGIBLE = 6.0  # Modes this far below the best in log evidence get no proposals.
_WARMUP_DRAWS = 10
_DRAWS_PER_CALL = 200  # Ctrl-C is heard between calls.


def sample_partitions(
    mixture: Mixture, n_draws: int, thinning: int, runner: Runner, rng: np.random.Generator
) -> tuple[NDArray, float]:
    """(Chains x draws) x subjects: components without gaps.

    Also the log odds of the best mode against the best with the fewest components.
    """
    modes = find_modes(mixture, rng)
    simplest = min(modes, key=lambda mode: len(mode.state.levels))
    log_odds = modes[0].log_evidence - simplest.log_evidence
    modes = [mode for mode in modes if mode.log_evidence >= modes[0].log_evidence - _NEGLIGIBLE]
    if all(len(mode.state.levels) == 1 for mode in modes):
        return np.zeros((runner.n_chains * n_draws, len(mixture.scores)), np.int64), log_odds
    proposals = record_proposals(mixture, modes, rng)
    sample = partial(_sample_chain, mixture, modes, proposals, n_draws, thinning)
    chains = runner.run(sample, rng, -(-(_WARMUP_DRAWS + n_draws) // _DRAWS_PER_CALL), "subgroups")
    return np.concatenate(chains), log_odds


def _sample_chain(
    mixture: Mixture,
    modes: list[Mode],
    proposals: Proposals,
    n_draws: int,
    thinning: int,
    chain: Chain,
) -> NDArray:
    """Starts are more dispersed than the posterior, so that chains which cannot jump disagree."""
    chances = softmax([mode.log_evidence / 2 for mode in modes])
    start = modes[chain.rng.choice(len(modes), p=chances)].state
    state = Partition(start.labels.copy(), start.levels.copy())
    draws = np.empty((_WARMUP_DRAWS + n_draws, len(state.labels)), np.int64)
    for first in range(0, len(draws), _DRAWS_PER_CALL):
        part = draws[first : first + _DRAWS_PER_CALL]
        state = advance(mixture, proposals, state, part, thinning, chain.rng)
        chain.tick()
    return draws[_WARMUP_DRAWS:]
