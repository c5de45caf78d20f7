import anndata as ad
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import scsc
from tests import wdmp_checks as checks


def fit_genes(adata, features, **options):
    options |= {"features": features, "psi_key": "sex", "n_draws": 300, "progress": False}
    scsc.tl.wdmp(adata, "subject", cluster="genes", **options)


def test_sex_genes_match_the_recorded_sex(real_data):
    brain = ad.read_h5ad(real_data("array_brain.h5ad"))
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


@pytest.mark.parametrize(
    ("name", "group_key", "feature"),
    [("cpp", "hosp", "gest"), ("shotput", "SeasonNumber", "Result")],
)
def test_densities_follow_the_data(real_data, name, group_key, feature):
    adata = checks.read_table(real_data(f"{name}.csv"), group_key, feature)
    scsc.tl.wdmp(adata, group_key, features=feature, n_draws=200, n_chains=1, progress=False)
    table = checks.distance_to_data(adata, feature, group_key)
    assert (table["gap"] * np.sqrt(table["n"])).max() < 1.63  # Kolmogorov's bound at 1%.


@pytest.mark.parametrize(("name", "least_ari"), [("kang_ctrl", 0.70), ("onek1k", 0.85)])
def test_cell_types_are_found_from_either_start(real_data, name, least_ari):
    adata = checks.with_pca(ad.read_h5ad(real_data(f"{name}.h5ad")))
    for rng, init in enumerate(("single", "kmeans")):
        scsc.tl.wdmp(
            adata, "subject", init=init, rng=rng, key_added=init, n_draws=50, progress=False
        )
        assert (
            adjusted_rand_score(adata.obs["cell_type"], adata.obs[f"{init}_cluster"]) >= least_ari
        )
    assert adjusted_rand_score(adata.obs["single_cluster"], adata.obs["kmeans_cluster"]) >= 0.85
