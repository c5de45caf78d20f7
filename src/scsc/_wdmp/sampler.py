"""One chain: the order of the moves, and what is kept of each sweep."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._wdmp.allocation import allocate
from scsc._wdmp.atoms import draw_atoms, means_and_covariances
from scsc._wdmp.block_split_merge import split_merge_blocks
from scsc._wdmp.block_weights import BlockState, draw_block_weights, rescale_masses, start_blocks
from scsc._wdmp.dependence import Dependence
from scsc._wdmp.joining import join_overlapping
from scsc._wdmp.matrix_split_merge import split_merge_matrix
from scsc._wdmp.matrix_weights import MatrixState, draw_matrix_weights, start_matrix
from scsc._wdmp.measurements import Measurements, draw_coefficients
from scsc._wdmp.mixture import new_mixture, recount
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.search import MOST_ROUNDS, SWEEPS_PER_ROUND, search
from scsc._wdmp.state import Model

_DELEGATES = 63


@dataclass(frozen=True)
class Problem:
    """The posterior to sample, and where to start."""

    data: Measurements
    """With pools in place of groups."""
    model: Model
    dependence: Dependence
    priors: WdmpPriors
    start: NDArray
    """Per unit, its first label."""


@dataclass(frozen=True)
class Plan:
    """How long a chain runs, and what it keeps."""

    n_warmup: int
    n_draws: int
    saved: frozenset[int]
    """The draws whose labels and atoms are kept."""
    separation: float
    """Components closer than this are joined."""


class Draw(NamedTuple):
    """What is kept of every sweep after warm-up."""

    scalars: dict[str, float]
    weights: NDArray
    """Components x pools."""
    delegates: NDArray
    """Components x a few of their units, which say where a component is; -1 if it is empty."""
    coefficients: NDArray


class Snapshot(NamedTuple):
    """What is also kept of the saved draws."""

    labels: NDArray
    joined: NDArray
    """Per component, its cluster after joining."""
    means: NDArray
    variances: NDArray
    """Components x dimensions, standardised."""


class Sampler:
    """The state of a chain."""

    def __init__(self, problem: Problem, chain: Chain, n_search_rounds: int = 0) -> None:
        self.problem, self.chain, self.model = problem, chain, problem.model
        self.coefficients = problem.data.least_squares()
        self.units = problem.data.units(self.coefficients)
        labels = search(self.model, self.units, problem.start, n_search_rounds, chain)
        self.mixture = new_mixture(self.units, len(self.model.block), labels)
        psi, priors = problem.dependence.psi, problem.priors
        self.state: BlockState | MatrixState = (
            start_blocks(self.model, self.mixture, psi)
            if psi.ndim == 1
            else start_matrix(self.model, self.mixture, psi, chain.rng)
        )
        shapes = [priors.psi_shape1, priors.psi_shape2] if problem.dependence.is_learnt else []
        self.psi_prior = np.array(shapes, float)
        # In many dimensions attempts cost more and succeed less often.
        n_units, n_dims = self.units.values.shape
        self.n_attempts = max(10 // n_dims, 1) if n_units > 1 else 0
        self.weights, self.atoms, self.log_likelihood = np.empty(0), np.empty(0), math.nan

    def sweep(self) -> None:
        """Update everything once."""
        mixture, rng, priors = self.mixture, self.chain.rng, self.problem.priors
        if self.coefficients.size and self.atoms.size:
            data, variance = self.problem.data, priors.coefficient_variance
            self.coefficients = draw_coefficients(
                data, self.model, mixture.labels, self.atoms, variance, rng
            )
            self.units = data.units(self.coefficients)
            recount(mixture, self.units)
        if (shape := priors.extra_components_shape) is not None:
            mean = rng.gamma(shape + mixture.size[0] - 1) / (shape / priors.extra_components + 1)
            self.model = self.model._replace(extra_components=mean)
        model, units, state = self.model, self.units, self.state
        if isinstance(state, BlockState):
            split_merge_blocks(model, units, mixture, state, self.n_attempts, rng)
            rescale_masses(model, mixture, state, self.psi_prior, rng)
            self.weights = draw_block_weights(model, mixture, state, rng)
        else:
            split_merge_matrix(model, units, mixture, state, self.n_attempts, rng)
            self.weights = draw_matrix_weights(model, mixture, state, rng)
        self.atoms = draw_atoms(model, mixture.moments[: len(self.weights)], rng)
        self.log_likelihood = allocate(mixture, units, self.weights, self.atoms, self.chain)
        self.chain.tick()

    def scalars(self, joined: NDArray, sizes: NDArray) -> dict[str, float]:
        """The quantities that are traced as they are."""
        data = self.problem.data
        constant = len(data.values) * np.log(math.sqrt(2 * math.pi) * data.scale).sum()
        scalars = {
            "log_likelihood": self.log_likelihood - constant,
            "n_clusters": len(set(joined[sizes > 0].tolist())),
            "n_raw_clusters": np.count_nonzero(sizes),
            "n_components": len(sizes),
        }
        if isinstance(self.state, BlockState) and self.problem.dependence.is_learnt:
            odds = self.state.odds.max()
            scalars["psi"] = odds / (1 + odds)
        if self.problem.priors.extra_components_shape is not None:
            scalars["extra_components"] = self.model.extra_components
        return scalars


def sample(problem: Problem, plan: Plan, chain: Chain) -> tuple[list[Draw], dict[int, Snapshot]]:
    """Run a chain. Up to half of the warm-up is a search."""
    n_rounds = min(plan.n_warmup // (2 * SWEEPS_PER_ROUND), MOST_ROUNDS)
    sampler = Sampler(problem, chain, n_rounds)
    for _ in range(plan.n_warmup - n_rounds * SWEEPS_PER_ROUND):
        sampler.sweep()
    draws, snapshots = [], {}
    for index in range(plan.n_draws):
        sampler.sweep()
        labels, weights = sampler.mixture.labels, sampler.weights.astype(np.float32)
        joined = join_overlapping(sampler.model, sampler.mixture, plan.separation)
        sizes = np.bincount(labels, minlength=len(joined))
        scalars = sampler.scalars(joined, sizes)
        draws.append(Draw(scalars, weights, _delegates(labels, sizes), sampler.coefficients))
        if index in plan.saved:
            means, covariances = means_and_covariances(sampler.atoms)
            variances = covariances.diagonal(axis1=1, axis2=2).copy()
            snapshots[index] = Snapshot(labels.copy(), joined, means.copy(), variances)
    return draws, snapshots


def _delegates(labels: NDArray, sizes: NDArray) -> NDArray:
    """Evenly spaced units of each component."""
    ranks = (np.cumsum(sizes) - sizes)[:, None] + sizes[:, None] * np.arange(
        _DELEGATES
    ) // _DELEGATES
    units = np.argsort(labels, kind="stable").take(ranks, mode="clip").astype(np.int32)
    units[sizes == 0] = -1
    return units
