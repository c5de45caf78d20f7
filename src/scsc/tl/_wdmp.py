"""Dependent mixtures for grouped data."""

from __future__ import annotations

import warnings
from concurrent.futures import Executor
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from scsc._adata.labels import read_groups
from scsc._adata.measurements import as_names, read_values
from scsc._adata.modality import Data, copy_of, modality
from scsc._adata.regressors import read_regressors
from scsc._adata.store import check_key, write_result
from scsc._posterior.partitions import evenly_spaced
from scsc._warnings import ConvergenceWarning
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.state import MAX_COMPONENTS
from scsc.tl._arguments import (
    check_choice,
    check_count,
    check_positive,
    make_rng,
    make_runner,
    without_none,
)
from scsc.tl._wdmp_result import Inputs, build_result
from scsc.tl._wdmp_summary import summarise

if TYPE_CHECKING:
    from scsc._wdmp.measurements import Measurements

_SAVED_DRAWS = 200
_LEAST_AGREEMENT, _LARGEST_RHAT = 0.8, 1.1


def wdmp(
    adata: Data,
    group_key: str,
    *,
    psi: float | Literal["learn"] | ArrayLike | pd.DataFrame = "learn",
    psi_key: str | None = None,
    cluster: Literal["obs", "genes"] = "obs",
    use_rep: str | None = None,
    n_pcs: int | None = None,
    features: str | list[str] | None = None,
    covariates: str | list[str] | None = None,
    layer: str | None = None,
    mod: str | None = None,
    alpha: float = 1.0,
    priors: WdmpPriors | None = None,
    min_separation: float | None = None,
    init: str = "single",
    n_chains: int = 2,
    n_warmup: int = 200,
    n_draws: int | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    key_added: str = "wdmp",
    copy: bool = False,
) -> Data | None:
    """Cluster grouped data with shared Gaussian atoms and correlated group weights (W-DMP).

    This is the mixture of Cremaschi and Franzolini. The number of components is random, and a
    matrix Psi says which groups should have similar weights. Components that overlap are joined
    into the clusters that are reported.

    Parameters
    ----------
    adata
        An AnnData or a MuData. Any finite numbers will do; counts should be log-normalised.
    group_key
        The column of obs that names each row's group (subject, hospital, season).
    psi
        The correlation between groups: a number from 0 (independent weights) to 1 (the same
        weights), ``"learn"``, or a groups x groups matrix. A DataFrame is aligned by name; an
        array follows the order in which the groups first appear in obs.
    psi_key
        A column of obs that is constant within each group. ``psi`` then holds between the groups
        of one level, and 0 between levels.
    cluster
        ``"obs"`` clusters the rows. ``"genes"`` clusters (group, gene) pairs, with a group's rows
        as replicates and each gene scaled to z-scores.
    use_rep
        The key in obsm to cluster, or ``"X"``. The default is ``"X_pca"``.
    n_pcs
        Use only this many of its first columns.
    features
        Genes or numeric columns of obs to cluster instead. Required for ``cluster="genes"``.
    covariates
        Columns of obs with linear effects that all clusters (and all genes) share. Numeric
        columns get a slope; other columns get an effect per level, against the first to appear.
    layer
        Read genes from this layer rather than from X.
    mod
        The modality of a MuData.
    alpha
        The Dirichlet parameter of each group's weights; small values let groups lack clusters.
        At least 0.02. Unless Psi is constant within blocks, 2 alpha must be a whole number.
    priors
        The other hyperparameters.
    min_separation
        Components are joined until all clusters are this many standard deviations apart; lower
        it for finer clusters. ``None`` is 2 in one dimension and rises to 3.2 in 30.
    init
        Start from one cluster (``"single"``), from 20 k-means clusters (``"kmeans"``), or from
        the labels in this column of obs. Warm-up begins with a search from there.
    n_chains, n_warmup, n_draws
        Chains, and the sweeps that each discards and keeps. ``n_draws=None`` is 1,000 in one
        dimension and 300 in more.
    rng
        A seed or generator. Results depend on it alone, not on ``n_jobs`` or ``executor``.
    n_jobs
        Threads; ``None`` uses all cores.
    executor
        Run the chains on this executor, such as a process pool or a Dask client's.
    progress
        Show a progress bar.
    key_added
        The prefix of all that is stored.
    copy
        Return a copy rather than writing to ``adata``.

    Returns
    -------
    ``None``, or the copy. With the default key, ``cluster="obs"`` writes:

    ``obs["wdmp_cluster"]``, ``obs["wdmp_raw_cluster"]``
        Point estimates after and before joining components: "0", "1", ... by falling size.
    ``obs["wdmp_confidence"]``
        Posterior probability of the reported cluster.
    ``obsm["wdmp_draws"]``
        Rows x up to 200 draws, in the labels of the reported clusters.

    ``cluster="genes"`` writes the same names to ``varm``, as genes x groups arrays (x draws)
    in the order of ``uns["wdmp"]["groups"]``. Genes that were not modelled hold -1 or NaN.
    ``uns["wdmp"]`` holds ``format_version``, ``params`` and:

    ``groups``, ``features``, ``clusters``
        Names, in the order of all arrays. Groups go by first appearance. Constant features of
        ``cluster="obs"`` are left out.
    ``psi``
        The ``matrix``; or each group's block (``blocks``, indexing the ``levels`` of ``psi_key``)
        and the ``value`` within blocks. If that was learnt it is the mean of the traced draws.
    ``composition``, ``weights``
        Each group's weights of the reported clusters: a table (``by``, ``group``, ``cell_type``,
        ``proportion``, and the 95% interval ``lower``, ``upper``), and draws x groups x clusters.
    ``cluster_means``
        Clusters x dimensions, at average covariates.
    ``atoms``
        The same draws before joining, as draws x components arrays: ``weights`` (x groups),
        ``means`` and ``variances`` (x dimensions), and the reported ``cluster`` (-1 if empty).
    ``coefficients``
        With covariates, a table: ``covariate``, ``feature``, ``mean``, ``lower``, ``upper``.
    ``n_clusters``, ``n_raw_clusters``, ``n_components``
        Posteriors of the number of clusters after and before joining, and of M. Entry n is the
        probability of n.
    ``cell_similarity`` or ``gene_similarity``
        The co-clustering ``matrix`` of all items, or of a stratified 1,000, with their ``names``
        or their ``groups`` and ``genes``.
    ``histogram``
        In one dimension, the ``edges`` and the groups x bins ``counts`` of the adjusted values.
    ``trace``, ``diagnostics``
        Chains x draws x quantities ``values`` with their ``names``; R-hat, ESS and the agreement
        of the chains on ``cluster``.

    Examples
    --------
    >>> adata = scsc.datasets.simulate_grouped()
    >>> scsc.tl.wdmp(adata, "subject", features="value", psi_key="subgroup")
    """
    from scsc._wdmp.dependence import LEAST_EIGENVALUE, check_alpha
    from scsc.tl._wdmp_psi import read_psi

    target = modality(adata, mod)
    check_key(target, key_added)
    check_choice("cluster", cluster, ("obs", "genes"))
    alpha, n_warmup = check_positive("alpha", alpha), check_count("n_warmup", n_warmup, 0)
    if min_separation is not None:
        min_separation = check_positive("min_separation", min_separation)
    priors = WdmpPriors() if priors is None else priors
    if not isinstance(priors, WdmpPriors):
        raise TypeError(f"priors must be a scsc.WdmpPriors, not {type(priors).__name__}.")
    runner, generator = make_runner(n_chains, n_jobs, executor, progress), make_rng(rng)
    if target.n_obs == 0:
        raise ValueError("There are no rows to cluster.")
    groups = read_groups(adata, mod, group_key)
    dependence, stored_psi = read_psi(adata, mod, groups, psi, psi_key)
    check_alpha(alpha, dependence)
    n_pcs = None if n_pcs is None else check_count("n_pcs", n_pcs)
    values = read_values(adata, mod, cluster, use_rep, n_pcs, features, layer)
    covariates = [] if covariates is None else as_names("covariates", covariates)
    regressors = read_regressors(adata, mod, covariates)
    is_named = isinstance(init, str) and init in ("single", "kmeans")
    labels = None if is_named else _read_start(adata, mod, init, cluster)
    if n_draws is None:
        n_draws = 1000 if cluster == "genes" or len(values.names) == 1 else 300
    n_draws = check_count("n_draws", n_draws)
    if dependence.shrinkage:
        warnings.warn(
            "psi is singular or nearly so. Its correlations are shrunk by "
            f"{dependence.shrinkage:.2%}, which makes its least eigenvalue {LEAST_EIGENVALUE}.",
            stacklevel=2,
        )

    from scsc._wdmp.joining import default_separation
    from scsc._wdmp.measurements import of_genes, of_observations
    from scsc._wdmp.model import build_model
    from scsc._wdmp.sampler import Plan, Problem, sample

    if cluster == "genes":
        data = of_genes(values.matrix, groups.codes, regressors.matrix)
    else:
        data = of_observations(values.matrix, groups.codes, regressors.matrix, features is None)
    problem = Problem(
        data=data.pooled(dependence.pool),
        model=build_model(data, priors, alpha, dependence.block),
        dependence=dependence,
        priors=priors,
        start=_start(data, init) if labels is None else labels,
    )
    saved = frozenset(evenly_spaced(n_draws, max(_SAVED_DRAWS // n_chains, 1)).tolist())
    plan = Plan(n_warmup, n_draws, saved, min_separation or default_separation(len(data.scale)))
    chains = runner.run(partial(sample, problem, plan), generator, n_warmup + n_draws, "wdmp")

    inputs = Inputs(groups.names, dependence.pool, values, regressors, data)
    summary = summarise(chains)
    result = build_result(target, inputs, summary, generator)
    if dependence.is_learnt:
        stored_psi["value"] = float(np.mean([draw.scalars["psi"] for draw in summary.draws]))
    params = {
        "tool": "wdmp",
        "group_key": group_key,
        "psi": "learn" if dependence.is_learnt else stored_psi.get("value", "matrix"),
        "psi_key": psi_key,
        "cluster": cluster,
        "use_rep": (use_rep or "X_pca") if features is None else None,
        "n_pcs": n_pcs,
        "covariates": covariates,
        "layer": layer,
        "alpha": alpha,
        "priors": without_none(asdict(priors)),
        "min_separation": plan.separation,
        "init": init,
        "n_chains": n_chains,
        "n_warmup": n_warmup,
        "n_draws": n_draws,
    }
    result.uns |= {"params": without_none(params), "psi": stored_psi}
    _warn_of_doubts(result.uns)
    adata = copy_of(adata) if copy else adata
    write_result(modality(adata, mod), key_added, result)
    return adata if copy else None


def _read_start(data: Data, mod: str | None, init: str, cluster: str) -> NDArray:
    if cluster == "genes" or not isinstance(init, str):
        raise ValueError(
            f"init must be 'single', 'kmeans' or (with cluster='obs') an obs column, not {init!r}."
        )
    codes, names = read_groups(data, mod, init)
    if len(names) > MAX_COMPONENTS // 2:
        raise ValueError(
            f"init={init!r} has {len(names):,} labels. Start from {MAX_COMPONENTS // 2} at most."
        )
    return codes


def _start(data: Measurements, init: str) -> NDArray:
    from scsc._wdmp.search import kmeans_labels

    if init == "single":
        return np.zeros(len(data.group), np.intp)
    return kmeans_labels(data.units(data.least_squares()).values)


def _warn_of_doubts(uns: dict[str, Any]) -> None:
    """Judge what is reported. The raw components of two chains rarely match in many dimensions."""
    table = uns["diagnostics"].set_index("quantity")
    agreement = table["agreement"]["cluster"]
    rhats = table["rhat"][table.index.str.startswith(("weight[", "coefficient["))].dropna()
    rhat = rhats.median() if len(rhats) else np.nan
    # Chains that sample the same posterior may still fall on two sides of a doubtful join.
    are_apart = agreement < _LEAST_AGREEMENT and table["rhat"]["log_likelihood"] > _LARGEST_RHAT
    if are_apart or rhat > _LARGEST_RHAT:
        warnings.warn(
            f"The chains disagree (ARI of their clusters {agreement:.2f}, median R-hat of the "
            f"weights {rhat:.2f}). Raise n_warmup, n_draws or n_chains, and see "
            "scsc.get.diagnostics for details.",
            ConvergenceWarning,
            stacklevel=3,
        )
    if len(uns["n_components"]) > MAX_COMPONENTS:
        warnings.warn(
            f"The number of components reached its bound of {MAX_COMPONENTS}. Lower "
            "extra_components or raise variance_scale in scsc.WdmpPriors.",
            ConvergenceWarning,
            stacklevel=3,
        )
