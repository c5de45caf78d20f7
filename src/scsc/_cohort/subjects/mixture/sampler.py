"""Draw partitions from a mixture's posterior."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from scsc._cohort.subjects.mixture.evidence import Mixture, Partition
from scsc._cohort.subjects.mixture.jumps import Proposals, advance
from scsc._cohort.subjects.mixture.search import Mode, find_modes, record_proposals
from scsc._mcmc.chains import Chain, Runner

_SUBJECT_STEPS = 30_000  # Subjects times steps, over all chains: small cohorts mix slowest.
_MOST_STEPS = 640
_DRAWS_PER_CALL = 200  # Ctrl-C is heard between calls.
_NEGLIGIBLE = 8.0  # Modes this far below the best in log evidence are left out.


def sample_partitions(
    mixture: Mixture, n_draws: int, runner: Runner, rng: np.random.Generator
) -> tuple[NDArray, float]:
    """(Chains x draws) x subjects: components without gaps.

    Also the log odds of the best mode against the best with the fewest components.
    """
    modes = find_modes(mixture, rng)
    simplest = min(modes, key=lambda mode: len(mode.state.levels))
    log_odds = modes[0].log_evidence - simplest.log_evidence
    modes = [mode for mode in modes if mode.log_evidence >= modes[0].log_evidence - _NEGLIGIBLE]
    counts = {len(mode.state.levels) for mode in modes}
    if counts == {1}:
        return np.zeros((runner.n_chains * n_draws, len(mixture.scores)), np.int64), log_odds
    n_steps = min(_SUBJECT_STEPS // len(mixture.scores), _MOST_STEPS) if len(counts) > 1 else 0
    sample = partial(
        _sample_chain,
        mixture=mixture,
        modes=modes,
        proposals=record_proposals(mixture, modes, rng),
        n_draws=n_draws,
        thinning=max(round(n_steps / (runner.n_chains * n_draws)), 1),
    )
    chains = runner.run(sample, rng, -(-n_draws // _DRAWS_PER_CALL), "subgroups")
    return np.concatenate(chains), log_odds


def _sample_chain(
    chain: Chain,
    *,
    mixture: Mixture,
    modes: list[Mode],
    proposals: Proposals,
    n_draws: int,
    thinning: int,
) -> NDArray:
    """Starts are more dispersed than the posterior, so that chains which cannot jump disagree."""
    chances = softmax([mode.log_evidence / 2 for mode in modes])
    start = modes[chain.rng.choice(len(modes), p=chances)].state
    state = Partition(start.labels.copy(), start.levels.copy())
    draws = np.empty((n_draws, len(state.labels)), np.int64)
    state = advance(mixture, proposals, state, draws[:1], n_draws * thinning // 4 + 1, chain.rng)
    for first in range(0, n_draws, _DRAWS_PER_CALL):
        part = draws[first : first + _DRAWS_PER_CALL]
        state = advance(mixture, proposals, state, part, thinning, chain.rng)
        chain.tick()
    return draws
