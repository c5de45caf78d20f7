"""One chain from start to end: search, warm-up, and the draws it keeps."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.chains import Chain
from scsc._two_level.cells import Cells
from scsc._two_level.engine import Engine
from scsc._two_level.genes import Genes
from scsc._two_level.search.run import search
from scsc._two_level.state import Model, State
from scsc._two_level.sweep import Sampler, Schedule

SCHEDULE = Schedule(subgroups=2, markers=2, dropout_level=4, split_merge=6)
DRAWS_PER_SWEEP = 5
_COHORT_SNAPSHOTS = 12


@dataclass(frozen=True)
class Problem:
    """All that a chain is given. It is sent as it is to other processes."""

    cells: Cells
    model: Model
    embedding: NDArray
    sample: tuple[NDArray, Cells]
    """The cells on which warm-up searches, and their positions."""
    init: str | NDArray
    traced_genes: NDArray
    n_warmup: int
    n_draws: int

    @property
    def n_sweeps(self) -> int:
        return self.n_warmup + -(-self.n_draws // DRAWS_PER_SWEEP)


@dataclass
class Draws:
    """A chain's kept draws, in its own labels."""

    labels: list[NDArray] = field(default_factory=list)
    """The cells' states, once per sweep, like ``column_of_unit``."""
    column_of_unit: list[NDArray] = field(default_factory=list)
    traced: list[Genes] = field(default_factory=list)
    snapshots: dict[int, Genes] = field(default_factory=dict)
    """All genes, by draw. The original model's credible intervals need every draw."""
    scalars: list[dict[str, float]] = field(default_factory=list)


def run_chain(chain: Chain, problem: Problem) -> Draws:
    engine, model = Engine(problem.cells, chain), problem.model
    state = search(engine, model, problem.embedding, problem.sample, problem.init)
    sampler = Sampler(state, engine, model, problem.embedding, SCHEDULE)
    for _ in range(problem.n_warmup):
        sampler.sweep()
        chain.tick()
    draws = Draws()
    thinning = 1 if model.original else -(-problem.n_draws // _COHORT_SNAPSHOTS)
    for first in range(0, problem.n_draws, DRAWS_PER_SWEEP):
        swept = sampler.sweep(min(DRAWS_PER_SWEEP, problem.n_draws - first))
        draws.labels.append(state.states.astype(np.min_scalar_type(state.n_slots - 1)))
        draws.column_of_unit.append(state.column_of_unit)
        hyperparameters = _hyperparameters(state, model)
        for draw, (log_likelihood, genes) in enumerate(swept, first):
            draws.traced.append(Genes(*(values[problem.traced_genes] for values in genes)))
            if draw % thinning == 0:
                draws.snapshots[draw] = Genes(*(values.astype(np.float32) for values in genes))
            draws.scalars.append({"log_likelihood": log_likelihood, **hyperparameters})
        chain.tick()
    return draws


def _hyperparameters(state: State, model: Model) -> dict[str, float]:
    """A cohort has priors of its own for each gene; their means are traced."""
    priors = state.priors
    values = {
        "n_states": np.count_nonzero(state.sizes()),
        "alpha": state.weights.alpha,
        "gamma": state.weights.concentration,
        "effect_mean": priors.effect_mean.mean(),
        "effect_variance": priors.effect_variance.mean(),
        "dropout_intercept_level": state.dropout_level[0],
        "dropout_slope_level": state.dropout_level[1],
    }
    if model.original:
        values["subgroup_effect_mean"] = priors.offset_mean[0, 0]
        values["subgroup_effect_variance"] = priors.offset_variance[0]
    else:
        values["offset_variance"] = priors.offset_variance.mean()
    if model.select_genes:
        values["marker_share"] = state.marker_share
    return values
