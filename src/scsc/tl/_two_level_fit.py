"""Run either model on a checked request, and build its result."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import Groups
from scsc._adata.schema.fits import with_cohort_fit, with_original_fit
from scsc._adata.schema.labels import as_names, numbered
from scsc._adata.schema.records import States
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.writing import new_result, with_tree, with_types
from scsc._cells import sum_cells
from scsc._mcmc.chains import Runner
from scsc._mcmc.threads import serial_libraries
from scsc._posterior.types import StateTree
from scsc.tl._cell_types import cut_levels, refreshed
from scsc.tl._two_level_request import Request

_log = logging.getLogger("scsc")


def fitted(request: Request, runner: Runner, rng: np.random.Generator) -> TwoLevelResult:
    """The result, not yet saved."""
    fit = _cohort if request.cohort.params["model"] == "cohort" else _original
    with serial_libraries():  # Sums in BLAS depend on the number of threads.
        return fit(request, runner, rng)


def _cohort(request: Request, runner: Runner, rng: np.random.Generator) -> TwoLevelResult:
    from scsc._cohort.fit import fit_cohort
    from scsc._cohort.result import CohortSettings

    cohort, counts, known = request.cohort, request.cohort.counts, request.known_types
    given = {"genes": request.masked, "known_types": _by_first_appearance(known)}
    settings = _settings(CohortSettings, request, given)
    fit = fit_cohort(counts, cohort.size_factors, cohort.units, settings, runner, rng)
    _log_times(fit.seconds)

    cells = fit.cells
    result = new_result(cohort, cells.state, cells.draws, fit.sums, cells.embedding)
    result = with_cohort_fit(result, fit, counts.genes)
    if known is None:
        levels = cut_levels(fit.tree, cohort.params["resolution"], np.bincount(cells.state))
    else:
        levels = {"cell_type": _known_types(known, cells.state)}
    result = _with_levels(result, fit.tree, levels, *fit.model.levels.T)
    return refreshed(result, counts.genes.in_var[fit.model.genes], runner.n_threads)


def _original(request: Request, runner: Runner, rng: np.random.Generator) -> TwoLevelResult:
    from scsc._adata.variable_genes import original_counts
    from scsc._wu_luo.fit import fit_original
    from scsc._wu_luo.result import OriginalSettings

    cohort, known = request.cohort, request.known_types
    counts, units, n_top_genes = cohort.counts, cohort.units, cohort.params["n_top_genes"]
    given = {"known_states": _by_first_appearance(known)}
    settings = _settings(OriginalSettings, request, given)
    matrix, modelled = original_counts(counts, request.masked, n_top_genes, units.of_cell)
    fit = fit_original(matrix, cohort.size_factors, units.of_cell, settings, runner, rng)
    del matrix
    _log_times(fit.seconds)
    for move, shares in fit.acceptance.items():
        _log.info("%s accepted %.0f%% of its proposals", move, 100 * np.mean(shares))

    sums = sum_cells(counts, units, fit.states, cohort.size_factors)
    result = new_result(cohort, fit.states, fit.state_draws.T, sums, None)
    columns = pd.Index(counts.expressed).get_indexer(modelled)
    result = with_original_fit(result, fit, counts.genes, modelled, columns)
    states = np.arange(sums.n_labels)
    types = (states, numbered(len(states))) if known is None else _known_types(known, fit.states)
    tree = StateTree.flat(len(states))
    result = _with_levels(result, tree, {"cell_type": types}, states, states)
    return refreshed(result, n_threads=runner.n_threads)


def _settings(cls: Any, request: Request, given: dict[str, Any]) -> Any:
    """A model's settings are named as the tool's arguments."""
    params = request.cohort.params
    named = {field.name: params[field.name] for field in fields(cls) if field.name in params}
    return cls(**named | {"priors": request.priors, "init": request.start} | given)


def _with_levels(
    result: TwoLevelResult,
    tree: StateTree,
    levels: dict[str, tuple[NDArray, NDArray]],
    fitted_type: NDArray,
    fitted_subtype: NDArray,
) -> TwoLevelResult:
    states = States(
        state_type=levels["cell_type"][0],
        origin=np.arange(len(fitted_type)),
        fitted_type=fitted_type,
        fitted_subtype=fitted_subtype,
    )
    return with_types(with_tree(result, tree, states), levels)


def _by_first_appearance(known: Groups | None) -> NDArray | None:
    """So that the fit does not depend on how the types are spelt or ordered."""
    return (
        None if known is None else pd.factorize(np.where(known.codes < 0, np.nan, known.codes))[0]
    )


def _known_types(known: Groups, states: NDArray) -> tuple[NDArray, NDArray]:
    """Each state's type and the types' names. States without a labelled cell are new types."""
    state_type, labelled = np.full(int(states.max()) + 1, -1), known.codes >= 0
    state_type[states[labelled]] = known.codes[labelled]
    n_new = np.count_nonzero(state_type < 0)
    state_type[state_type < 0] = len(known.names) + np.arange(n_new)
    offered = ["unknown", *(f"unknown {n + 2}" for n in range(len(state_type)))]
    new = [name for name in offered if name not in known.names][:n_new]
    return state_type, as_names([*known.names, *new])


def _log_times(seconds: Mapping[str, Any]) -> None:
    for stage, taken in seconds.items():
        _log.info("%s took %.2f s", stage, np.max(taken))
