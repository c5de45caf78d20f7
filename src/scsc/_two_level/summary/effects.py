"""Effects of the reported states and subgroups, free of each draw's own labels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.partitions import contingency
from scsc._two_level.cells import Cells
from scsc._two_level.chain import DRAWS_PER_SWEEP, Draws
from scsc._two_level.genes import Genes


class Effects(NamedTuple):
    """Effects of the states, or of the subgroups, relative to the first subgroup."""

    mean: NDArray
    """Genes x clusters."""
    trace: NDArray
    """Chains x draws x traced genes x clusters."""
    draws: NDArray | None = None
    """Draws x genes x clusters, where every draw was kept."""


def original_effects(
    chains: list[Draws], states: NDArray, subgroups: NDArray, traced_genes: NDArray
) -> tuple[Effects, Effects]:
    """In each draw, a reported cluster takes the effects of the cluster that holds most of it."""
    of_states, of_subgroups = [], []
    for chain in chains:
        slots = [contingency(states, labels).argmax(axis=1) for labels in chain.labels]
        for draw, genes in chain.snapshots.items():
            sweep = draw // DRAWS_PER_SWEEP
            columns = contingency(subgroups, chain.column_of_unit[sweep]).argmax(axis=1)
            reference = genes.offsets[:, columns[:1]]
            of_states.append(genes.effects[:, slots[sweep]] + reference)
            of_subgroups.append(genes.offsets[:, columns] - reference)

    def collect(draws: NDArray) -> Effects:
        trace = np.array(np.split(draws[:, traced_genes], len(chains)))
        return Effects(draws.mean(axis=0, dtype=float), trace, draws)

    return collect(np.array(of_states)), collect(np.array(of_subgroups))


def cohort_state_effects(
    chains: list[Draws], cells: Cells, states: NDArray, cell_subgroup: NDArray, subgroups: Effects
) -> Effects:
    """The log of the mean expression that the model gives each reported state's cells.

    This does not depend on how a draw tiles those cells, or on what it leaves to the offsets.
    """
    exposure = contingency(cell_subgroup, states, np.exp(cells.log_size))
    traces, totals = [], list[NDArray]()
    for chain in chains:
        traces.append(list(_expected_counts(chain, enumerate(chain.traced), cells, states)))
        totals += _expected_counts(chain, chain.snapshots.items(), cells, states)
    return Effects(
        mean=np.log(np.mean(totals, axis=0) / (np.exp(subgroups.mean) @ exposure)),
        trace=np.log(np.array(traces) / (np.exp(subgroups.trace) @ exposure)),
    )


def _expected_counts(
    chain: Draws, draws: Iterable[tuple[int, Genes]], cells: Cells, states: NDArray
) -> Iterable[NDArray]:
    """Per draw, genes x reported states."""
    n_states, size, labels = states.max() + 1, np.exp(cells.log_size), None
    for draw, genes in draws:
        n_slots, n_units = genes.effects.shape[1], genes.offsets.shape[1]
        if chain.labels[draw // DRAWS_PER_SWEEP] is not labels:
            labels = chain.labels[draw // DRAWS_PER_SWEEP]
            triples = (cells.unit * n_states + states) * n_slots + labels
            sizes = np.bincount(triples, size, n_units * n_states * n_slots).reshape(n_units, -1)
            pairs = np.flatnonzero(sizes.any(axis=0))
            sizes, reported = sizes[:, pairs], np.eye(n_states)[pairs // n_slots]
        rates = np.exp(genes.effects[:, pairs % n_slots] + genes.variance[:, None] / 2, dtype=float)
        yield np.exp(genes.offsets, dtype=float) @ sizes * rates @ reported
