"""Cluster cells into types and subjects into subgroups."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from scsc._adata.old_counts import read_counts
from scsc._adata.genes import AUTO
from scsc._adata.memory import refuse_if_too_large
from scsc._adata.modality import Data, copy_of, modality
from scsc._adata.store import check_key, write_result
from scsc._priors import TwoLevelPriors
from scsc._warnings import ConvergenceWarning
from scsc.tl._arguments import (
    check_choice,
    check_count,
    check_positive,
    make_rng,
    make_runner,
    without_none,
)
from scsc.tl._two_level_design import read_annotation, read_design, read_start
from scsc.tl._two_level_warnings import convergence_problems

_DEFAULT_STATES = {"cohort": 32, "original": 15}
_LARGE = 20_000  # Cells. So many pin the effects down that a shorter chain serves.


def two_level_cluster(
    adata: Data,
    subject_key: str,
    *,
    layer: str | None = None,
    mod: str | None = None,
    mask_var: Any = AUTO,
    n_top_genes: int = 2000,
    size_factors: str | None = "library",
    batch_key: str | Sequence[str] | None = None,
    cell_type_key: str | None = None,
    model: Literal["cohort", "original"] = "cohort",
    select_genes: bool = False,
    resolution: float = 1.0,
    max_states: int | None = None,
    max_subgroups: int = 15,
    priors: TwoLevelPriors | None = None,
    init: str = "many",
    n_chains: int = 2,
    n_warmup: int | None = None,
    n_draws: int | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    key_added: str = "scsc",
    copy: bool = False,
) -> Any:
    """Find cell types and subgroups of subjects in raw counts, with their uncertainty.

    Parameters
    ----------
    adata
        An AnnData or MuData with raw counts. They may be dense, sparse, backed or lazy.
    subject_key
        The column of obs that says which subject (donor or sample) a cell comes from.
    layer
        The layer that holds the counts, if ``X`` does not.
    mod
        The modality of a MuData.
    mask_var
        The genes to cluster on: a boolean array or a column of var. ``"auto"`` uses
        ``var["highly_variable"]`` if there is one. Otherwise, and with ``None``, genes are chosen
        from the counts. Differential expression covers all genes in any case.
    n_top_genes
        How many genes to choose.
    size_factors
        ``"library"`` is a cell's total over all genes, relative to the median cell. Or a column
        of obs, or ``None`` for ones.
    batch_key
        One or more columns of obs, per subject or per cell, that are adjusted for and never
        clustered on. Cohort model only.
    cell_type_key
        A column of obs with cell types to keep. Missing labels are inferred.
    model
        ``"cohort"`` lets subjects vary within subgroups and merges fine states into types.
        ``"original"`` is the model of Wu and Luo, which finds too many of both in real data.
    select_genes
        Give each gene an indicator of whether it differs between states (SCSC-vs).
    resolution
        Higher values give more types. :func:`merge_states` changes it afterwards.
    max_states
        The most states that cells may take. In a cohort, ``None`` starts at 32 and doubles it
        while the types need more; in the original model it is 15.
    max_subgroups
        The most subgroups that subjects may take.
    priors
        A :class:`scsc.TwoLevelPriors`.
    init
        Chains search from ``"many"`` clusters (the upper bounds and more), from ``"one"``, or from
        the cell labels in a column of obs.
    n_chains
        Independently started chains. Their agreement is checked.
    n_warmup
        Sweeps that are dropped after the search: by default 12, or 4 from 20,000 cells up.
    n_draws
        Draws that each chain keeps, five to a sweep: by default 150 (250 in the original
        model), or 70 from 20,000 cells up.
    rng
        A seed or generator. Nothing else changes the result.
    n_jobs
        Threads. ``None`` uses all cores that the process may use.
    executor
        Run each chain there, for instance on a process pool or ``dask_client.get_executor()``.
    progress
        Show a progress bar.
    key_added
        The prefix of all results. A run replaces all that an earlier one wrote under it.
    copy
        Write to a copy and return that.

    Returns
    -------
    ``None``, or the copy. With the default key it writes:

    ``obs["scsc_cell_type"]``, ``obs["scsc_cell_state"]``, ``obs["scsc_subgroup"]``
        Labels "0", "1", ... by falling size; for subgroups, that is the number of subjects.
    ``obs["scsc_confidence"]``, ``obsm["scsc_probabilities"]``
        The posterior probability of the assigned type, and of each type.
    ``obsm["scsc_draws"]``
        Thinned draws of the states.
    ``varm["scsc_cell_type_effects"]``, ``varm["scsc_state_effects"]``
        Natural log of expression in the first subgroup; NaN for genes that were not modelled.
    ``varm["scsc_subgroup_effects"]``
        Natural log fold changes against the first subgroup.
    ``var["scsc_variance"]``, ``var["scsc_dropout_intercept"]``, ``var["scsc_dropout_slope"]``
        Posterior means of each gene's noise.
    ``var["scsc_marker_probability"]``
        With ``select_genes``.
    ``varm["scsc_de_*"]``, ``uns["scsc_markers"]``
        Differential expression; read it with :func:`scsc.get.differential_expression`.
    ``uns["scsc"]``
        Subjects, similarity, composition, the tree of states, sums, traces and diagnostics.

    Warns
    -----
    scsc.ConvergenceWarning
        If chains disagree, or an upper bound is reached.

    Examples
    --------
    >>> adata = scsc.datasets.simulate_cohort()
    >>> scsc.tl.two_level_cluster(adata, "subject")
    >>> scsc.get.subjects(adata)
    """
    target = modality(adata, mod)
    check_key(target, key_added)
    check_choice("model", model, _DEFAULT_STATES)
    check_choice("select_genes", select_genes, (True, False))
    priors = TwoLevelPriors() if priors is None else priors
    if not isinstance(priors, TwoLevelPriors):
        raise TypeError(f"priors must be a scsc.TwoLevelPriors, not {type(priors).__name__}.")
    runner, generator = make_runner(n_chains, n_jobs, executor, progress), make_rng(rng)
    design = read_design(adata, mod, subject_key, batch_key)
    annotation = None if cell_type_key is None else read_annotation(adata, mod, cell_type_key)
    start = read_start(adata, mod, init)
    n_states = (
        _DEFAULT_STATES[model] if max_states is None else check_count("max_states", max_states)
    )
    lengths = (4, 70) if target.n_obs >= _LARGE else (12, 250 if model == "original" else 150)
    params = {
        "tool": "two_level_cluster",
        "subject_key": subject_key,
        "batch_key": design.batch_keys,
        "cell_type_key": cell_type_key,
        "layer": layer,
        "size_factors": size_factors,
        "n_top_genes": check_count("n_top_genes", n_top_genes),
        "model": model,
        "select_genes": bool(select_genes),
        "resolution": check_positive("resolution", resolution),
        "max_states": n_states if annotation is None else len(annotation.names),
        "max_subgroups": check_count("max_subgroups", max_subgroups),
        "priors": without_none(asdict(priors)),
        "init": init,
        "n_chains": runner.n_chains,
        "n_warmup": lengths[0] if n_warmup is None else check_count("n_warmup", n_warmup, 0),
        "n_draws": lengths[1] if n_draws is None else check_count("n_draws", n_draws),
        "rng": str(rng) if isinstance(rng, int | np.integer) else None,
    }
    _check_combinations(params, start)
    _check_memory(params, target.n_obs, min(target.n_vars, n_top_genes), len(design.unit_subject))
    counts = read_counts(
        adata,
        mod,
        subjects=design.subjects,
        layer=layer,
        mask_var=mask_var,
        n_top_genes=n_top_genes,
        size_factors=size_factors,
    )

    from scsc.tl._two_level_fit import Request, fit_and_summarise

    request = Request(without_none(params), priors, design, annotation, start, max_states is None)
    with threadpool_limits(1):  # Sums in BLAS depend on the number of threads.
        result, cautions = fit_and_summarise(target, counts, request, key_added, runner, generator)
    for message in convergence_problems(result):
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    for message in cautions:
        warnings.warn(message, stacklevel=2)
    adata = copy_of(adata) if copy else adata
    write_result(modality(adata, mod), key_added, result)
    return adata if copy else None


def _check_combinations(params: dict[str, Any], start: str | np.ndarray) -> None:
    if params["model"] == "original" and params["batch_key"]:
        raise ValueError("The original model has no batches. Use model='cohort' with batch_key.")
    if params["resolution"] != 1 and (params["model"] == "original" or params["cell_type_key"]):
        raise ValueError(
            "resolution has no effect with model='original' or cell_type_key, which merge no "
            "states. Leave it at 1."
        )
    if not isinstance(start, str) and start.max() >= 4 * params["max_states"]:
        raise ValueError(
            f"init names {start.max() + 1:,} clusters, far more than max_states="
            f"{params['max_states']}. Start from fewer, or raise max_states."
        )


def _check_memory(params: dict[str, Any], n_cells: int, n_genes: int, n_units: int) -> None:
    n_states, original = params["max_states"], params["model"] == "original"
    # The search doubles the states, and holds a score per cell, tables per gene and pairs.
    per_chain = (
        2 * n_states * (4 * n_cells + 1000 * n_genes + 32 * n_states) + 100 * n_genes * n_units
    )
    n_columns = params["max_subgroups"] if original else 0
    per_chain += (n_cells // 4 + original * 4 * n_genes * (n_states + n_columns)) * params[
        "n_draws"
    ]
    refuse_if_too_large(
        params["n_chains"] * per_chain + 4 * n_units**2 + 8 * n_columns**2,
        f"Sampling with max_states={n_states:,}, max_subgroups={params['max_subgroups']:,}, "
        f"n_chains={params['n_chains']:,} and n_draws={params['n_draws']:,}",
        "Lower these, or model fewer genes.",
    )
