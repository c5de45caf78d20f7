import anndata as ad
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import scsc
from tests import wdmp_checks as checks

pytestmark = pytest.mark.slow


def fit_genes(adata, features, **options):
    options |= {
        "features": features,
        "psi_key": "sex",
        "n_draws": 50,
        "n_chains": 1,
        "progress": False,
    }
    scsc.tl.wdmp(adata, "subject", cluster="genes", **options)


@pytest.mark.parametrize("n_unlogged", [0, 1])
def test_sex_genes_match_the_recorded_sex(real_data, n_unlogged):
    brain = ad.read_h5ad(real_data("array_brain.h5ad"))
    brain.X[:n_unlogged, 3] = 2 ** brain.X[:n_unlogged, 3]
    fit_genes(brain, brain.var_names, covariates=["lab"])
    assert checks.share_with_recorded_sex(brain) >= 0.95


def test_y_genes_separate_the_sexes_among_other_genes(real_data):
    flu = ad.read_h5ad(real_data("array_flu.h5ad"))
    fit_genes(flu, checks.flu_genes(flu))
    assert set(checks.genes_split_by_sex(flu)) == set(checks.Y_GENES)


def test_arrays_without_sex_genes_do_not_split_by_sex(real_data):
    vawter = ad.read_h5ad(real_data("array_vawter.h5ad"))
    fit_genes(vawter, vawter.var_names[:40], covariates=["lab", "region"])
    assert checks.genes_split_by_sex(vawter) == []


def test_the_share_of_preterm_births(real_data):
    births = checks.read_table(real_data("cpp.csv"), "hosp", "gest")
    scsc.tl.wdmp(births, "hosp", features="gest", n_draws=100, n_chains=1, progress=False)
    table = checks.distance_to_data(births, "gest", "hosp")
    assert (table["gap"] * np.sqrt(table["n"])).max() < 1.63  # Kolmogorov's bound at 1%.
    observed = (births.obs["gest"] < 37).groupby(births.obs["hosp"]).mean()
    fitted = scsc.get.density(births, 37, cumulative=True).iloc[0]
    np.testing.assert_allclose(fitted, observed, atol=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_batch_does_not_split_a_sex(real_data, seed):
    brain = ad.read_h5ad(real_data("array_brain.h5ad"))
    options = {"covariates": "lab", "n_draws": 40, "n_chains": 1, "rng": seed, "progress": False}
    scsc.tl.wdmp(brain, "subject", features=brain.var_names, **options)
    assert adjusted_rand_score(brain.obs["sex"], brain.obs["wdmp_cluster"]) > 0.75
