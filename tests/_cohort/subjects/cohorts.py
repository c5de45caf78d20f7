"""Count sums with known subgroups, built differently from ``simulate_cohort``."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from scsc._cohort.subjects.fit import fit_subjects
from scsc._cohort.subjects.result import SubjectSettings
from scsc._mcmc.chains import Runner
from scsc._sums import Sums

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
    """Sums of subjects in the given subgroups, with cells between the two bounds.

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
    return Sums(counts, subject, cell_type, np.empty((len(subject), 0), int), n_cells, exposure)


def sums_of_table(table):
    """Subjects with these numbers of cells per type, and eight genes of noise."""
    subject, cell_type = np.nonzero(table)
    n_cells = table[subject, cell_type]
    counts = sparse.csr_array(np.random.default_rng(0).poisson(n_cells[:, None], (len(n_cells), 8)))
    return Sums(
        counts, subject, cell_type, np.empty((len(subject), 0), int), n_cells, 1.0 * n_cells
    )


def with_batch(sums, *columns):
    return replace(sums, batch=np.column_stack(columns)[sums.subject])


def only_subjects(sums, kept):
    rows = np.flatnonzero(kept[sums.subject])
    fields = {name: value[rows] for name, value in vars(sums).items()}
    return Sums(**fields | {"subject": (np.cumsum(kept) - 1)[fields["subject"]]})


def fit(sums, *, fine_cells=None, seed=0, n_jobs=1, **settings):
    runner, rng = Runner(4, n_jobs), np.random.default_rng(seed)
    fine_cells = sums.cells() if fine_cells is None else fine_cells
    return fit_subjects(sums, fine_cells, SubjectSettings(**settings), runner, rng)


def chance_of_one(found):
    return np.mean(~found.draws.any(axis=2))
