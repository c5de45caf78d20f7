"""Checks of whole fits on small cohorts. Tests run them briefly, benchmarks at length."""

from types import SimpleNamespace

import numpy as np
from scipy import sparse
from scipy.special import ndtr

import scsc
from scsc._mcmc.chains import Runner
from scsc._posterior.diagnostics import rhat_and_ess
from scsc._wu_luo.fit import fit_original
from scsc._wu_luo.result import OriginalSettings
from tests._wu_luo.oracle import Oracle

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
    return SimpleNamespace(
        counts=counts,
        size=size,
        subject=subject,
        cell_type=cell_type,
        subgroups=subgroup[::15],
        parameters=np.hstack([*mu, beta[1], sigma**2]),
    )


def fit(cohort, runner=None, **options):
    defaults = {"priors": PRIORS, "max_states": 3, "max_subgroups": 3, "n_warmup": 4, "n_draws": 20}
    matrix, rng = sparse.csr_array(cohort.counts.astype(np.uint32)), np.random.default_rng(0)
    settings = OriginalSettings(**defaults | options)
    return fit_original(matrix, cohort.size, cohort.subject, settings, runner or Runner(1, 1), rng)


def _draws(cohort, n_draws):
    """Draws x (mu of each type, beta, sigma2, lambda0 and lambda1, then genes)."""
    fitted = fit(cohort, n_warmup=12, n_draws=n_draws)
    mu, beta = fitted.state_effects.draws[0], fitted.subgroup_effects.draws[0]
    noise = [trace[0] for trace in fitted.gene_traces.values()]
    return np.hstack([mu[..., 0], mu[..., 1], beta[..., 1], *noise])


def compare_with_oracle(n_draws, n_oracle_draws, seed=0):
    """z-scores of the differences in posterior means, and the ratios of posterior spreads."""
    cohort = small_cohort(seed)
    ours, rng = _draws(cohort, n_draws), np.random.default_rng(seed)
    labels = cohort.cell_type, cohort.subgroups
    oracle = Oracle(cohort.counts, cohort.subject, cohort.size, *labels, (3, 3), PRIORS, rng)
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
        cohort = small_cohort(seed, n_genes=20)
        truth = cohort.parameters
        draws = _draws(cohort, n_draws)[:, : len(truth)]
        lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        hits.append((lower < truth) & (truth < upper))
    return np.mean(hits)
