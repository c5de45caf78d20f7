"""The subject level of a fit, under either model, and the effects that are relative to it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._mcmc.chains import Runner
from scsc._posterior.partitions import binder_draw, by_falling_size
from scsc._two_level.chain import DRAWS_PER_SWEEP
from scsc._two_level.fit import CellFit
from scsc._two_level.subjects.fit import SubjectSums, fit_subgroups
from scsc._two_level.summary.effects import Effects, cohort_state_effects, original_effects


class SubjectFit(NamedTuple):
    """Subgroups, with the effects of states and subgroups relative to the first subgroup."""

    labels: NDArray
    """Chains x draws x subjects."""
    point: NDArray
    state_effects: Effects
    subgroup_effects: Effects
    traces: dict[str, NDArray]
    warnings: list[str]


def original_subjects(fit: CellFit) -> SubjectFit:
    """The chains have drawn the subgroups together with all else."""
    labels = np.repeat([chain.column_of_unit for chain in fit.chains], DRAWS_PER_SWEEP, axis=1)
    labels = labels[:, : fit.problem.n_draws]
    draws = np.concatenate(labels)
    point = by_falling_size(draws[binder_draw(draws)])
    effects = original_effects(fit.chains, fit.states.point, point, fit.problem.traced_genes)
    return SubjectFit(labels, point, *effects, {}, [])


def cohort_subjects(
    fit: CellFit, sums: SubjectSums, unit_subject: NDArray, runner: Runner, rng: np.random.Generator
) -> SubjectFit:
    """Draw the subgroups given the cell types."""
    problem = fit.problem
    posterior = fit_subgroups(
        sums,
        max_subgroups=problem.model.max_subgroups,
        priors=problem.model.priors,
        n_warmup=problem.n_warmup * DRAWS_PER_SWEEP,
        n_draws=problem.n_draws,
        traced_genes=problem.traced_genes,
        runner=runner,
        rng=rng,
    )
    subgroup_effects = Effects(posterior.effects, posterior.effect_draws)
    cell_subgroup = posterior.point[unit_subject[problem.cells.unit]]
    state_effects = cohort_state_effects(
        fit.chains, problem.cells, fit.states.point, cell_subgroup, subgroup_effects
    )
    return SubjectFit(
        posterior.labels,
        posterior.point,
        state_effects,
        subgroup_effects,
        posterior.traces,
        posterior.warnings,
    )


def sums_by_type(sums: dict[str, Any], state_type: NDArray, columns: NDArray) -> SubjectSums:
    """Pool the stored sums by type, for some of their columns; -1 is a gene without counts."""
    keys = np.column_stack([sums["subject"], state_type[sums["state"]], sums["batch"]])
    keys, row = np.unique(keys, axis=0, return_inverse=True)
    pool = sparse.csr_array((np.ones(len(row), int), (row.ravel(), np.arange(len(row)))))
    expressed = np.flatnonzero(columns >= 0)
    entries = np.ones(len(expressed), int), (columns[expressed], expressed)
    choose = sparse.csr_array(entries, shape=(sums["counts"].shape[1], len(columns)))
    counts = sparse.csr_array(pool @ sums["counts"] @ choose)
    return SubjectSums(
        counts=counts,
        subject=keys[:, 0],
        cell_type=keys[:, 1],
        batch=keys[:, 2:],
        n_cells=pool @ sums["n_cells"],
        size=pool @ sums["size"],
        depth=pool @ (sums["counts"] @ np.ones(sums["counts"].shape[1])),
    )
