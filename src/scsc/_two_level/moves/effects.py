"""Newton-type Metropolis-Hastings updates of effects and offsets, gene by gene.

Given the offsets a gene's effects are independent, and the other way round. So one pass over
its nonzeros judges a proposal for each of them, and each is accepted on its own.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel, routine
from scsc._two_level.cells import Cells
from scsc._two_level.genes import EffectPriors, Genes, noise_of
from scsc._two_level.likelihood.by_gene import Gene, count_terms, load_gene, sum_groups
from scsc._two_level.likelihood.groups import Groups
from scsc._two_level.likelihood.zero_table import ZeroTables

# The steps. The original model pins its first offset to zero, and so updates it in two parts:
# REFERENCE moves that subgroup alone, which all effects and other offsets then absorb.
EFFECTS, OFFSETS, OTHER_OFFSETS, REFERENCE, RECORD = range(5)

# Proposals overshoot the mode, with the noise that keeps a normal posterior invariant. Successive
# draws then fall on opposite sides, and their mean converges faster than that of independent ones.
_OVERSHOOT = 1.4
_JITTER = _OVERSHOOT * (2 - _OVERSHOOT)


class Plan(NamedTuple):
    """The steps to take for every gene, and their random numbers."""

    steps: NDArray
    greedy: bool
    """Take plain Newton steps towards the mode."""
    normal: NDArray
    """Genes x draws, which the steps use up in order, like ``log_uniform``."""
    log_uniform: NDArray


class Fit(NamedTuple):
    """The log likelihood after the steps, and the values on the way."""

    total: NDArray
    """By gene; only meaningful if no cell was left out."""
    by_state: NDArray
    """Genes x states x (value up to a constant, slope, information)."""
    by_column: NDArray
    """The same for the columns, if asked for."""
    history: NDArray
    """Per RECORD step and gene: the log likelihood, the effects, then the offsets."""


class Room(NamedTuple):
    """A thread's work arrays; the first axis of most is (current, proposed)."""

    gene: Gene
    mean: NDArray
    group_sums: NDArray
    label_sums: NDArray
    shift: NDArray
    prior_mean: NDArray
    one_label: NDArray


def room_for_steps(gene: Gene, groups: Groups) -> Room:
    n_groups, n_labels = len(groups.state), max(len(groups.state_used), len(groups.column_used))
    return Room(
        gene=gene,
        mean=np.empty((2, n_groups)),
        group_sums=np.empty((2, n_groups, 3)),
        label_sums=np.empty((2, n_labels, 3)),
        shift=np.empty(n_labels),
        prior_mean=np.empty(n_labels),
        one_label=np.zeros(n_groups, np.int64),
    )


@lean_kernel
def update_effects(
    span: tuple[int, int],
    cells: Cells,
    groups: Groups,
    genes: Genes,
    priors: EffectPriors,
    zeros: ZeroTables,
    plan: Plan,
    room: Room,
    fit: Fit,
) -> None:
    """Take the plan's steps for a span of genes."""
    for gene in range(span[0], span[1]):
        effects, offsets = genes.effects[gene], genes.offsets[gene]
        noise = noise_of(genes, gene)
        load_gene(room.gene, cells, groups, gene, noise[0])
        for group in range(len(groups.state)):
            room.mean[0, group] = effects[groups.state[group]] + offsets[groups.column[group]]
        sum_groups(room.group_sums[0], room.mean[0], room.gene, groups, zeros, gene, noise)
        constant, first_draw, n_recorded = count_terms(cells, gene, noise), np.int64(0), 0
        for step in plan.steps:
            if step == RECORD:
                row = fit.history[n_recorded, gene]
                row[0] = constant + _total(room.group_sums[0])
                for index in range(len(effects)):
                    row[1 + index] = effects[index]
                for index in range(len(offsets)):
                    row[1 + len(effects) + index] = offsets[index]
                n_recorded += 1
            else:
                first_draw += _take_step(
                    step, gene, first_draw, groups, genes, priors, zeros, plan, room
                )
        fit.total[gene] = constant + _total(room.group_sums[0])
        _add_by_label(fit.by_state[gene], room.group_sums[0], groups.state)
        if len(fit.by_column):
            _add_by_label(fit.by_column[gene], room.group_sums[0], groups.column)


def count_draws(steps: NDArray, genes: Genes) -> int:
    """How many random numbers of each kind a gene's steps use."""
    n_states, n_columns = genes.effects.shape[1], genes.offsets.shape[1]
    return np.array([n_states, n_columns, n_columns, 1, 0])[steps].sum()


@inline
def _total(group_sums: NDArray) -> float:
    total = 0.0
    for group in range(len(group_sums)):
        total += group_sums[group, 0]
    return total


@routine
def _take_step(
    step: int,
    gene: int,
    first_draw: int,
    groups: Groups,
    genes: Genes,
    priors: EffectPriors,
    zeros: ZeroTables,
    plan: Plan,
    room: Room,
) -> int:
    """Returns the number of random draws that were this step's."""
    effects, offsets = genes.effects[gene], genes.offsets[gene]
    shared = step == EFFECTS and not genes.is_marker[gene]
    if step == EFFECTS:
        values, used = effects, groups.state_used
        labels = room.one_label if shared else groups.state
        precision = 1 / priors.effect_variance[gene]
        for label in range(len(values)):
            room.prior_mean[label] = priors.effect_mean[gene]
    else:
        values, used, labels = offsets, groups.column_used, groups.column
        precision = 1 / priors.offset_variance[gene]
        for label in range(len(values)):
            room.prior_mean[label] = priors.offset_mean[gene, label]
        if step == REFERENCE:
            room.prior_mean[0], precision = _reference_prior(gene, groups, genes, priors)
    first = 1 if step == OTHER_OFFSETS else 0
    stop = 1 if shared or step == REFERENCE else len(values)

    shift, old, new = room.shift, room.label_sums[0], room.label_sums[1]
    _add_by_label(old, room.group_sums[0], labels)
    for label in range(len(values)):
        shift[label] = 0.0
        if first <= label < stop and (shared or used[label]):
            away = values[label] - room.prior_mean[label]
            shift[label], sharpness = _newton_step(old[label], away, precision)
            if not plan.greedy:
                jitter = plan.normal[gene, first_draw + label] * math.sqrt(_JITTER / sharpness)
                shift[label] = _OVERSHOOT * shift[label] + jitter
    for group in range(np.uint64(len(labels))):
        room.mean[1, group] = room.mean[0, group] + shift[np.uint64(labels[group])]
    noise = noise_of(genes, gene)
    sum_groups(room.group_sums[1], room.mean[1], room.gene, groups, zeros, gene, noise)

    if not plan.greedy:
        _add_by_label(new, room.group_sums[1], labels)
        for label in range(first, stop):
            if shift[label] == 0:
                continue
            away, draw = values[label] - room.prior_mean[label], first_draw + label
            ratio = _log_ratio(old[label], new[label], away, shift[label], precision)
            if not plan.log_uniform[gene, draw] < ratio + plan.normal[gene, draw] ** 2 / 2:
                shift[label] = 0.0
    for group in range(np.uint64(len(labels))):
        source = np.uint64(shift[np.uint64(labels[group])] != 0)
        room.mean[0, group] = room.mean[source, group]
        for term in range(3):
            room.group_sums[0, group, term] = room.group_sums[source, group, term]

    if step == REFERENCE:
        for state in range(len(effects)):
            effects[state] += shift[0]
        for column in range(1, len(offsets)):
            offsets[column] -= shift[0]
        return 1
    for label in range(len(values)):
        values[label] += shift[0 if shared else label]
    return len(values)


@inline
def _newton_step(sums: NDArray, away: float, precision: float) -> tuple[float, float]:
    """A step towards the mode, and the posterior's curvature; ``away`` is from the prior mean."""
    sharpness = max(sums[2], 0.0) + precision
    step = (sums[1] - precision * away) / sharpness
    # A log rate overshoots on the way up.
    return (step / (1 + step / 2) if step > 0 else max(step, -2.0)), sharpness


@inline
def _log_ratio(old: NDArray, new: NDArray, away: float, shift: float, precision: float) -> float:
    """The log acceptance ratio, but for the exponent of the forward proposal."""
    back, back_sharpness = _newton_step(new, away + shift, precision)
    posterior = new[0] - old[0] - precision * shift * (away + shift / 2)
    scales = math.log(back_sharpness / _newton_step(old, away, precision)[1]) / 2
    return posterior + scales - back_sharpness * (shift + _OVERSHOOT * back) ** 2 / (2 * _JITTER)


@routine
def _reference_prior(
    gene: int, groups: Groups, genes: Genes, priors: EffectPriors
) -> tuple[float, float]:
    """Mean and precision of a shift that is added to the effects and taken from the offsets."""
    pull = precision = 0.0
    for state in range(len(groups.state_used) if genes.is_marker[gene] else 1):
        if groups.state_used[state] or not genes.is_marker[gene]:
            away = priors.effect_mean[gene] - genes.effects[gene, state]
            pull += away / priors.effect_variance[gene]
            precision += 1 / priors.effect_variance[gene]
    for column in range(1, len(groups.column_used)):
        if groups.column_used[column]:
            away = genes.offsets[gene, column] - priors.offset_mean[gene, column]
            pull += away / priors.offset_variance[gene]
            precision += 1 / priors.offset_variance[gene]
    return pull / precision, precision


@routine
def _add_by_label(label_sums: NDArray, group_sums: NDArray, labels: NDArray) -> None:
    for label in range(len(label_sums)):
        label_sums[label, 0] = label_sums[label, 1] = label_sums[label, 2] = 0.0
    for group in range(np.uint64(len(labels))):
        row = np.uint64(labels[group])
        label_sums[row, 0] += group_sums[group, 0]
        label_sums[row, 1] += group_sums[group, 1]
        label_sums[row, 2] -= 2 * group_sums[group, 2]
