"""Newton steps for one gene's effects, which the search and the sampler are built from.

Given the subgroup effects a gene's state effects are independent, and the other way round. So one
pass over its nonzeros judges a shift of each effect in such a block.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel, routine
from scsc._wu_luo.likelihood.by_gene import (
    GeneBuffers,
    GeneInput,
    count_terms,
    gene_buffers,
    load_gene,
    sum_groups,
)
from scsc._wu_luo.likelihood.groups import CellGroups
from scsc._wu_luo.position import EffectPrior, GeneParameters

CURRENT, PROPOSED = 0, 1


class EffectBlock(NamedTuple):
    """The effects of the states, or of the subgroups, with their normal prior."""

    effects: NDArray
    """Genes x labels. Steps change them in place."""
    label_of_group: NDArray
    free: NDArray
    """By label: whether it moves."""
    separate: NDArray
    """By gene. Where false, all labels share the effect of the first."""
    prior_mean: NDArray
    """By gene, like ``prior_precision``."""
    prior_precision: NDArray


def state_block(groups: CellGroups, genes: GeneParameters, prior: EffectPrior) -> EffectBlock:
    return EffectBlock(
        genes.state_effects,
        groups.state,
        groups.state_used,
        genes.is_marker,
        *_by_gene(prior, len(genes.variance)),
    )


def subgroup_block(groups: CellGroups, genes: GeneParameters, prior: EffectPrior) -> EffectBlock:
    return EffectBlock(
        genes.subgroup_effects,
        groups.subgroup,
        groups.subgroup_used,
        np.ones_like(genes.is_marker),
        *_by_gene(prior, len(genes.variance)),
    )


def _by_gene(prior: EffectPrior, n_genes: int) -> tuple[NDArray, NDArray]:
    return np.full(n_genes, float(prior.mean)), np.full(n_genes, 1 / prior.variance)


class Expansion(NamedTuple):
    """The log likelihood, and its derivatives in the effects of a block."""

    total: NDArray
    """By gene. If cells were left out, only differences between effects are meaningful."""
    score: NDArray
    """Genes x labels, like ``information``. A shared effect has its derivatives at each label."""
    information: NDArray


class StepBuffers(NamedTuple):
    """A thread's work arrays. The first axis of the middle three is (CURRENT, PROPOSED)."""

    gene: GeneBuffers
    group_mean: NDArray
    group_sums: NDArray
    label_sums: NDArray
    """By label: the log likelihood up to a constant, the score and the information."""
    shift: NDArray
    """By label."""


def step_buffers(groups: CellGroups) -> StepBuffers:
    n_groups, n_labels = len(groups.state), max(len(groups.state_used), len(groups.subgroup_used))
    return StepBuffers(
        gene=gene_buffers(groups),
        group_mean=np.empty((2, n_groups)),
        group_sums=np.empty((2, n_groups, 3)),
        label_sums=np.empty((2, n_labels, 3)),
        shift=np.empty(n_labels),
    )


@lean_kernel
def climb_block(
    span: tuple[int, int],
    given: GeneInput,
    block: EffectBlock,
    n_steps: int,
    buffers: StepBuffers,
    result: Expansion,
) -> None:
    """For a span of genes: take steps towards the block's mode, and expand the likelihood there."""
    sums = buffers.label_sums[CURRENT]
    for gene in range(span[0], span[1]):
        constant = open_gene(given, gene, buffers)
        for _ in range(n_steps):
            sum_by_label(block, gene, buffers, CURRENT)
            for label in range(len(block.free)):
                moves = is_free(block, gene, label)
                buffers.shift[label] = newton_step(block, gene, label, sums, 0.0)[0] * moves
            try_shifts(given, block, gene, buffers)
            keep_shifts(block, gene, buffers)
        result.total[gene] = constant + sum_over_groups(buffers)
        sum_by_label(block, gene, buffers, CURRENT)
        for label in range(len(block.free)):
            row = _owner(block, gene, label)
            result.score[gene, label], result.information[gene, label] = sums[row, 1], sums[row, 2]


@routine
def open_gene(given: GeneInput, gene: int, buffers: StepBuffers) -> float:
    """Fill the current sums. Returns the part of the log likelihood that no effect enters."""
    groups, mean = given.groups, buffers.group_mean[CURRENT]
    of_states, of_subgroups = given.genes.state_effects[gene], given.genes.subgroup_effects[gene]
    for group in range(len(mean)):
        mean[group] = of_states[groups.state[group]] + of_subgroups[groups.subgroup[group]]
    load_gene(given, gene, buffers.gene)
    sum_groups(given, gene, buffers.gene, mean, buffers.group_sums[CURRENT])
    return count_terms(given, gene)


@inline
def sum_over_groups(buffers: StepBuffers) -> float:
    """The rest of the current log likelihood."""
    total = 0.0
    for sums in buffers.group_sums[CURRENT]:
        total += sums[0]
    return total


@inline
def is_free(block: EffectBlock, gene: int, label: int) -> bool:
    return block.free[label] if block.separate[gene] else label == 0


@routine
def sum_by_label(block: EffectBlock, gene: int, buffers: StepBuffers, side: int) -> None:
    label_sums, group_sums = buffers.label_sums[side], buffers.group_sums[side]
    for label in range(len(label_sums)):
        label_sums[label, 0] = label_sums[label, 1] = label_sums[label, 2] = 0.0
    for group in range(np.uint64(len(group_sums))):
        row = _owner(block, gene, block.label_of_group[group])
        label_sums[row, 0] += group_sums[group, 0]
        label_sums[row, 1] += group_sums[group, 1]
        label_sums[row, 2] -= 2 * group_sums[group, 2]


@inline
def newton_step(
    block: EffectBlock, gene: int, label: int, sums: NDArray, shift: float
) -> tuple[float, float]:
    """A step towards the mode and the posterior's curvature, from the effect plus ``shift``."""
    deviation = block.effects[gene, label] + shift - block.prior_mean[gene]
    curvature = max(sums[label, 2], 0.0) + block.prior_precision[gene]
    step = (sums[label, 1] - block.prior_precision[gene] * deviation) / curvature
    # A log rate overshoots on the way up.
    return (step / (1 + step / 2) if step > 0 else max(step, -2.0)), curvature


@routine
def try_shifts(given: GeneInput, block: EffectBlock, gene: int, buffers: StepBuffers) -> None:
    """Fill the proposed sums."""
    mean = buffers.group_mean
    for group in range(np.uint64(len(block.label_of_group))):
        shift = buffers.shift[_owner(block, gene, block.label_of_group[group])]
        mean[PROPOSED, group] = mean[CURRENT, group] + shift
    sum_groups(given, gene, buffers.gene, mean[PROPOSED], buffers.group_sums[PROPOSED])


@routine
def keep_shifts(block: EffectBlock, gene: int, buffers: StepBuffers) -> None:
    """Apply the shifts that were tried, but for those that have since been set to zero."""
    for group in range(np.uint64(len(block.label_of_group))):
        side = np.uint64(buffers.shift[_owner(block, gene, block.label_of_group[group])] != 0)
        buffers.group_mean[CURRENT, group] = buffers.group_mean[side, group]
        for term in range(3):
            buffers.group_sums[CURRENT, group, term] = buffers.group_sums[side, group, term]
    for label in range(len(block.free)):
        block.effects[gene, label] += buffers.shift[_owner(block, gene, label)]


@inline
def _owner(block: EffectBlock, gene: int, label: int) -> np.uint64:
    """The label whose effect this one has."""
    return np.uint64(label if block.separate[gene] else 0)
