"""Checks of the original model through its public call. Tests run them briefly."""

import numpy as np
from anndata import AnnData
from scipy.special import ndtr

import scsc
from scsc._posterior.diagnostics import rhat_and_ess
from tests._two_level.oracle import Oracle

PRIORS = scsc.TwoLevelPriors(
    composition_concentration=5.0,
    dropout_intercept_centre=0.5,
    dropout_slope_centre=-1.0,
    dropout_level_variance=None,
    variance_shape=4,
    variance_scale=0.4,
)


def small_cohort(seed, n_genes=12):
    """Two clear types and subgroups, both largest first, with genes drawn from ``PRIORS``."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(8), 15)
    subgroup, cell_type = (subject >= 5).astype(int), (np.arange(120) % 3 == 0).astype(int)
    mu, beta = rng.normal(2, 1.2, (2, n_genes)), rng.normal(0, 0.7, (2, n_genes)) * [[0], [1]]
    sigma = np.sqrt(PRIORS.variance_scale / rng.gamma(PRIORS.variance_shape, 1, n_genes))
    size = rng.lognormal(0, 0.3, len(subject))
    counts = rng.poisson(size[:, None] * np.exp(rng.normal(mu[cell_type] + beta[subgroup], sigma)))
    intercept, slope = rng.normal([[0.5], [-1.0]], 0.1, (2, n_genes))
    counts *= rng.random(counts.shape) > ndtr(intercept + slope * np.log2(counts + 1))
    adata = AnnData(counts, uns={"mu": mu, "beta": beta[1], "sigma2": sigma**2})
    for name, values in {
        "subject": subject,
        "subgroup": subgroup,
        "cell_type": cell_type,
        "size": size,
    }.items():
        adata.obs[name] = values
    return adata


def _draws(adata, n_draws):
    """Draws x (quantities, then genes)."""
    scsc.tl.two_level_cluster(
        adata,
        "subject",
        model="original",
        size_factors="size",
        priors=PRIORS,
        max_states=3,
        max_subgroups=3,
        n_chains=1,
        n_warmup=50,
        n_draws=n_draws,
        progress=False,
        n_jobs=1,
    )
    trace = scsc.get.trace(adata)
    patterns = ("mu[{},0]", "mu[{},1]", "beta[{},1]", "sigma2[{}]", "lambda0[{}]", "lambda1[{}]")
    return np.hstack([trace[[p.format(gene) for gene in adata.var_names]] for p in patterns])


def compare_with_oracle(n_draws, n_oracle_draws, seed=0):
    """z-scores of the differences in posterior means, and the ratios of posterior spreads."""
    adata = small_cohort(seed)
    ours, obs = _draws(adata, n_draws), adata.obs
    subject, subgroups = (
        obs["subject"].to_numpy(),
        obs.groupby("subject")["subgroup"].first().to_numpy(),
    )
    oracle = Oracle(
        adata.X, subject, obs["size"].to_numpy(), obs["cell_type"].to_numpy(), subgroups,
        (3, 3), PRIORS, np.random.default_rng(seed),
    )  # fmt: skip
    theirs = []
    for sweep in range(-500, n_oracle_draws):
        oracle.sweep(labels=sweep > -400)
        theirs.append(np.hstack([*oracle.mu[:2], oracle.beta[1], oracle.sigma2, *oracle.lam]))
    theirs = np.array(theirs[500:])
    error = sum(draws.var(axis=0) / rhat_and_ess(draws[None])[1] for draws in (ours, theirs))
    return (ours.mean(axis=0) - theirs.mean(axis=0)) / np.sqrt(error), ours.std(0) / theirs.std(0)


def coverage(n_replicates, n_draws, level=0.9):
    """How often credible intervals hold the true effects and variances."""
    hits = []
    for seed in range(n_replicates):
        adata = small_cohort(seed, n_genes=20)
        truth = np.hstack([*adata.uns["mu"], adata.uns["beta"], adata.uns["sigma2"]])
        draws = _draws(adata, n_draws)[:, : len(truth)]
        lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        hits.append((lower < truth) & (truth < upper))
    return np.mean(hits)
