"""Draw partitions from a mixture's posterior."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from scsc._cohort.subjects.mixture.evidence import Mixture, Partition
from scsc._cohort.subjects.mixture.jumps import Proposals, advance
from scsc._cohort.subjects.mixture.search import Mode, record_proposals
from scsc._mcmc.chains import Chain, Runner

_WARMUP_DRAWS = 10
_DRAWS_PER_CALL = 200  # Ctrl-C is heard between calls.


def sample_partitions(
    mixture: Mixture,
    modes: list[Mode],
    n_draws: int,
    thinning: int,
    runner: Runner,
    rng: np.random.Generator,
) -> NDArray:
    """(Chains x draws) x subjects: components without gaps. Chains jump between the ``modes``."""
    proposals = record_proposals(mixture, modes, rng)
    sample = partial(_sample_chain, mixture, modes, proposals, n_draws, thinning)
    chains = runner.run(sample, rng, -(-(_WARMUP_DRAWS + n_draws) // _DRAWS_PER_CALL), "subgroups")
    return np.concatenate(chains)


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
