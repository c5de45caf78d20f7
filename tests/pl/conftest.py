import warnings

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt

import scsc
from tests.forms import cohort
from tests.pl.fits import fit

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="package")
def all_fits():
    """Two types and two subgroups under "scsc", and W-DMP fits under "wdmp" and "genes".

    The subgroups are the arms, which are tested in pairs by donor.
    """
    adata = cohort(n_cells=180)
    adata.obs["arm"] = np.where(adata.obs["arm"] == 1, "treated", "control")
    adata.obs["age"] = adata.obs["subject"].str[1].astype(float)
    adata.obs["donor"] = "d" + (adata.obs["age"] // 2).astype(int).astype(str)
    adata.var["symbol"] = adata.var_names.str.replace("gene", "SYM")
    adata.obs["value"] = np.random.default_rng(0).normal(10 * adata.obs["truth"])
    adata.obsm["X_umap"] = np.random.default_rng(1).normal(size=(adata.n_obs, 2))
    fit(adata, n_chains=2, n_draws=20, n_subgroups=2)
    assert adata.obs["scsc_cell_type"].nunique() == adata.obs["scsc_subgroup"].nunique() == 2
    scsc.tl.differential_expression(adata, "arm", donor_key="donor", n_jobs=1)
    short = {"n_warmup": 20, "n_draws": 10, "n_jobs": 1, "progress": False, "psi_key": "arm"}
    genes = ["gene0", "gene2", "gene5"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scsc.ConvergenceWarning)
        scsc.tl.wdmp(adata, "subject", features="value", **short)
        scsc.tl.wdmp(adata, "subject", features=genes, cluster="genes", key_added="genes", **short)
    return adata


@pytest.fixture
def adata(all_fits):
    return all_fits.copy()
