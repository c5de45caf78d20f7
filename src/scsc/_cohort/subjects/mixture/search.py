"""Look for the modes of a mixture, and record Gibbs conditionals there for the jumps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage

from scsc._cohort.subjects.mixture.evidence import Mixture, Partition, log_posterior
from scsc._cohort.subjects.mixture.gibbs import Conditionals, sweep
from scsc._cohort.subjects.mixture.jumps import Proposals
from scsc._mcmc.jit import kernel

_ROUNDS = (40, 2), (10, 6), (3, 15)  # How many starts are still in, and their further sweeps.
_CHEAP_SUBJECTS = 50  # Larger cohorts have fewer false modes, and get fewer starts.
_NEGLIGIBLE = 6.0  # Modes this far below the best in log evidence are dropped.
_PROPOSALS_PER_MODE = 12
_AVERAGED_SWEEPS = 10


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
    """The modes that matter, best first. Components are added while the evidence rises."""
    modes: list[Mode] = []
    record = -np.inf
    for count, found in enumerate(search_counts(mixture, rng), 1):
        modes += [Mode(score + mixture.log_count[count], state) for score, state in found]
        best = found[0].log_evidence + mixture.log_count[count]
        # Two components can fit three even groups no better than one does.
        if count > 2 and best < record:
            break
        record = max(record, best)
    modes.sort(key=lambda mode: -mode.log_evidence)
    return [mode for mode in modes if mode.log_evidence >= record - _NEGLIGIBLE]


def search_counts(mixture: Mixture, rng: Generator) -> Iterator[list[Mode]]:
    """The modes with one component, two, and so on: best first, and without the count's prior."""
    flat = mixture._replace(log_count=np.zeros_like(mixture.log_count))
    best, branches = np.zeros(len(mixture.scores), np.int64), _branches(mixture.scores)
    for count in range(1, len(mixture.log_count)):
        modes = _modes_of_size(flat, count, best, branches, rng)
        best = modes[0].state.labels.copy()
        yield modes


def _modes_of_size(
    mixture: Mixture, count: int, coarser: NDArray, branches: NDArray, rng: Generator
) -> list[Mode]:
    """Run many starts briefly, and the best of them for longer."""
    effort = min(_CHEAP_SUBJECTS / len(coarser), 1) / (1 if count == 2 else 2)
    n_starts = int(np.ceil(effort * _ROUNDS[0][0]))
    middle = len(mixture.tightness) // 2
    if count == 1:
        state = Partition(coarser, np.full(1, middle))
        return [Mode(_run(mixture, state, _AVERAGED_SWEEPS, rng)[0], state)]
    starts = _starts(mixture.scores, coarser, branches, n_starts, rng)
    modes = [Mode(0, Partition(labels, np.full(count, middle))) for labels in starts]
    for n_kept, n_sweeps in _ROUNDS:
        states = [mode.state for mode in modes[: int(np.ceil(effort * n_kept))]]
        modes = [Mode(_run(mixture, state, n_sweeps, rng)[0], state) for state in states]
        modes.sort(key=lambda mode: -mode.log_evidence)
    return modes


def _branches(scores: NDArray) -> NDArray:
    """Masks of the branches of Ward's tree, from the top."""
    n = len(scores)
    members = np.eye(2 * n - 1, n, dtype=bool)
    for node, children in enumerate(linkage(scores, "ward")[:, :2].astype(int), n):
        members[node] = members[children[0]] | members[children[1]]
    return members[-2::-1]


def _starts(
    scores: NDArray, coarser: NDArray, branches: NDArray, n_starts: int, rng: Generator
) -> list[NDArray]:
    """Part a component of ``coarser``: sharply, at the highest branches, or across axes."""
    n_axes, sizes, starts = scores.shape[1], np.bincount(coarser), [_sharpest_cut(scores, coarser)]
    for branch in branches[: n_starts // 2]:
        overlap = np.bincount(coarser[branch])
        home = overlap.argmax()
        if overlap[home] < sizes[home]:
            starts.append(np.where(branch & (coarser == home), len(sizes), coarser))
    homes = rng.choice(len(sizes), n_starts - len(starts), p=(sizes - 1) / (sizes - 1).sum())
    for turn, home in enumerate(homes):
        members = np.flatnonzero(coarser == home)
        line = scores[members, turn % n_axes]
        if turn >= n_axes:
            line = line + rng.normal() * scores[members, rng.integers(n_axes)]
        leaving = np.argsort(line)[: min(max(np.sum(line < line.mean()), 1), len(line) - 1)]
        starts.append(coarser.copy())
        starts[-1][members[leaving]] = len(sizes)
    return starts


def _sharpest_cut(scores: NDArray, coarser: NDArray) -> NDArray:
    """The cut across one axis that leaves least of its variance. A small group has a late axis."""
    sharpest, labels = -np.inf, coarser
    for home in np.flatnonzero(np.bincount(coarser) > 1):
        members = np.flatnonzero(coarser == home)
        own, below = scores[members] - scores[members].mean(axis=0), np.arange(1, len(members))
        order = np.argsort(own, axis=0)
        sums = np.take_along_axis(own, order, axis=0).cumsum(axis=0)[:-1]
        explained = np.square(sums) / np.outer(below * below[::-1], own.var(axis=0) + 1e-12)
        last, axis = np.unravel_index(explained.argmax(), explained.shape)
        # Beyond the share that halving a normal explains, and by size, as any few points part.
        if (sharpness := (explained.max() - 2 / np.pi) * len(members)) > sharpest:
            sharpest, labels = sharpness, coarser.copy()
            labels[members[order[: last + 1, axis]]] = coarser.max() + 1
    return labels


def likeliest_labels(mixture: Mixture, state: Partition, rng: Generator) -> NDArray:
    """Each subject's likeliest component near a state, unless that empties one."""
    chances = sum(sweep(mixture, state, rng).labels for _ in range(_AVERAGED_SWEEPS))
    labels = np.argmax(chances, axis=1)
    return labels if len(np.unique(labels)) == len(state.levels) else state.labels.copy()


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
