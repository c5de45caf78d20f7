"""Look for the modes of a mixture, and record Gibbs conditionals there for the jumps."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from scsc._cohort.subjects.mixture.evidence import IMPOSSIBLE, Mixture, Partition, log_posterior
from scsc._cohort.subjects.mixture.gibbs import Conditionals, sweep
from scsc._cohort.subjects.mixture.jumps import Proposals
from scsc._mcmc.jit import kernel

_ROUNDS = (40, 2), (10, 6), (3, 15)  # How many starts are still in, and their further sweeps.
_CHEAP_SUBJECTS = 80  # Larger cohorts have fewer false modes, and get fewer starts.
_PROPOSALS_PER_MODE = 12


class Mode(NamedTuple):
    """Where a short run ended."""

    log_evidence: float
    state: Partition


@kernel
def _run(
    mixture: Mixture, state: Partition, n_sweeps: int, rng: Generator
) -> tuple[float, Conditionals]:
    """Sweep in place; return a low estimate of the mode's evidence, and the last conditionals."""
    total, n_scored = 0.0, (n_sweeps + 2) // 3
    for index in range(n_sweeps):
        conditionals = sweep(mixture, state, rng)
        if index >= n_sweeps - n_scored:
            total += log_posterior(mixture, state)
            for table in conditionals:
                for chance in table.ravel():
                    if chance > 1e-4:
                        total -= chance * np.log(chance)
    return total / n_scored, conditionals


def find_modes(mixture: Mixture, rng: Generator) -> list[Mode]:
    """The modes, best first. Components are added while the evidence rises."""
    allowed = np.flatnonzero(mixture.log_count > IMPOSSIBLE / 2)
    modes: list[Mode] = []
    best, record = np.zeros(len(mixture.scores), np.int64), -np.inf
    for count in range(1, allowed[-1] + 1):
        found = _modes_of_size(mixture, count, best, rng)
        best = found[0].state.labels
        if count in allowed:
            modes += found
            # Two components can fit three even groups no better than one does.
            if count > 2 and found[0].log_evidence < record:
                break
            record = max(record, found[0].log_evidence)
    return sorted(modes, key=lambda mode: -mode.log_evidence)


def _modes_of_size(mixture: Mixture, count: int, coarser: NDArray, rng: Generator) -> list[Mode]:
    """Run many starts briefly, and the best of them for longer."""
    # The prior of the count is the same for all starts, and may be zero.
    flat = mixture._replace(log_count=np.zeros_like(mixture.log_count))
    effort = min(_CHEAP_SUBJECTS / len(coarser), 1) / (1 if count == 2 else 2)
    n_starts = int(np.ceil(effort * _ROUNDS[0][0]))
    starts = [coarser] if count == 1 else _starts(mixture.scores, coarser, n_starts, rng)
    middle = len(mixture.tightness) // 2
    modes = [Mode(0, Partition(labels, np.full(count, middle))) for labels in starts]
    for n_kept, n_sweeps in _ROUNDS:
        states = [mode.state for mode in modes[: int(np.ceil(effort * n_kept))]]
        modes = [Mode(_run(flat, state, n_sweeps, rng)[0], state) for state in states]
        modes.sort(key=lambda mode: -mode.log_evidence)
    return [Mode(score + mixture.log_count[count], state) for score, state in modes]


def _starts(scores: NDArray, coarser: NDArray, n_starts: int, rng: Generator) -> list[NDArray]:
    """Part a component of ``coarser``, by turns around a subject and across one or two axes."""
    n_axes, sizes, starts = scores.shape[1], np.bincount(coarser), []
    homes = rng.choice(len(sizes), n_starts, p=(sizes - 1) / (sizes - 1).sum())
    for index, home in enumerate(homes):
        members = np.flatnonzero(coarser == home)
        points, turn = scores[members], index // 2
        if index % 2:
            distances = np.square(points - points[rng.integers(len(points))]).sum(axis=1)
            leaving = np.argsort(distances)[: int(rng.uniform(0.1, 0.5) * len(points)) + 1]
        else:
            line = points[:, turn % n_axes]
            if turn >= n_axes:
                line = line + rng.normal() * points[:, rng.integers(n_axes)]
            leaving = np.argsort(line)[: np.clip(np.sum(line < line.mean()), 1, len(line) - 1)]
        starts.append(coarser.copy())
        starts[-1][members[leaving]] = len(sizes)
    return starts


def record_proposals(mixture: Mixture, modes: list[Mode], rng: Generator) -> Proposals:
    """Conditionals around each mode, softened so that they reach every state."""
    states = [mode.state for mode in modes for _ in range(_PROPOSALS_PER_MODE)]
    counts = np.array([len(state.levels) for state in states])
    n, n_levels = len(mixture.scores), mixture.tightness.size
    labels = np.ones((len(states), n, counts.max()))
    levels = np.ones((len(states), counts.max(), n_levels))
    for index, (state, count) in enumerate(zip(states, counts, strict=True)):
        found = _run(mixture, state, 3, rng)[1]
        labels[index, :, :count] = (n * found.labels + 0.2 / count) / (n + 0.2)
        levels[index, :count] = 0.8 * found.levels + 0.2 / n_levels
    return Proposals(counts, labels, np.log(labels), levels)
