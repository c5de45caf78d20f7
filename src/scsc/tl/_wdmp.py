"""Dependent mixtures for grouped data."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scsc._adata.labels import find_labels, read_categories, read_groups
from scsc._adata.measurements import read_values
from scsc._adata.modality import Data, copy_of, modality
from scsc._adata.regressors import read_regressors
from scsc._adata.schema.slots import WDMP_SLOTS
from scsc._adata.schema.store import check_key, write_result
from scsc._adata.schema.wdmp import WdmpParams
from scsc._adata.schema.wdmp_writing import WdmpInputs, name_fit, wdmp_entries
from scsc._arguments import (
    check_choice,
    check_count,
    check_positive,
    listed_names,
    make_rng,
    make_runner,
)
from scsc._wdmp.priors import WdmpPriors
from scsc._wdmp.result import WdmpSettings
from scsc.tl._wdmp_checks import check_priors, read_start, warn_of_doubts, warn_of_shrinkage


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
        Tied values are taken as rounded.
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
        The key in obsm to cluster, or ``"X"``. The default is the PCA; after
        :func:`two_level_cluster`, pass ``"X_scsc"``.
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
        The other hyperparameters. Those of the atoms are by default fitted to a pilot search.
    min_separation
        Components are joined until all clusters are this many standard deviations apart; lower
        it for finer clusters. ``None`` is 2 in one dimension and rises to 3 in 30. Small clusters,
        and those whose gap is minor beside the others, must be somewhat further apart.
    init
        Start from one cluster (``"single"``), from about 20 by bisecting k-means (``"kmeans"``),
        or from the labels in this column of obs. Warm-up begins with a search from there.
    n_chains, n_warmup, n_draws
        Chains, and the sweeps that each discards and keeps. ``n_draws=None`` is 1,000 in one
        dimension and 300 in more.
    rng
        A seed or generator. Results depend on it alone, not on ``n_jobs`` or ``executor``.
    n_jobs
        Threads; ``None`` uses all cores, or with an executor each chain's share of a worker's.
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
    in the order of ``uns["wdmp"]["groups"]``, and each pair's mean z-score to
    ``varm["wdmp_expression"]``. Genes that were not modelled hold -1 or NaN.
    ``uns["wdmp"]`` holds ``format_version``, ``params`` and:

    ``groups``, ``features``, ``clusters``
        Names, in the order of all arrays. Groups go by first appearance; ``group_order`` puts
        them in the order of their categories, as tables have them. Constant features of
        ``cluster="obs"`` are left out.
    ``psi``
        The ``matrix``; or each group's block (``blocks``, indexing the ``levels`` of ``psi_key``)
        and the ``value`` within blocks. If that was learnt it is the mean of the traced draws.
    ``composition``, ``weights``
        Each group's weights of the reported clusters: a table (``by``, ``group``, ``cell_type``,
        ``proportion``, and the 95% interval ``lower``, ``upper``), and draws x groups x clusters.
    ``cluster_means``
        Clusters x dimensions, at average covariates and without stray wild values.
    ``atoms``
        The same draws before joining, as draws x components arrays: ``weights`` (x groups),
        ``means`` and ``variances`` (x dimensions), and the reported ``cluster`` (-1 if empty).
    ``coefficients``
        With covariates, a table: ``covariate``, ``feature``, ``mean``, ``lower``, ``upper``.
    ``n_clusters``, ``n_raw_clusters``, ``n_components``
        Posteriors of the number of clusters after and before joining, and of M. Entry n is the
        probability of n.
    ``histogram``
        In one dimension, the ``edges`` and the groups x bins ``counts`` of the adjusted values,
        without wild ones.
    ``trace``, ``diagnostics``
        Chains x draws x quantities ``values`` with their ``names``; R-hat, ESS and the agreement
        of the chains on ``cluster``.

    Examples
    --------
    >>> adata = scsc.datasets.simulate_grouped()
    >>> scsc.tl.wdmp(adata, "subject", features="value", psi_key="subgroup")
    """
    from scsc._adata.psi import read_psi
    from scsc._wdmp.dependence import check_alpha

    target = modality(adata, mod)
    check_choice("cluster", cluster, WDMP_SLOTS)
    check_key(target, key_added, WDMP_SLOTS[cluster])
    alpha, n_warmup = check_positive("alpha", alpha), check_count("n_warmup", n_warmup, 0)
    if min_separation is not None:
        min_separation = check_positive("min_separation", min_separation)
    runner, generator = make_runner(n_chains, n_jobs, executor, progress), make_rng(rng)
    if target.n_obs == 0:
        raise ValueError("There are no rows to cluster.")
    groups = read_groups(adata, mod, group_key)
    dependence, stored_psi = read_psi(adata, mod, groups, psi, psi_key)
    check_alpha(alpha, dependence)
    n_pcs = None if n_pcs is None else check_count("n_pcs", n_pcs)
    values = read_values(adata, mod, cluster, use_rep, n_pcs, features, layer)
    covariates = listed_names("covariates", covariates)
    regressors = read_regressors(adata, mod, covariates)
    priors = check_priors(priors, isinstance(psi, str), bool(covariates))
    start = read_start(adata, mod, init, cluster)
    n_dims = 1 if cluster == "genes" else len(values.names)
    n_draws = (1000 if n_dims == 1 else 300) if n_draws is None else check_count("n_draws", n_draws)
    warn_of_shrinkage(dependence.shrinkage)

    from scsc._wdmp.fit import default_separation, fit_wdmp

    settings = WdmpSettings(
        items="genes" if cluster == "genes" else "embedding" if values.use_rep else "features",
        alpha=alpha,
        priors=priors,
        min_separation=min_separation or default_separation(n_dims),
        init=start,
        n_warmup=n_warmup,
        n_draws=n_draws,
    )
    fit = fit_wdmp(
        values.matrix, groups.codes, regressors.matrix, dependence, settings, runner, generator
    )

    given_psi = "matrix" if stored_psi.value is None else stored_psi.value
    params = WdmpParams(
        group_key=group_key,
        psi="learn" if dependence.is_learnt else given_psi,
        psi_key=psi_key,
        cluster=cluster,
        use_rep=values.use_rep,
        n_pcs=n_pcs,
        covariates=tuple(covariates),
        layer=layer,
        alpha=alpha,
        priors=priors,
        min_separation=settings.min_separation,
        init=init,
        n_chains=runner.n_chains,
        n_warmup=n_warmup,
        n_draws=n_draws,
    )
    order = find_labels(read_categories(adata, mod, group_key).names, groups.names)
    inputs = WdmpInputs(params, groups.names, order, stored_psi, values, regressors.names)
    result = name_fit(fit, inputs, generator)
    warn_of_doubts(fit, result.diagnostics, values.names)
    entries = wdmp_entries(fit, result, values.genes, target.n_vars)
    adata = copy_of(adata) if copy else adata
    write_result(modality(adata, mod), key_added, entries)
    return adata if copy else None
