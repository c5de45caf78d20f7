import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scsc
from tests.forms import assert_same, fit, in_form, opened, quiet_zarr, snapshot, stored

pytestmark = quiet_zarr


@pytest.fixture(scope="module")
def cohorts():
    """A fitted reference, and new subjects of the same types and subgroups."""
    sizes = {"n_cells": 1400, "n_genes": 200, "n_subjects": 20, "n_cell_types": 3}
    clear = {"density": 0.4, "rarest_ratio": 0.5, "marker_fraction": 0.15, "type_effect": 1.8}
    adata = scsc.datasets.simulate_cohort(**sizes, **clear, affected_fraction=0.15)
    first = adata.obs.groupby("subgroup", observed=True)["subject"].transform(
        lambda subjects: subjects.isin(subjects.unique()[:7])
    )
    reference, new = adata[first.to_numpy(bool)].copy(), adata[~first.to_numpy(bool)].copy()
    fit(reference)
    return reference, new


@pytest.fixture
def reference(cohorts):
    return cohorts[0].copy()


@pytest.fixture
def new(cohorts):
    return cohorts[1].copy()


@pytest.fixture(scope="module")
def plain(cohorts):
    return ingested(cohorts[1].copy(), cohorts[0])


def ingested(adata, reference, **options):
    scsc.tl.ingest(adata, reference, "subject", **{"progress": False, "n_jobs": 1} | options)
    return adata


def agreement(new, reference, column):
    """The share of new cells with the label that the reference gives to their true one."""
    meaning = pd.crosstab(reference.obs[column], reference.obs[f"scsc_{column}"]).idxmax(axis=1)
    expected = new.obs[column].astype(str).map(meaning.astype(str).rename(index=str))
    return (new.obs[f"scsc_{column}"].astype(str) == expected).mean()


def test_cells_and_subjects_land_beside_their_like(plain, reference):
    assert agreement(plain, reference, "cell_type") > 0.95
    assert agreement(plain, reference, "subgroup") == 1
    assert (scsc.get.subjects(plain)["confidence"] > 0.8).all()
    np.testing.assert_allclose(plain.obsm["scsc_probabilities"].sum(axis=1), 1, 1e-5)

    centres = pd.DataFrame(reference.obsm["X_scsc"]).groupby(
        reference.obs["cell_type"].cat.codes.values
    )
    gaps = plain.obsm["X_scsc"][:, None] - centres.mean().to_numpy()
    assert np.mean((gaps**2).sum(axis=2).argmin(axis=1) == plain.obs["cell_type"].cat.codes) > 0.95

    old, placed = (scsc.get.subject_axes(adata) for adata in (reference, plain))
    assert list(placed) == list(old)
    sides = (scsc.get.subjects(adata)["subgroup"] == "0" for adata in (reference, plain))
    gaps = [
        axes[side].mean() - axes[~side].mean()
        for axes, side in zip((old, placed), sides, strict=True)
    ]
    assert gaps[1]["expression_1"] / gaps[0]["expression_1"] > 0.5


def test_tests_and_getters_work_on_the_result(plain):
    adata = plain.copy()
    scsc.tl.differential_expression(adata, "obs:subgroup")
    table = scsc.get.differential_expression(adata, "obs:subgroup").query("cell_type == 'all'")
    changed = adata.var_names[np.abs(adata.varm["true_beta_by_type"]).max(axis=(1, 2)) > 0]
    called = table.loc[table["significant"], "gene"]
    assert len(called) > 5
    assert called.isin(changed).mean() > 0.8
    assert scsc.get.pseudobulk(adata).X.sum() == adata.X.sum()
    assert scsc.get.cell_types(adata)["n_cells"].sum() == adata.n_obs
    with pytest.raises(ValueError, match="reference"):
        scsc.get.diagnostics(adata)


def test_names_order_and_colours_are_the_references(plain, new, reference):
    scsc.tl.annotate(reference, {"0": "T", "1": "B", "2": "NK"})
    reference.obs["scsc_cell_type"] = reference.obs["scsc_cell_type"].cat.reorder_categories(
        ["NK", "T", "B"]
    )
    reference.uns["scsc_cell_type_colors"] = ["red", "green", "blue"]
    reference.obs["scsc_subgroup"] = reference.obs["scsc_subgroup"].cat.rename_categories(
        ["ill", "well"]
    )
    before = snapshot(reference)
    obs = ingested(new, reference).obs
    assert_same(snapshot(reference), before)
    assert list(obs["scsc_cell_type"].cat.categories[:3]) == ["NK", "T", "B"]
    assert new.uns["scsc_cell_type_colors"][:3] == ["red", "green", "blue"]
    assert list(obs["scsc_cell_type"] == "B") == list(plain.obs["scsc_cell_type"] == "1")
    assert list(obs["scsc_subgroup"] == "well") == list(plain.obs["scsc_subgroup"] == "1")
    assert_same(obs["scsc_subtype"], plain.obs["scsc_subtype"])


def test_a_type_that_was_split_off_by_hand_is_found(new, reference):
    def side(adata):
        return adata.obsm["X_scsc"][:, 4] > 0

    reference.obs["mine"] = np.where(side(reference), "up", "down")
    scsc.tl.annotate(reference, "mine")
    ingested(new, reference)
    assert np.mean((new.obs["scsc_cell_type"] == "up") == side(new)) > 0.85


def test_cells_of_no_type_are_unknown_at_every_level(new, reference):
    strange, dense = np.arange(new.n_obs) % 5 == 0, new.X.toarray()
    dense[strange] = dense[strange][:, ::-1]
    new.X = dense
    ingested(new, reference)
    unknown = new.obs["scsc_cell_type"] == "unknown"
    assert unknown[strange].mean() > 0.9
    assert unknown[~strange].mean() < 0.05
    for level in ("lineage", "subtype", "cell_state"):
        assert unknown.equals(new.obs[f"scsc_{level}"] == "unknown")
    assert agreement(new, reference, "subgroup") == 1

    again = ingested(ad.AnnData(dense, new.obs[["subject"]], new.var[[]]), new)
    assert_same(again.obs["scsc_cell_type"], new.obs["scsc_cell_type"])


def test_a_subject_of_another_protocol_is_known_but_a_tube_of_a_new_type_is_not(new, reference):
    first, second = (new.obs["subject"] == name for name in new.obs["subject"].unique()[:2])
    tube, dense = second & (new.obs["cell_type"] == "cell_type_1"), new.X.toarray()
    rng = np.random.default_rng(0)
    dense[first] = rng.binomial(dense[first], rng.choice([0.2, 1], 200))
    dense[tube] = dense[tube][:, ::-1]
    new.X = dense
    with pytest.warns(UserWarning, match="too few cells"):  # The tube has no known cell.
        obs = ingested(new[tube | ~second].copy(), reference).obs
    unknown = obs["scsc_cell_type"] == "unknown"
    assert unknown[first].mean() < 0.05
    assert unknown[tube].mean() > 0.9


def test_one_subject_of_one_type(new, reference):
    for subgroup in new.obs["subgroup"].unique():
        subject = new.obs.loc[new.obs["subgroup"] == subgroup, "subject"].iloc[0]
        one = new[(new.obs["subject"] == subject) & (new.obs["cell_type"] == "cell_type_2")].copy()
        assert agreement(ingested(one, reference), reference, "cell_type") > 0.9
        assert list(scsc.get.subjects(one).index) == [subject]
        assert list(one.obs["scsc_subgroup"].cat.categories) == ["0", "1"]


def test_genes_are_matched_by_name(plain, new, reference):
    shuffled = ingested(new[:, np.random.default_rng(0).permutation(200)].copy(), reference)
    assert_same(shuffled.obs, plain.obs)
    fewer = ingested(new[:, np.arange(200) % 4 > 0].copy(), reference)
    assert agreement(fewer, reference, "cell_type") > 0.93
    assert agreement(fewer, reference, "subgroup") == 1
    with pytest.warns(UserWarning, match="Only 80 of the reference's 200"):
        ingested(new[:, :80].copy(), reference)
    reference.var_names = new.var_names = "renamed " + new.var_names
    assert_same(ingested(new, reference).obs, plain.obs)


def test_too_few_shared_genes_are_refused_with_a_cure(new, reference):
    before = snapshot(few := new[:, :10].copy())
    with pytest.raises(ValueError, match=r"Only 10 of .* at least 50 shared genes"):
        ingested(few, reference)
    assert_same(snapshot(few), before)
    names, new.var_names = new.var_names, new.var_names.str.upper()
    with pytest.raises(ValueError, match="letter case"):
        ingested(new, reference)
    new.var["symbol"] = names
    with pytest.raises(ValueError, match=r"var\['symbol'\] holds"):
        ingested(new, reference)


def test_what_is_no_reference(new, reference):
    with pytest.raises(KeyError, match="No scsc result"):
        ingested(reference, new)
    with pytest.raises(ValueError, match="reference itself"):
        ingested(reference, reference)


@pytest.mark.slow
def test_a_saved_reference_needs_no_counts(plain, new, reference, tmp_path):
    reference.X = sparse.csr_matrix(reference.shape)
    with opened(reference, "backed", tmp_path) as saved:
        assert_same(stored(ingested(new, saved)), stored(plain))
    with opened(new, "h5ad", tmp_path) as saved:
        assert_same(scsc.get.subjects(saved), scsc.get.subjects(plain))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["dask dense", "backed csc_matrix float64"])
def test_the_form_of_the_counts_does_not_matter(plain, new, reference, form, tmp_path):
    new.X = new.X.toarray()
    with in_form(new, form, tmp_path) as other:
        assert_same(stored(ingested(other, reference, n_jobs=2)), stored(plain))


@pytest.mark.slow
def test_raw_counts_in_a_mudata(plain, new, reference):
    mudata = pytest.importorskip("mudata")
    new.raw = new
    new = new[:, :20].copy()
    new.X = new.X.astype(float).log1p()
    ingested(mudata.MuData({"rna": new}), reference, mod="rna", use_raw=True)
    assert_same(new.obs, plain.obs)
