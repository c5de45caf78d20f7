"""The steps of a two-level fit, from checked input to a complete result."""

from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.old_counts import Counts
from scsc._adata.store import Result
from scsc._mcmc.chains import Runner
from scsc._priors import TwoLevelPriors
from scsc._two_level.fit import CellFit, fit_cells, pose_problem, with_more_states
from scsc._two_level.state import Model
from scsc.tl._cell_types import cut_height, numbered, set_cell_types, types_by_size
from scsc.tl._fit_differential import add_credible_differential
from scsc.tl._two_level_design import Annotation, Design
from scsc.tl._two_level_result import store_states, store_subjects
from scsc.tl._two_level_subjects import cohort_subjects, original_subjects, sums_by_type


class Request(NamedTuple):
    """The user's arguments, checked."""

    params: dict[str, Any]
    priors: TwoLevelPriors
    design: Design
    annotation: Annotation | None
    start: str | NDArray
    may_add_states: bool


def fit_and_summarise(
    adata: AnnData,
    counts: Counts,
    request: Request,
    key: str,
    runner: Runner,
    rng: np.random.Generator,
) -> tuple[Result, list[str]]:
    """The result, and cautions about its subgroups. ``counts.matrix`` is used up."""
    params, design = request.params, request.design
    fit = _fit_cells(counts, request, runner, rng)
    result = store_states(adata, params.get("layer"), counts, design, fit, rng)
    result.uns["params"] = {**params, "max_states": fit.problem.model.max_states}
    state_type, names = _name_types(result, request)

    if fit.problem.model.original:
        subjects = original_subjects(fit)
    else:
        # The default cut, so that the subgroups are the same at every resolution.
        default_types = state_type if request.annotation else types_by_size(result, 1.0)
        columns = result.var["sums_column"][counts.genes]
        sums = sums_by_type(result.uns["sums"], default_types, columns)
        subjects = cohort_subjects(fit, sums, design.unit_subject, runner, rng)
    store_subjects(result, adata, counts.genes, design, fit, subjects)
    set_cell_types(result, state_type, names, params["resolution"], adata.var_names, key)
    of_states, of_subgroups = subjects.state_effects.draws, subjects.subgroup_effects.draws
    if of_states is not None and of_subgroups is not None:
        of_types = of_states[..., np.argsort(state_type)]
        add_credible_differential(result, adata.var_names, counts.genes, of_types, of_subgroups)
    return result, subjects.warnings


def _fit_cells(
    counts: Counts, request: Request, runner: Runner, rng: np.random.Generator
) -> CellFit:
    params, design, annotation = request.params, request.design, request.annotation
    model = Model(
        priors=request.priors,
        original=params["model"] == "original",
        select_genes=params["select_genes"],
        max_states=params["max_states"],
        max_subgroups=params["max_subgroups"],
        batch_design=design.batch_indicators(),
        known_states=None if annotation is None else annotation.codes,
    )
    n_sweeps, cut = (params["n_warmup"], params["n_draws"]), cut_height(1.0)
    problem, order = pose_problem(
        counts.matrix, counts.size_factors, design.unit, model, request.start, n_sweeps, rng
    )
    fit = fit_cells(problem, order, cut, runner, rng)
    may_grow = request.may_add_states and not model.original and annotation is None
    while may_grow and (larger := with_more_states(fit, cut)):
        fit = fit_cells(larger, order, cut, runner, rng)
    return fit


def _name_types(result: Result, request: Request) -> tuple[NDArray, NDArray]:
    """Each state's type, and the types' names."""
    if request.annotation is None:
        state_type = types_by_size(result, request.params["resolution"])
        return state_type, numbered(state_type.max() + 1)
    codes, names, rank = request.annotation
    state_type = np.empty(len(names), np.intp)
    state_type[result.obs["cell_state"].codes[codes >= 0]] = rank[codes[codes >= 0]]
    return state_type, names
