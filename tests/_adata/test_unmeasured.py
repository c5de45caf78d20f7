import anndata as ad
import numpy as np
import pytest

from scsc._adata.counts import read_counts
from scsc._adata.labels import read_groups
from scsc._adata.unmeasured import unmeasured_genes
from scsc._cells import Units, sum_cells


def told(adata, batch=None):
    subjects, counts = read_groups(adata, None, "subject"), read_counts(adata, None)
    numbers = np.arange(len(subjects.names))
    batches = np.zeros((len(numbers), 0), int) if batch is None else batch[:, None]
    types = read_groups(adata, None, "cell_type").codes
    sums = sum_cells(counts, Units(subjects.codes, numbers, batches), types, counts.totals)
    return "".join(unmeasured_genes(sums, counts.genes.names[counts.expressed], subjects.names))


@pytest.fixture
def adata():
    """Twelve subjects of 50 cells, in their order."""
    rng, cell = np.random.default_rng(0), np.arange(600)
    found = ad.AnnData(rng.poisson(rng.lognormal(-1, 1, 200), (600, 200)))
    found.obs["subject"], found.obs["cell_type"] = cell // 50, cell % 2
    found.var_names = [f"gene{number}" for number in range(200)]
    return found


@pytest.mark.parametrize("n_subjects", [1, 6, 11])
def test_zeros_of_an_outer_join_are_named(adata, n_subjects):
    assert not told(adata)
    adata.X[: 50 * n_subjects, :20] = 0
    message = told(adata)
    assert f"of {n_subjects} subjects (0" in message
    assert f"(gene{adata.X[:, :20].sum(axis=0).argmax()}, " in message
    assert "batch_key" in message


def test_three_studies_that_lack_different_genes(adata):
    adata.X[:200, :20] = adata.X[200:400, 10:30] = adata.X[400:, 30:40] = 0
    assert "of 4 subjects" in told(adata)


def test_types_that_the_join_has_split_by_study_do_not_hide_it(adata):
    adata.X[:300, :100] = 0
    adata.obs["cell_type"] += 2 * (adata.obs["subject"] < 6)
    assert "of 6 subjects" in told(adata)


def test_naming_the_studies_as_batches_ends_the_warning(adata):
    adata.X[:300, :20] = 0
    assert not told(adata, np.arange(12) // 3)
    assert told(adata, np.arange(12) % 2)


def test_y_genes_are_no_cause(adata):
    names = ["DDX3Y", "RPS4Y1", "Eif2s3y", "KDM5D", "UTY", "EIF1AY"]
    adata.X[:, :6] = np.arange(600)[:, None] >= 300
    assert told(adata)
    adata.var_names = [*names, *adata.var_names[6:]]
    assert not told(adata)


def test_the_markers_of_a_private_type_are_no_cause(adata):
    private = (adata.obs["subject"] < 6) & (adata.obs["cell_type"] == 1)
    adata.obs.loc[private, "cell_type"] = 2
    adata.X[:, :20] = 3 * private.to_numpy()[:, None]
    assert not told(adata)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kang_16", "li_cell_lines", "tal1", "tms_liver"])
def test_real_cohorts_raise_the_alarm_only_after_a_join(name, real_data):
    real = ad.read_h5ad(real_data(f"{name}.h5ad"))
    assert not told(real)
    first = read_groups(real, None, "subject").codes < 2
    joined = ad.concat([real[first], real[~first][:, np.arange(real.n_vars) % 5 > 0]], join="outer")
    assert told(joined)
