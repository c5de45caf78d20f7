"""Metropolis-Hastings updates of the effects, with Newton proposals (Gamerman 1997).

Each effect of a block is accepted on its own. A gene takes all the draws of a sweep while its
counts and tables are at hand.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, lean_kernel, routine
from scsc._wu_luo.likelihood.by_gene import GeneInput
from scsc._wu_luo.likelihood.groups import CellGroups
from scsc._wu_luo.likelihood.newton import (
    CURRENT,
    PROPOSED,
    EffectBlock,
    StepBuffers,
    is_free,
    keep_shifts,
    newton_step,
    open_gene,
    state_block,
    subgroup_block,
    sum_by_label,
    sum_over_groups,
    try_shifts,
)
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.position import Position

# Over-relaxation (Adler 1981): proposals overshoot the mode, with the noise that keeps a normal
# posterior invariant. The mean of such draws converges faster than that of independent ones.
_OVERSHOOT = 1.4
_JITTER = _OVERSHOOT * (2 - _OVERSHOOT)


class SweptEffects(NamedTuple):
    """A sweep's draws, each array draws x genes x ..."""

    log_likelihood: NDArray
    of_states: NDArray
    of_subgroups: NDArray


class _BlockUpdate(NamedTuple):
    block: EffectBlock
    normal: NDArray
    """Genes x draws x labels, like ``log_uniform``."""
    log_uniform: NDArray
    tally: NDArray
    """Genes x (accepted, proposed)."""


class _Updates(NamedTuple):
    subgroups: _BlockUpdate
    reference: _BlockUpdate
    """The first subgroup's effects are pinned to zero. It moves by itself, and all other effects
    then absorb the shift."""
    states: _BlockUpdate


def update_effects(
    position: Position, likelihood: CountLikelihood, groups: CellGroups, n_draws: int
) -> tuple[SweptEffects, dict[str, float]]:
    """Draw all effects ``n_draws`` times. Also returns the acceptance rates."""
    genes, rng, n_genes = position.genes, likelihood.rng, likelihood.counts.n_genes

    def prepare(block: EffectBlock, n_updates: int) -> _BlockUpdate:
        shape = n_genes, n_updates, np.flatnonzero(block.free).max(initial=0) + 1
        normal, log_uniform = rng.standard_normal(shape), -rng.standard_exponential(shape)
        return _BlockUpdate(block, normal, log_uniform, np.zeros((n_genes, 2)))

    others, reference = (subgroup_block(groups, genes, position.subgroup_prior) for _ in range(2))
    is_reference = np.arange(len(others.free)) == 0
    updates = _Updates(
        prepare(others._replace(free=others.free & ~is_reference), n_draws),
        prepare(reference._replace(free=reference.free & is_reference), 1),
        prepare(state_block(groups, genes, position.state_prior), n_draws),
    )
    swept = SweptEffects(
        np.empty((n_draws, n_genes)),
        np.empty((n_draws, *genes.state_effects.shape), np.float32),
        np.empty((n_draws, *genes.subgroup_effects.shape), np.float32),
    )
    likelihood.for_genes(
        lambda span, given, buffers: _draw_effects(span, given, updates, buffers, swept),
        groups,
        genes,
        2 * n_draws + 1,
    )
    tallies = {
        "state_effects": updates.states.tally.sum(axis=0),
        "subgroup_effects": (updates.subgroups.tally + updates.reference.tally).sum(axis=0),
    }
    return swept, {name: accepted / proposed for name, (accepted, proposed) in tallies.items()}


@lean_kernel
def _draw_effects(
    span: tuple[int, int],
    given: GeneInput,
    updates: _Updates,
    buffers: StepBuffers,
    swept: SweptEffects,
) -> None:
    for gene in range(span[0], span[1]):
        of_states = given.genes.state_effects[gene]
        of_subgroups = given.genes.subgroup_effects[gene]
        constant = open_gene(given, gene, buffers)
        for draw in range(len(swept.log_likelihood)):
            _update_block(given, updates.subgroups, gene, draw, buffers)
            if draw == 0:
                _set_reference_prior(updates, gene)
                _update_block(given, updates.reference, gene, draw, buffers)
                _pin_reference(of_states, of_subgroups)
            _update_block(given, updates.states, gene, draw, buffers)

            swept.log_likelihood[draw, gene] = constant + sum_over_groups(buffers)
            for state, effect in enumerate(of_states):
                swept.of_states[draw, gene, state] = effect
            for subgroup, effect in enumerate(of_subgroups):
                swept.of_subgroups[draw, gene, subgroup] = effect


@routine
def _update_block(
    given: GeneInput, update: _BlockUpdate, gene: int, draw: int, buffers: StepBuffers
) -> None:
    block, shift, current = update.block, buffers.shift, buffers.label_sums[CURRENT]
    normal, log_uniform = update.normal[gene, draw], update.log_uniform[gene, draw]
    sum_by_label(block, gene, buffers, CURRENT)
    for label in range(len(block.free)):
        shift[label] = 0.0
        if is_free(block, gene, label):
            step, curvature = newton_step(block, gene, label, current, 0.0)
            shift[label] = _OVERSHOOT * step + normal[label] * math.sqrt(_JITTER / curvature)

    try_shifts(given, block, gene, buffers)
    sum_by_label(block, gene, buffers, PROPOSED)
    for label in range(len(block.free)):
        if is_free(block, gene, label):
            accepted = log_uniform[label] < _log_ratio(block, gene, label, buffers, normal[label])
            update.tally[gene, 0] += accepted
            update.tally[gene, 1] += 1
            if not accepted:
                shift[label] = 0.0
    keep_shifts(block, gene, buffers)


@inline
def _log_ratio(
    block: EffectBlock, gene: int, label: int, buffers: StepBuffers, normal: float
) -> float:
    current, proposed = buffers.label_sums[CURRENT], buffers.label_sums[PROPOSED]
    shift, deviation = buffers.shift[label], block.effects[gene, label] - block.prior_mean[gene]
    likelihood = proposed[label, 0] - current[label, 0]
    prior = -block.prior_precision[gene] * shift * (deviation + shift / 2)

    curvature = newton_step(block, gene, label, current, 0.0)[1]
    step_back, curvature_back = newton_step(block, gene, label, proposed, shift)
    normal_back_squared = curvature_back * (shift + _OVERSHOOT * step_back) ** 2 / _JITTER
    proposals = (math.log(curvature_back / curvature) - normal_back_squared + normal**2) / 2
    return likelihood + prior + proposals


@routine
def _set_reference_prior(updates: _Updates, gene: int) -> None:
    """The prior of a shift that is added to the state effects and taken from the subgroups'."""
    weighted = precision = 0.0
    for block, sign in ((updates.states.block, 1.0), (updates.subgroups.block, -1.0)):
        for label in range(len(block.free)):
            if is_free(block, gene, label):
                to_mean = block.prior_mean[gene] - block.effects[gene, label]
                weighted += sign * to_mean * block.prior_precision[gene]
                precision += block.prior_precision[gene]
    updates.reference.block.prior_mean[gene] = weighted / precision
    updates.reference.block.prior_precision[gene] = precision


@inline
def _pin_reference(of_states: NDArray, of_subgroups: NDArray) -> None:
    shift = of_subgroups[0]
    for state in range(len(of_states)):
        of_states[state] += shift
    for subgroup in range(len(of_subgroups)):
        of_subgroups[subgroup] -= shift
