"""Count sums with known subgroups, built differently from ``simulate_cohort``."""

import numpy as np
from scipy import sparse

from scsc._mcmc.chains import Runner
from scsc._priors import TwoLevelPriors
from scsc._two_level.subjects.fit import SubjectSums, fit_subgroups

FACTORS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(-1.73, 1.73, shape),
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape) / 1.5,
}


def simulate_sums(
    subgroup,
    *,
    seed=0,
    effect=1.0,
    factor="normal",
    n_factors=3,
    loading=0.15,
    cells=(100, 400),
    n_types=5,
    n_genes=800,
    shift=0.0,
    abundance=0.0,
    depth=1.0,
):
    """Sums of subjects in the given subgroups, and the subgroups x genes effects.

    ``shift`` (subjects x genes) adds to log expression, ``abundance`` (subjects x types) to log
    proportions, and ``depth`` (per subject) multiplies the counts.
    """
    rng, n = np.random.default_rng(seed), len(subgroup)
    markers = rng.normal(size=(n_types, n_genes)) * (rng.random((n_types, n_genes)) < 0.3)
    base = rng.normal(-1.5, 1.4, n_genes) + markers
    shape = max(subgroup) + 1, n_genes
    effects = rng.choice([-effect, effect], shape) * (rng.random(shape) < 0.1)
    effects[0] = 0
    own = FACTORS[factor](rng, (n, n_factors)) @ rng.normal(0, loading, (n_factors, n_genes))
    own += rng.normal(size=(n, n_genes)) * rng.lognormal(-2.3, 0.5, n_genes)
    own += effects[subgroup] + shift
    shares = np.exp(rng.normal(-0.5 * np.arange(n_types), 0.4, (n, n_types)) + abundance)
    totals = np.exp(rng.uniform(*np.log(cells), n)).round().astype(int)
    table = rng.multinomial(totals, shares / shares.sum(axis=1, keepdims=True))
    subject, cell_type = np.nonzero(table)
    n_cells = table[subject, cell_type]
    exposure = n_cells * (depth * rng.lognormal(0, 0.2, n))[subject]
    rates = np.exp(base[cell_type] + own[subject] + rng.normal(0, 0.08, (len(subject), n_genes)))
    rates *= rng.gamma(2 * n_cells[:, None], 0.5 / n_cells[:, None], rates.shape)
    counts = sparse.csr_array(rng.poisson(exposure[:, None] * rates))
    batch = np.empty((len(subject), 0), int)
    depth = counts.sum(axis=1)
    return SubjectSums(counts, subject, cell_type, batch, n_cells, exposure, depth), effects


def fit(sums, *, seed=0, n_jobs=1, max_subgroups=15, n_draws=100, traced_genes=range(5)):
    return fit_subgroups(
        sums,
        max_subgroups=max_subgroups,
        priors=TwoLevelPriors(),
        n_warmup=50,
        n_draws=n_draws,
        traced_genes=np.array(traced_genes, int),
        runner=Runner(2, n_jobs),
        rng=np.random.default_rng(seed),
    )


def sum_cells(counts, subject, cell_type, batch, size):
    """The sums of single cells; ``batch`` is cells x columns."""
    keys, row = np.unique(np.column_stack([subject, cell_type, batch]), axis=0, return_inverse=True)
    adder = sparse.csr_array((np.ones(len(row)), (row, np.arange(len(row)))))
    totals = sparse.csr_array(adder @ counts)
    n_cells, size = np.bincount(row), np.bincount(row, size)
    return SubjectSums(totals, *keys.T[:2], keys[:, 2:], n_cells, size, totals.sum(axis=1))
