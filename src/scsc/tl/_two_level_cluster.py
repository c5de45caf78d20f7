"""Cluster cells into types and subjects into subgroups."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from scsc._adata.genes import AUTO
from scsc._adata.modality import Data, copy_of, modality
from scsc._adata.schema.slots import TWO_LEVEL, two_level_slots
from scsc._adata.schema.store import check_key
from scsc._arguments import listed_names, make_rng, make_runner
from scsc._priors import TwoLevelPriors
from scsc._warnings import ConvergenceWarning
from scsc.tl._two_level_request import checked_params, read_request
from scsc.tl._two_level_warnings import cautions, convergence_problems


def two_level_cluster(
    adata: Data,
    subject_key: str,
    *,
    layer: str | None = None,
    use_raw: bool = False,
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
    n_subgroups: int | None = None,
    priors: TwoLevelPriors | None = None,
    init: str = "many",
    n_chains: int | None = None,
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
    use_raw
        Take the counts from ``adata.raw``, as files from CELLxGENE need.
    mod
        The modality of a MuData.
    mask_var
        The genes to cluster on: a boolean array or a column of var. ``"auto"`` uses
        ``var["highly_variable"]`` if there is one. Otherwise, and with ``None``, genes are chosen
        from the counts. Differential expression covers all genes in any case.
    n_top_genes
        How many genes to choose, where no mask gives them.
    size_factors
        ``"library"`` is a cell's total over all genes, relative to the median cell. Or a column
        of obs, or ``None`` for ones.
    batch_key
        One or more columns of obs, per subject or per cell, that are adjusted for and never
        clustered on. Cohort model only.
    cell_type_key
        A column of obs with cell types to keep. Missing labels are inferred; in the cohort model,
        types that hold next to no label become ``"unknown"``, ``"unknown 2"`` and so on.
    model
        ``"cohort"``, scsc's extension, lets subjects vary within subgroups and joins fine states
        into types. ``"original"`` is the model of Wu and Luo, which finds too many of both in real
        data.
    select_genes
        Give each gene an indicator of whether it differs between types (SCSC-vs).
    resolution
        Higher values give more types. :func:`merge_states` changes it afterwards.
    max_states
        The most states that cells may take. In a cohort, ``None`` sets it by the number of cells;
        in the original model it is 15.
    max_subgroups
        The most subgroups that subjects may take.
    n_subgroups
        Find the best so many subgroups, with confidence and similarity given that number. Cohort
        model only.
    priors
        A :class:`scsc.TwoLevelPriors`.
    init
        Chains search from ``"many"`` random clusters, from ``"one"``, or from the cell labels in a
        column of obs.
    n_chains
        Independently started chains. ``None`` is 8 in a cohort, and 2 in the original model.
    n_warmup
        Sweeps that are dropped after the search: by default 4 in a cohort, and in the original
        model 12, or 4 from 20,000 cells up. The numbers used are in
        ``uns[key_added]["params"]``.
    n_draws
        Draws that each chain keeps. In a cohort there is one to a sweep, and by default 16, or
        more with fewer than 8 chains. In the original model there are five to a sweep, and by
        default 250, or 70 from 20,000 cells up.
    rng
        A seed or generator. Nothing else changes the result.
    n_jobs
        Threads. ``None`` uses all cores that the process may use, or with an executor each chain's
        share of a worker's.
    executor
        Run each chain there, for instance on a process pool or ``dask_client.get_executor()``.
    progress
        Show a progress bar.
    key_added
        The prefix of all results. A run replaces all that an earlier one wrote under it, and
        refuses to replace anything else.
    copy
        Write to a copy and return that.

    Returns
    -------
    ``None``, or the copy. With the default key it writes:

    ``obs["scsc_cell_type"]``, ``obs["scsc_cell_state"]``, ``obs["scsc_subgroup"]``
        Labels "0", "1", ... by falling size; for subgroups, that is the number of subjects.
    ``obs["scsc_lineage"]``, ``obs["scsc_subtype"]``
        The levels above and below the types, when the cohort model finds those.
    ``obs["scsc_confidence"]``, ``obsm["scsc_probabilities"]``
        The share of draws that give the cell its type, and each type.
    ``obsm["X_scsc"]``
        The cells, corrected for subject and batch, for ``sc.pp.neighbors``. Cohort model only.
    ``obsm["scsc_draws"]``, ``obsm["scsc_codes"]``, ``var["scsc_sums_column"]``
        Draws of the states, and what ties cells and genes to the fit.
    ``varm["scsc_cell_type_effects"]``, ``varm["scsc_state_effects"]``
        Natural log of expression in the first subgroup; NaN for genes that were not modelled.
    ``varm["scsc_subgroup_effects"]``
        Natural log fold changes against the first subgroup.
    ``var["scsc_variance"]``, ``var["scsc_dropout_intercept"]``, ``var["scsc_dropout_slope"]``
        Posterior means of each gene's noise. Original model only.
    ``var["scsc_marker_probability"]``
        With ``select_genes``.
    ``uns["scsc_markers"]``
        Markers of the types, for scanpy's ``rank_genes_groups`` plots.
    ``uns["scsc"]``
        The fitted model, subjects, sums, tests and traces. Read them with :mod:`scsc.get`.

    Warns
    -----
    scsc.ConvergenceWarning
        If the chains have not converged or are too short to tell, or an upper bound is reached.

    Examples
    --------
    >>> adata = scsc.datasets.simulate_cohort()
    >>> scsc.tl.two_level_cluster(adata, "subject")
    >>> scsc.get.subjects(adata)
    """
    target = modality(adata, mod)
    priors = TwoLevelPriors() if priors is None else priors
    arguments = {
        "tool": TWO_LEVEL,
        "subject_key": subject_key,
        "batch_key": listed_names("batch_key", batch_key),
        "cell_type_key": cell_type_key,
        "layer": layer,
        "use_raw": use_raw,
        "size_factors": size_factors,
        "n_top_genes": n_top_genes,
        "model": model,
        "select_genes": select_genes,
        "resolution": resolution,
        "max_states": max_states,
        "max_subgroups": max_subgroups,
        "n_subgroups": n_subgroups,
        "init": init,
        "n_chains": n_chains,
        "n_warmup": n_warmup,
        "n_draws": n_draws,
        "rng": str(rng) if isinstance(rng, int | np.integer) else None,
    }
    params = checked_params(arguments, priors, target.n_obs)
    check_key(target, key_added, two_level_slots(params))
    runner, generator = make_runner(params["n_chains"], n_jobs, executor, progress), make_rng(rng)
    request = read_request(adata, mod, key_added, params, priors, mask_var, runner)

    from scsc.tl._two_level_fit import fitted

    result = fitted(request, runner, generator)
    for message in convergence_problems(result):
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    for message in cautions(result):
        warnings.warn(message, stacklevel=2)
    adata = copy_of(adata) if copy else adata
    replace(result, data=adata).save()
    return adata if copy else None
