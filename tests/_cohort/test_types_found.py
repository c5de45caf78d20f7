"""The types that the default call finds, on simulated and real cohorts."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

import scsc
from scsc.datasets import simulate_cohort, simulate_wu_luo

pytestmark = pytest.mark.filterwarnings("ignore:.*(subgroup|subject).*:UserWarning")
SMALL = {"density": 0.3, "rarest_ratio": 0.4, "marker_fraction": 0.1}


def fit(adata, **options):
    scsc.tl.two_level_cluster(adata, "subject", progress=False, **options)
    return adata.obs


def f1(obs, name):
    table = pd.crosstab(obs["cell_type"], obs["scsc_cell_type"])
    return (2 * table.loc[name] / (table.loc[name].sum() + table.sum())).max()


def test_a_type_that_the_annotation_lacks_gets_its_own_name():
    adata = simulate_cohort(1200, 300, 8, 3, **SMALL)
    lacking = adata.obs["cell_type"] == "cell_type_3"
    hidden = ~lacking & (np.arange(1200) % 2 == 0)
    adata.obs["known"] = adata.obs["cell_type"].mask(lacking | hidden)
    found = fit(adata, cell_type_key="known")["scsc_cell_type"].astype(str)
    assert (found == adata.obs["cell_type"].astype(str))[hidden].mean() > 0.97
    assert found[lacking].isin(adata.obs["cell_type"]).mean() < 0.03


def test_the_embedding_mixes_batches_and_keeps_types():
    from sklearn.neighbors import kneighbors_graph

    adata = simulate_cohort(1200, 300, 8, 3, 1, 2, batch_effect=0.6, **SMALL)
    obs = fit(adata, batch_key="batch")
    cells, neighbours = kneighbors_graph(adata.obsm["X_scsc"], 15).nonzero()
    batch, types = obs["batch"].to_numpy(), obs["cell_type"].to_numpy()
    assert np.mean(types[cells] == types[neighbours]) > 0.95
    assert np.mean(batch[cells] != batch[neighbours]) > 0.35  # A half at random.


def test_a_type_that_one_subgroup_lacks_stays_a_type():
    adata = simulate_cohort(1800, 300, 12, 4, **SMALL | {"rarest_ratio": 1})
    types, subgroups = (adata.obs[name].cat.codes for name in ("cell_type", "subgroup"))
    obs = fit(adata[types != 2 * subgroups].copy())
    assert ari(obs["cell_type"], obs["scsc_cell_type"]) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(("n_types", "n_each"), [(40, 30), (80, 80)])
def test_many_types(n_types, n_each):
    rng, types = np.random.default_rng(0), np.repeat(np.arange(n_types), n_each)
    counts = rng.poisson(0.3 + 12 * (np.arange(10 * n_types) // 10 == types[:, None]))
    obs = pd.DataFrame({"subject": rng.integers(4, size=len(types))}).rename(index=str)
    assert ari(types, fit(anndata.AnnData(counts, obs), n_chains=4)["scsc_cell_type"]) > 0.95


@pytest.mark.slow
def test_one_simulated_type_stays_one():
    assert fit(simulate_cohort(n_cell_types=1))["scsc_cell_type"].nunique() == 1


@pytest.mark.slow
def test_faint_types_are_found():
    obs = fit(simulate_cohort(type_effect=0.7))
    assert ari(obs["cell_type"], obs["scsc_subtype"]) > 0.7


@pytest.mark.slow
def test_subgroups_that_differ_as_much_as_types_split_none():
    obs = fit(simulate_wu_luo("markers_50", rng=1))
    assert ari(obs["cell_type"], obs["scsc_cell_type"]) > 0.99


@pytest.mark.slow
def test_subjects_that_lack_a_type_by_chance_stay_in_their_subgroup():
    obs = fit(simulate_wu_luo("markers_50"), size_factors=None)
    assert (pd.crosstab(obs["subject"], obs["cell_type"]) == 0).any(axis=1).sum() >= 3
    assert ari(obs["subgroup"], obs["scsc_subgroup"]) == 1


@pytest.mark.slow
def test_a_gradient_between_subjects_that_slices_subtypes_makes_no_subgroups():
    rng, adata = (
        np.random.default_rng(201),
        simulate_cohort(2400, 600, 30, 4, 1, density=0.3, rng=201),
    )
    logs = np.outer(rng.normal(size=30), rng.normal(0, 0.3, 600))
    kept = np.minimum(np.exp(logs) / 2, 1)[adata.obs["subject"].cat.codes]
    adata.X = rng.binomial(adata.X.toarray(), kept)
    obs = fit(adata)
    assert obs["scsc_subtype"].nunique() > 4
    assert obs["scsc_subgroup"].nunique() == 1


@pytest.mark.slow
def test_a_type_of_one_cell_in_200_is_found():
    adata = simulate_cohort(20_000, n_cell_types=5, rarest_ratio=0.007, composition_effect=0, rng=2)
    assert (adata.obs["cell_type"] == "cell_type_5").mean() < 0.0055
    assert f1(fit(adata), "cell_type_5") > 0.85


@pytest.mark.slow
def test_confidence_is_calibrated():
    obs = fit(simulate_cohort(8000, depth_variation=1.0))
    majority = obs.groupby("scsc_cell_type", observed=True)["cell_type"].transform(
        lambda t: t.mode()[0]
    )
    right, confidence = majority == obs["cell_type"], obs["scsc_confidence"]
    assert right[confidence >= 0.99].mean() > 0.99
    doubtful = confidence < 0.8
    assert doubtful.sum() > 100
    assert right[doubtful].mean() == pytest.approx(confidence[doubtful].mean(), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"),
    [("kang_16", 0.65), ("baron_human", 0.85), ("starmap_mpfc", 0.22), ("li_cell_lines", 0.85)],
)
def test_real_cohorts(real_data, name, least):
    obs = fit(anndata.read_h5ad(real_data(f"{name}.h5ad")))
    assert ari(obs["cell_type"], obs["scsc_cell_type"]) >= least
    if name == "kang_16":
        monocytes = obs["scsc_cell_type"][obs["cell_type"] == "CD14 Mono"]
        assert monocytes.value_counts(normalize=True).max() >= 0.85


@pytest.mark.slow
def test_one_line_in_two_batches_is_one_type(real_data):
    assert fit(anndata.read_h5ad(real_data("tung_one_line.h5ad")))["scsc_cell_type"].nunique() == 1


@pytest.mark.slow
def test_protocols_hidden_inside_each_subject_split_no_line(real_data):
    adata = anndata.read_h5ad(real_data("mixology.h5ad"))
    adata.obs["subject"] = adata.obs["cell_type"]
    obs = fit(adata)
    table = pd.crosstab(obs["cell_type"], obs["scsc_cell_type"])
    assert (table.max(axis=1) / table.sum(axis=1)).min() > 0.95
    assert table.shape[1] >= 4


@pytest.mark.slow
def test_normal_cells_part_from_tumour_cells_on_a_panel(real_data):
    adata = anndata.read_h5ad(real_data("zhao.h5ad"))
    types = fit(adata)["scsc_cell_type"]
    counts = adata[:, ["CD74", "PLP1"]].to_df().groupby(types, observed=True).mean()
    largest = types.value_counts().index[0]
    assert len({largest, *counts.idxmax()}) == 3
