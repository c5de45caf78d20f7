import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import scsc
from scsc._adata.schema.wdmp import read_wdmp_composition
from scsc.datasets import simulate_grouped
from tests import wdmp_checks as checks
from tests.forms import assert_same, opened, quiet_zarr, snapshot

TALK = {"features": "value", "psi_key": "subgroup"}


def fit(adata, group_key="subject", **options):
    scsc.tl.wdmp(adata, group_key, **{"progress": False, "n_jobs": 1, **options})
    return adata


def accuracy(adata):
    return adjusted_rand_score(adata.obs["cell_type"], adata.obs["wdmp_cluster"])


def in_30_dimensions(n_per_group):
    rng = np.random.default_rng(0)
    weights, means = rng.dirichlet(np.full(6, 4), 10), rng.normal(0, 1.5, (6, 30))
    adata = simulate_grouped(n_per_group, n_groups=10, weights=weights, means=means)
    adata.obsm["X_pca"] = adata.X
    return adata


def fit_arrays():
    options = {"features": ["y", "x"], "psi_key": "sex", "covariates": "lab", "n_draws": 40}
    return fit(checks.arrays(), cluster="genes", **options)


@pytest.fixture(scope="module")
def talk():
    return fit(simulate_grouped(), n_draws=300, **TALK)


def test_the_talks_simulation_is_recovered(talk):
    stored = talk.uns["wdmp"]
    assert list(talk.obs["wdmp_cluster"].cat.categories) == ["0", "1", "2"]
    assert talk.obs["wdmp_cluster"].value_counts(sort=False).is_monotonic_decreasing
    assert accuracy(talk) > 0.7
    assert checks.density_error(talk) < 0.101 + 0.02
    assert stored["n_clusters"].argmax() == 3
    assert stored["n_clusters"][3] > 0.9 > stored["n_raw_clusters"][3]
    assert stored["psi"]["value"] > 0.9
    order = np.argsort(stored["cluster_means"][:, 0])
    np.testing.assert_allclose(stored["cluster_means"][order, 0], [-3, 0, 3], atol=0.25)
    weights = stored["composition"]["proportion"].to_numpy().reshape(30, 3)[:, order]
    np.testing.assert_allclose(weights, talk.uns["truth"]["weights"], atol=0.12)


def test_the_stored_summaries_agree_with_the_draws(talk):
    stored, draws = talk.uns["wdmp"], talk.obsm["wdmp_draws"]
    codes = talk.obs["wdmp_cluster"].cat.codes.to_numpy()
    np.testing.assert_allclose(talk.obs["wdmp_confidence"], (draws == codes[:, None]).mean(1), 1e-6)
    atoms = stored["atoms"]
    np.testing.assert_allclose(atoms["weights"].sum(axis=1), 1, 1e-5)
    first = (atoms["weights"] * (atoms["cluster"] == 0)[:, :, None]).sum(axis=1)
    assert np.abs(stored["weights"][:, :, 0] - first).mean() < 0.01  # But for tails and empties.
    assert stored["trace"]["values"].shape == (2, 300, len(stored["trace"]["names"]))
    table = stored["composition"]
    assert table["proportion"].between(table["lower"], table["upper"]).all()


@pytest.mark.slow
def test_borrowing_between_groups_improves_the_densities():
    fits = [fit(simulate_grouped(10), psi=psi, n_draws=100, **TALK) for psi in (0, 0.5, 0.9)]
    errors = [checks.density_error(adata) for adata in fits]
    assert errors[0] > errors[1] > errors[2]


def test_min_separation_sets_how_fine_the_clusters_are():
    adata = fit(simulate_grouped(), min_separation=4, n_draws=20, n_chains=1, **TALK)
    assert adata.obs["wdmp_cluster"].nunique() == 1 < adata.obs["wdmp_raw_cluster"].nunique()


def test_psi_of_one_gives_a_block_one_set_of_weights():
    weights = fit(simulate_grouped(), psi=1, n_draws=40, n_chains=1, **TALK).uns["wdmp"]["weights"]
    np.testing.assert_array_equal(weights[:, 0], weights[:, 9])
    assert np.abs(weights[:, 0] - weights[:, 10]).mean() > 0.2


@pytest.mark.slow
def test_a_matrix_is_aligned_by_name():
    block, place = np.divmod(np.arange(30), 10)
    matrix = (block[:, None] == block) * 0.95 ** np.abs(place[:, None] - place)
    names = [f"subject_{g + 1}" for g in range(30)]
    shuffled = pd.DataFrame(matrix, names, names).sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = (
        fit(simulate_grouped(), features="value", psi=psi, n_draws=60, n_chains=1)
        for psi in (matrix, shuffled)
    )
    assert_same(snapshot(first), snapshot(second))
    assert accuracy(first) > 0.7


@pytest.mark.slow
def test_a_singular_matrix_is_shrunk_with_a_warning():
    adata = simulate_grouped(n_groups=6, means=[-8, 0, 8])
    with pytest.warns(UserWarning, match="psi is singular"):
        fit(
            adata,
            features="value",
            psi=np.cos(np.arange(6)[:, None] - np.arange(6)),
            n_draws=50,
            n_chains=1,
        )
    assert accuracy(adata) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("init", ["single", "kmeans", "subject"])
def test_cells_are_found_from_any_start(init):
    adata = fit(in_30_dimensions(100), init=init, n_warmup=64, n_draws=20, n_chains=1)
    assert accuracy(adata) > 0.99
    assert len(adata.uns["wdmp"]["clusters"]) == 6


@pytest.mark.slow
def test_covariates_are_estimated_in_the_units_of_the_data():
    adata = simulate_grouped(means=[[-4, 0], [0, 5], [4, 0]])
    adata.obs["dose"] = np.random.default_rng(1).normal(50, 10, adata.n_obs)
    adata.X = 100 * adata.X + np.outer(adata.obs["dose"], [30, -10])
    stored = fit(adata, use_rep="X", covariates=["dose"], n_draws=50, n_chains=1).uns["wdmp"]
    assert stored["coefficients"]["feature"].tolist() == ["value_1", "value_2"]
    np.testing.assert_allclose(stored["coefficients"]["mean"], [30, -10], atol=1)
    assert accuracy(adata) > 0.95


def test_genes_are_clustered_per_subject():
    adata = fit_arrays()
    clusters, stored = adata.varm["wdmp_cluster"], adata.uns["wdmp"]
    is_high = stored["cluster_means"][clusters[1:], 0] > 0
    np.testing.assert_array_equal(is_high, [np.arange(12) % 2 == 1, np.arange(12) % 2 == 0])
    assert (clusters[0] == -1).all()
    assert np.isnan(adata.varm["wdmp_confidence"][0]).all()
    assert (adata.varm["wdmp_draws"][1:] == clusters[1:, :, None]).mean() > 0.99
    np.testing.assert_allclose(stored["coefficients"]["mean"], [0.29, 0.58], atol=0.08)
    expected = np.where(is_high, 0.95, -0.95)
    np.testing.assert_allclose(adata.varm["wdmp_expression"][1:], expected, atol=0.2)


@pytest.mark.slow
def test_chains_that_disagree_raise_a_warning():
    with pytest.warns(scsc.ConvergenceWarning, match="chains disagree.*n_warmup"):
        fit(in_30_dimensions(100), n_warmup=0, n_draws=20, n_chains=4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::scsc.ConvergenceWarning")
def test_results_depend_on_rng_alone():
    def run(**options):  # Enough cells for a sweep to be shared among threads.
        adata = fit(in_30_dimensions(1000), n_warmup=32, n_draws=4, **options)
        return snapshot(adata)

    expected = run()
    assert_same(run(n_jobs=3), expected)
    with ThreadPoolExecutor(2) as threads:
        assert_same(run(executor=threads, n_jobs=2), expected)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert_same(run(executor=processes), expected)
    assert (
        run(rng=1)["uns"]["wdmp"]["weights"][0, 0, 0] != expected["uns"]["wdmp"]["weights"][0, 0, 0]
    )


@pytest.mark.slow
def test_tables_follow_the_order_of_the_categories(talk):
    adata = simulate_grouped()
    names = list(adata.obs["subject"].cat.categories[::-1])
    adata.obs["subject"] = adata.obs["subject"].cat.reorder_categories(names)
    fit(adata, n_draws=300, **TALK)
    assert list(adata.uns["wdmp"]["groups"]) == names[::-1]
    assert_same(scsc.get.density(adata, [0, 1]), scsc.get.density(talk, [0, 1])[names])
    assert_same(scsc.get.psi(adata), scsc.get.psi(talk).loc[names, names])
    table, other = (scsc.get.composition(data, key="wdmp") for data in (adata, talk))
    assert list(table["group"].unique()) == names
    np.testing.assert_allclose(table["upper"][:3], other["upper"][-3:])


def test_the_weights_follow_renamed_clusters(talk):
    adata, before = talk.copy(), read_wdmp_composition(talk, None, "wdmp")
    renamed = adata.obs["wdmp_cluster"].cat.rename_categories([*"abc"])
    adata.obs["wdmp_cluster"] = renamed.cat.reorder_categories([*"cab"])
    table = read_wdmp_composition(adata, None, "wdmp")
    assert list(table["cell_type"][:3]) == [*"cab"]
    assert list(table["proportion"][:3]) == list(before["proportion"][[2, 0, 1]])


@quiet_zarr
@pytest.mark.parametrize("store", ["h5ad", pytest.param("zarr", marks=pytest.mark.slow)])
def test_results_survive_a_trip_to_disk(talk, store, tmp_path):
    for adata in (talk.copy(), fit_arrays()):
        with opened(adata, store, tmp_path) as loaded:
            assert_same(snapshot(loaded), snapshot(adata))
            assert_same(scsc.get.density(loaded, [0, 1]), scsc.get.density(adata, [0, 1]))
            assert_same(scsc.get.psi(loaded, implied=True), scsc.get.psi(adata, implied=True))
