"""The state of one chain, and the order of its moves."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._wdmp.allocation import allocate
from scsc._wdmp.atoms import draw_atoms
from scsc._wdmp.block_split_merge import split_merge_blocks
from scsc._wdmp.block_weights import BlockState, draw_block_weights, rescale_masses, start_blocks
from scsc._wdmp.dependence import Dependence
from scsc._wdmp.matrix_split_merge import split_merge_matrix
from scsc._wdmp.matrix_weights import MatrixState, draw_matrix_weights, start_matrix
from scsc._wdmp.measurements import Measurements
from scsc._wdmp.mixture import new_mixture, recount
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.regression import draw_coefficients
from scsc._wdmp.state import MixtureModel

_WORK_PER_SWEEP, _LONGEST_PERIOD = 1e7, 4


@dataclass(frozen=True)
class WdmpTarget:
    """The posterior to sample."""

    data: Measurements
    """With pools in place of groups."""
    model: MixtureModel
    dependence: Dependence
    priors: WdmpPriors


class MixtureSampler:
    """A Markov chain on the target, from the given labels."""

    def __init__(self, target: WdmpTarget, labels: NDArray, chain: Chain) -> None:
        self.target, self.chain, self.model = target, chain, target.model
        self.coefficients = target.data.least_squares()
        self.items = target.data.items(self.coefficients)
        self.mixture = new_mixture(self.items, len(self.model.block), labels)
        psi, priors = target.dependence.psi, target.priors
        self.state: BlockState | MatrixState = (
            start_blocks(self.model, self.mixture, psi)
            if psi.ndim == 1
            else start_matrix(self.model, self.mixture, psi, chain.rng)
        )
        shapes = [priors.psi_shape1, priors.psi_shape2] if target.dependence.is_learnt else []
        self.psi_prior = np.array(shapes, float)
        n_items, n_dims = self.items.values.shape
        # In many dimensions the labels take nearly all the time, yet add little to the variance of
        # the weights.
        self.period = min(math.ceil(n_items * n_dims**2 / _WORK_PER_SWEEP), _LONGEST_PERIOD)
        # There attempts also cost more and succeed less often. On the largest data they succeed
        # without end, as no real cluster is Gaussian, and only slow the chain.
        may_split = n_items > 1 and self.period < _LONGEST_PERIOD
        self.n_attempts = max(10 // n_dims, 1) * may_split
        self.n_sweeps = 0
        self.weights, self.atoms, self.log_likelihood = np.empty(0), np.empty(0), math.nan

    def sweep(self) -> None:
        """Update the weights and atoms, and in every ``period``-th sweep the rest."""
        mixture, rng, priors = self.mixture, self.chain.rng, self.target.priors
        visits_items = self.n_sweeps % self.period == 0
        if visits_items and self.coefficients.size and self.atoms.size:
            self._update_coefficients()
        if (shape := priors.extra_components_shape) is not None:
            mean = rng.gamma(shape + mixture.size[0] - 1) / (shape / priors.extra_components + 1)
            self.model = self.model._replace(extra_components=mean)
        model, items, state = self.model, self.items, self.state
        n_attempts = self.n_attempts * visits_items
        if isinstance(state, BlockState):
            split_merge_blocks(model, items, mixture, state, n_attempts, rng)
            rescale_masses(model, mixture, state, self.psi_prior, rng)
            self.weights = draw_block_weights(model, mixture, state, rng)
        else:
            split_merge_matrix(model, items, mixture, state, n_attempts, rng)
            self.weights = draw_matrix_weights(model, mixture, state, rng)
        self.atoms = draw_atoms(model, mixture.moments[: len(self.weights)], rng)
        if visits_items:
            self.log_likelihood = allocate(mixture, items, self.weights, self.atoms, self.chain)
        self.n_sweeps += 1
        self.chain.tick()

    def hyperparameters(self) -> dict[str, float]:
        """The present values of those that are learnt."""
        learnt = {}
        if isinstance(self.state, BlockState) and self.target.dependence.is_learnt:
            odds = self.state.odds.max()
            learnt["psi"] = odds / (1 + odds)
        if self.target.priors.extra_components_shape is not None:
            learnt["extra_components"] = self.model.extra_components
        return learnt

    def _update_coefficients(self) -> None:
        data, variance = self.target.data, self.target.priors.coefficient_variance
        self.coefficients = draw_coefficients(
            data, self.model, self.mixture.labels, self.atoms, variance, self.chain.rng
        )
        self.items = data.items(self.coefficients)
        recount(self.mixture, self.items)
