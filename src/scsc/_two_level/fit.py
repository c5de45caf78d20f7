"""The cell level of a fit: arrange the counts, run the chains, pool their states."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from scsc._mcmc.chains import Chain, Runner
from scsc._posterior.agglomeration import cut_tree
from scsc._two_level.cells import arrange_cells
from scsc._two_level.chain import Draws, Problem, run_chain
from scsc._two_level.embedding import embed
from scsc._two_level.state import Model
from scsc._two_level.summary.states import ChainStates, States, pool_chains, summarise_chain

_TRACED_GENES = 20
_SEARCH_CELLS = 14_000
_SEARCH_SHARE = 0.03
_MOST_STATES = 256


@dataclass(frozen=True)
class CellFit:
    """Cells are in the sampler's order throughout."""

    problem: Problem
    order: NDArray
    """Each cell's position in the user's order."""
    chains: list[Draws]
    states: States


def pose_problem(
    matrix: csc_array,
    size_factors: NDArray,
    unit: NDArray,
    model: Model,
    init: str | NDArray,
    n_sweeps: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[Problem, NDArray]:
    """The problem, and the order of its cells. The matrix is rearranged in place."""
    cells, order = arrange_cells(matrix, np.log(size_factors), unit)
    if model.known_states is not None:
        model = replace(model, known_states=model.known_states[order])
    n_search = max(_SEARCH_CELLS, int(_SEARCH_SHARE * cells.n_cells))
    if cells.n_cells > 1.25 * n_search:
        chosen = np.sort(rng.permutation(cells.n_cells)[:n_search])
        sample = cells.subset(chosen)
    else:
        chosen, sample = np.arange(cells.n_cells), cells
    # Traces of genes without counts would only show the prior.
    candidates = rng.permutation(cells.n_genes)
    candidates = candidates[np.argsort(np.diff(cells.gene_start)[candidates] == 0, kind="stable")]
    problem = Problem(
        cells=cells,
        model=model,
        embedding=embed(cells, sample, rng),
        sample=(chosen, sample),
        init=init if isinstance(init, str) else init[order],
        traced_genes=np.sort(candidates[:_TRACED_GENES]),
        n_warmup=n_sweeps[0],
        n_draws=n_sweeps[1],
    )
    return problem, order


def fit_cells(
    problem: Problem, order: NDArray, cut: float, runner: Runner, rng: np.random.Generator
) -> CellFit:
    sample = partial(_sample, problem=problem, n_chains=runner.n_chains)
    results = runner.run(sample, rng, problem.n_sweeps, "cells")
    chains, summaries = map(list, zip(*results, strict=True))
    return CellFit(problem, order, chains, pool_chains(summaries, cut))


def with_more_states(fit: CellFit, cut: float) -> Problem | None:
    """The problem with twice the states, if the types found leave too few states to each."""
    model, states = fit.problem.model, fit.states
    n_types, n_states = cut_tree(states.linkage, cut).max() + 1, len(states.linkage) + 1
    crowded = n_states >= 0.9 * model.max_states and n_types > 0.5 * model.max_states
    if not crowded or 2 * model.max_states > min(_MOST_STATES, len(states.point)):
        return None
    return replace(fit.problem, model=replace(model, max_states=2 * model.max_states))


def _sample(chain: Chain, problem: Problem, n_chains: int) -> tuple[Draws, ChainStates]:
    draws = run_chain(chain, problem)
    return draws, summarise_chain(draws, problem, n_chains)
