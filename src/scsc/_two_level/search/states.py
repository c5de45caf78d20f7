"""Search over the number of states: halve them all, then merge back what the evidence rejects."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from scsc._two_level.engine import Engine
from scsc._two_level.moves.effects import Fit
from scsc._two_level.moves.laplace import approximate
from scsc._two_level.search.start import bisect
from scsc._two_level.state import State


def halve_states(state: State, aligned: NDArray, rng: np.random.Generator) -> None:
    state.states, parent = bisect(aligned, state.states, state.n_slots, rng)
    take_slots(state, parent)


def take_slots(state: State, source: NDArray) -> None:
    """Give slot k the parameters of slot ``source[k]``, and weights that suit the labels."""
    state.genes = state.genes._replace(effects=state.genes.effects.take(source, axis=1))
    state.tuning.effect_slope = state.tuning.effect_slope.take(source, axis=1)
    sizes = state.sizes() + 0.1
    state.weights.shared = sizes / sizes.sum()
    state.weights.stick_order = np.argsort(-sizes, kind="stable")


def merge_states(state: State, engine: Engine, fit: Fit, max_states: int) -> None:
    """Join the best pair of states while the approximate evidence rises, or too many remain."""
    genes, priors, markers = state.genes, state.priors, state.genes.is_marker
    laplace = approximate(genes, fit.by_state[..., 2], priors)
    # Under a normal approximation, a union's information and pull are the sums of its parts'.
    scale = priors.effect_variance[:, None]
    information = scale / laplace.variance - 1
    pull = (laplace.mean - priors.effect_mean[:, None]) * np.sqrt(scale) / laplace.variance
    composition = state.composition(engine.cells.unit)
    rows = np.vstack([information[markers], pull[markers], composition]).T.astype(float, "C")
    n_genes, per_cell = markers.sum(), state.weights.concentration / len(state.states)

    def evidence(rows: NDArray) -> NDArray:
        information, pull, counts = np.split(rows, [n_genes, 2 * n_genes], axis=-1)
        shape = per_cell * counts.sum(axis=-1, keepdims=True)
        effects = pull**2 / (1 + information) - np.log((1 + information).astype(np.float32))
        return effects.sum(axis=-1) / 2 + (gammaln(shape + counts) - gammaln(shape)).sum(axis=-1)

    alive, target = state.sizes() > 0, np.arange(state.n_slots)
    alone, gain = np.zeros(len(alive)), np.full((len(alive),) * 2, -np.inf)

    def compare(slot: int, others: NDArray) -> None:
        alone[slot] = evidence(rows[slot])
        gain[slot, others] = evidence(rows[slot] + rows[others]) - alone[slot] - alone[others]

    for slot in np.flatnonzero(alive).tolist():
        compare(slot, np.flatnonzero(alive[:slot]))
    while alive.sum() > max_states or gain.max() > 0:
        kept, gone = np.unravel_index(gain.argmax(), gain.shape)
        rows[kept] += rows[gone]
        target[target == gone], alive[gone] = kept, False
        gain[[kept, gone]] = gain[:, [kept, gone]] = -np.inf
        compare(int(kept), np.flatnonzero(alive & (np.arange(len(alive)) != kept)))

    standard = (rows[:, n_genes : 2 * n_genes] / (1 + rows[:, :n_genes])).T
    genes.effects[markers] = priors.effect_mean[markers, None] + np.sqrt(scale[markers]) * standard
    state.states = target[state.states]
    take_slots(state, np.arange(state.n_slots))


def compact_states(state: State, n_slots: int) -> None:
    """Keep ``n_slots`` slots, the occupied ones first."""
    source = np.argsort(-state.sizes(), kind="stable")[:n_slots]
    position = np.zeros(state.n_slots, np.int64)
    position[source] = np.arange(n_slots)
    state.states = position[state.states]
    take_slots(state, source)
