import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats

import scsc
from scsc._adata.store import read_result, write_result
from scsc.tl._fit_differential import add_credible_differential, add_differential
from tests._differential.annotated_fit import annotated_fit

get, run = scsc.get.differential_expression, scsc.tl.differential_expression


@pytest.fixture(scope="module")
def cohort():
    adata = scsc.datasets.simulate_cohort(
        2400, 300, 12, 3, density=0.5, affected_fraction=0.1, rarest_ratio=0.4
    )
    adata.obs["disease"] = np.where(adata.obs["subgroup"] == "subgroup_1", "healthy", "ill")
    return adata


@pytest.fixture
def fitted(cohort):
    return annotated_fit(cohort.copy())


def calls(adata, groupby):
    return get(adata, groupby).query("significant")


def test_subgroup_table_matches_the_truth(fitted):
    table = get(fitted, "subgroup")
    assert list(table) == [
        *["gene", "group", "reference", "cell_type"],
        *["log2_fold_change", "lower", "upper", "lfsr", "significant", "note"],
    ]
    assert table["cell_type"].unique().tolist() == ["all", *fitted.obs["cell_type"].cat.categories]
    table = table[table["cell_type"] != "all"]
    truth = fitted.varm["true_beta_by_type"][..., 1].T.ravel() / np.log(2)
    assert ((table["lower"] < truth) & (truth < table["upper"])).mean() > 0.97
    assert table["significant"][truth != 0].mean() > 0.6
    assert (truth[table["significant"]] == 0).mean() < 0.15


def test_a_column_gives_the_same_test_without_reading_x(fitted):
    fitted.X = None
    run(fitted, "disease")
    numbers = ["log2_fold_change", "lower", "upper", "lfsr", "significant"]
    forward = get(fitted, "disease")
    pd.testing.assert_frame_equal(forward[numbers], get(fitted, "subgroup")[numbers])
    run(fitted, "disease", reference="ill")
    backward = get(fitted, "disease")
    assert set(backward["group"]) == {"healthy"}
    np.testing.assert_allclose(
        backward["log2_fold_change"], -forward["log2_fold_change"], atol=0.03
    )


def test_a_column_named_like_the_fit(fitted):
    run(fitted, "obs:subgroup")
    assert set(get(fitted, "obs:subgroup")["group"]) == {"subgroup_2"}
    assert (
        set(get(fitted, "subgroup")["group"]) == set(get(fitted, "scsc_subgroup")["group"]) == {"1"}
    )


def test_scanpy_reads_the_markers(cohort):
    adata = annotated_fit(cohort.copy(), key="other")
    top = sc.get.rank_genes_groups_df(adata, "cell_type_3", key="other_markers").head(5)
    mu = adata[:, top["names"]].varm["true_mu"]
    assert (mu[:, 2] > mu[:, :2].max(axis=1) + 0.5).all()
    assert (top["pvals_adj"] < 0.01).all()
    assert adata.uns["other_markers"]["params"]["groupby"] == "other_cell_type"


def test_types_against_a_reference(fitted):
    run(fitted, "cell_type", reference="cell_type_2")
    table = get(fitted, "cell_type")
    assert table["group"].unique().tolist() == ["cell_type_1", "cell_type_3"]
    truth = (fitted.varm["true_mu"][:, [0, 2]].T - fitted.varm["true_mu"][:, 1]).ravel()
    assert table["significant"][np.abs(truth) > 1].mean() > 0.8


@pytest.mark.parametrize("is_mixed", [False, True])
def test_the_batch_of_the_fit_is_adjusted_for(is_mixed):
    adata = scsc.datasets.simulate_cohort(2000, 300, 20, 1, 1, 2, density=0.7, batch_effect=1)
    subject, batch = (adata.obs[name].cat.codes for name in ("subject", "batch"))
    exceptions = [subject[batch == i].iloc[0] for i in (0, 1)]
    adata.obs["arm"] = (batch == 1) ^ subject.isin(exceptions)
    if is_mixed:
        adata.obs.iloc[0, adata.obs.columns.get_loc("batch")] = f"batch_{2 - batch.iloc[0]}"
    for batch_key, expected in [([], range(100, 600)), (["batch"], range(3))]:
        run(annotated_fit(adata, batch_key), "arm")
        assert len(calls(adata, "arm")) in expected
    adata.obs["arm"] = batch
    if not is_mixed:
        run(adata, "arm")
        assert set(get(adata, "arm")["note"]) == {"not adjusted for batch, which is confounded"}


def test_integer_ids_are_labels_and_other_integers_are_quantities(fitted):
    subject = fitted.obs["subject"].cat.codes.astype(int)
    for integers, same in [(subject // 3 * 7, str), (subject**2, float)]:
        tables = []
        for values in (integers, integers.astype(same)):
            fitted.obs["covariate"] = values
            run(fitted, "disease", covariates="covariate")
            tables.append(get(fitted, "disease"))
        pd.testing.assert_frame_equal(*tables)


def test_what_cannot_be_tested_says_why(cohort):
    adata = cohort[(cohort.obs["cell_type"] != "cell_type_3") | (cohort.obs["disease"] == "ill")]
    adata = adata.copy()
    adata.obs["lone"] = adata.obs["subject"] == "subject_1"
    del adata.obs["subgroup"]
    annotated_fit(adata)
    for groupby, cell_type, reason in [
        ("subgroup", "all", "only one subgroup"),
        ("disease", "cell_type_3", "absent from the reference"),
        ("lone", "all", "one subject in the group"),
    ]:
        run(adata, groupby)
        table = get(adata, groupby)
        table = table[table["cell_type"] == cell_type]
        assert reason in table["note"].iloc[0]
        assert table[["lower", "upper", "lfsr"]].isna().all(axis=None)
        assert not table["significant"].any()
    assert scsc.get.differential_composition(adata, "lone")["difference"].isna().all()
    absent = scsc.get.differential_composition(adata, "disease").iloc[2]
    assert absent["significant"]
    assert absent["lower"] < absent["difference"] < absent["upper"]


@pytest.mark.parametrize(
    ("column", "reason"), [("subject", "one subject"), ("cell_type", "only one cell type")]
)
def test_one_subject_or_one_type(cohort, column, reason):
    adata = annotated_fit(cohort[cohort.obs[column] == f"{column}_1"].copy())
    table = get(adata, "cell_type")
    assert table["note"].str.contains(reason).all()
    assert not table["significant"].any()
    assert np.isfinite(adata.uns["scsc"]["composition"][["lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"groupby": "diseases"}, KeyError, "Did you mean 'disease'"),
        ({"groupby": "obs:cell_type"}, ValueError, "varies within subject"),
        ({"groupby": "dose"}, ValueError, "holds quantities"),
        ({"groupby": ["disease"]}, TypeError, "groupby must be"),
        ({"groupby": "disease", "reference": "well"}, ValueError, "healthy"),
        ({"groupby": "disease", "covariates": ["subject"]}, ValueError, "confounded"),
        ({"groupby": "disease", "fdr": 5}, ValueError, "fdr"),
    ],
)
def test_bad_input_changes_nothing(fitted, arguments, error, message):
    fitted.obs["dose"] = fitted.obs["subject"].cat.codes / 3
    before = set(fitted.varm)
    with pytest.raises(error, match=message):
        run(fitted, **arguments)
    assert set(fitted.varm) == before
    with pytest.raises(KeyError, match=r"Run scsc\.tl\.differential_expression"):
        get(fitted, "disease")


def test_subsets_after_the_fit(fitted):
    genes = fitted[:, ::-3].copy()
    genes.var_names = ["twin"] * genes.n_vars
    run(genes, "disease")
    expected = fitted.varm["scsc_de_subgroup_lfsr"][::-3]
    np.testing.assert_array_equal(get(genes, "disease")["lfsr"], expected.T.ravel())

    fewer = fitted[~fitted.obs["subject"].isin(["subject_1", "subject_2"])].copy()
    again = annotated_fit(fewer.copy())
    for adata in (fewer, again):
        run(adata, "disease")
    pd.testing.assert_frame_equal(get(fewer, "disease"), get(again, "disease"), atol=1e-4)
    with pytest.warns(UserWarning, match="Cells have been removed"):
        run(fitted[::2].copy(), "disease")


@pytest.mark.filterwarnings("ignore:.*[Zz]arr")
@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_saved_tests_are_run_again_for_new_types(cohort, tmp_path, form):
    adata = cohort.copy()
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(["T/NK", "B", "Mono"])
    adata.obs["case/control"] = adata.obs["disease"]
    adata.obs["age"] = adata.obs["subject"].cat.codes * 1.5
    run(annotated_fit(adata), "case/control", covariates=["age"], level=0.9)
    del adata.obs["case/control"]
    before = get(adata, "case/control")
    getattr(adata, f"write_{form}")(tmp_path / "fit")
    adata = getattr(anndata, f"read_{form}")(tmp_path / "fit")
    pd.testing.assert_frame_equal(get(adata, "case/control"), before, check_dtype=False)

    result = read_result(adata, "scsc")
    result.uns |= {"cell_types": ["lymphoid", "Mono"], "state_tree": {"state_type": [0, 0, 1]}}
    add_differential(result, adata.var_names, "scsc")
    write_result(adata, "scsc", result)
    after = get(adata, "case/control")
    assert set(after["cell_type"]) == {"all", "lymphoid", "Mono"}
    np.testing.assert_array_equal(*(t["lower"][t["cell_type"] == "Mono"] for t in (before, after)))


@pytest.mark.filterwarnings("ignore::FutureWarning:mudata")
def test_mudata(fitted):
    mdata = mudata.MuData({"rna": fitted})
    mdata.obs["arm"] = fitted.obs["disease"]
    run(mdata, "arm", mod="rna")
    assert get(mdata, "arm", mod="rna")["significant"].sum() == len(calls(fitted, "subgroup")) > 0


def test_the_original_model_uses_credible_intervals(fitted):
    rng, result = np.random.default_rng(0), read_result(fitted, "scsc")
    types = rng.normal([[0, 0, 1], [0, 1, 1]], 0.05, (500, 2, 3))
    subgroups = rng.normal([[0, 0], [0, -1]], 0.05, (500, 2, 2))
    add_credible_differential(result, fitted.var_names, np.array([4, 9]), types, subgroups)
    write_result(fitted, "scsc", result)
    assert get(fitted, "cell_type")["significant"].tolist() == [False, True, True, True]
    run(fitted, "cell_type", reference="cell_type_3")
    assert get(fitted, "cell_type")["significant"].tolist() == [True, True, True, False]
    run(fitted, "subgroup", reference=1)
    shared = get(fitted, "subgroup").query("cell_type == 'all'")
    assert shared["gene"].tolist() == ["gene_5", "gene_10"]
    np.testing.assert_allclose(shared["log2_fold_change"], [0, 1 / np.log(2)], atol=0.02)
    with pytest.raises(ValueError, match="cannot be adjusted"):
        run(fitted, "subgroup", covariates=["batch"])


def test_enrichment(fitted, tmp_path):
    up = calls(fitted, "subgroup").query("cell_type == 'all' and log2_fold_change > 0")["gene"]
    quiet = fitted.var_names[~fitted.var_names.isin(calls(fitted, "subgroup")["gene"])]
    sets = {"response": [*up[:5], *quiet[:3], "unmeasured"], "quiet": list(quiet[:20])}
    path = tmp_path / "sets.gmt"
    path.write_text("".join("\t".join([name, "-", *genes]) + "\n" for name, genes in sets.items()))
    table = scsc.tl.enrichment(fitted, path, "subgroup")
    pd.testing.assert_frame_equal(table, scsc.tl.enrichment(fitted, sets, "subgroup"))
    (row,) = table.query("cell_type == 'all'").itertuples()
    assert (row.gene_set, row.direction, row.overlap, row.set_size) == ("response", "up", 5, 8)
    assert row.p_value == pytest.approx(stats.hypergeom.sf(4, 300, 8, len(up)))
    assert row.adjusted_p_value == pytest.approx(2 * row.p_value)
    assert scsc.tl.enrichment(fitted, {"quiet": quiet}, "subgroup").empty
    with pytest.raises(ValueError, match="same species"):
        scsc.tl.enrichment(fitted, {"mouse": ["Isg15"]}, "subgroup")


def test_random_splits_of_real_donors_call_nothing(real_data):
    adata = annotated_fit(anndata.read_h5ad(real_data("onek1k.h5ad")))
    rng, n_called = np.random.default_rng(0), []
    for _ in range(10):
        adata.obs["split"] = rng.permutation(40)[adata.obs["subject"].cat.codes] < 20
        run(adata, "split")
        n_called.append(len(calls(adata, "split")))
    assert np.median(n_called) == 0
    assert np.mean(n_called) <= 2


def test_interferon_response_of_real_monocytes(real_data):
    adata = annotated_fit(anndata.read_h5ad(real_data("kang_16.h5ad")))
    run(adata, "condition", covariates=["donor"])
    up = calls(adata, "condition").query("cell_type == 'CD14 Mono' and lower > 0")
    assert {"ISG15", "IFIT2", "IFIT3", "MX1", "CXCL11"} <= set(up["gene"])
