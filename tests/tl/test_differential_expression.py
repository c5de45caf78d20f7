import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import scsc
from tests.forms import assert_same, snapshot

get, run = scsc.get.differential_expression, scsc.tl.differential_expression
NUMBERS = ["log2_fold_change", "lower", "upper", "statistic", "adjusted_p_value", "lfsr"]


def fit(adata, **options):
    options |= {"cell_type_key": "cell_type", "n_chains": 1, "progress": False}
    # The tests read only the sums by annotated type, so the fit's cautions are moot.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        scsc.tl.two_level_cluster(adata, "subject", **options)
    return adata


def by_subject(adata, values):
    return np.asarray(values)[adata.obs["subject"].cat.codes]


def thin(adata, genes, kept):
    """Keep a share of some genes' counts, which may differ between cells."""
    counts = adata.X.toarray().astype(int)
    counts[:, genes] = np.random.default_rng(0).binomial(counts[:, genes], kept[:, None])
    adata.X = sparse.csr_matrix(counts)


@pytest.fixture(scope="module")
def cohort():
    """Genes 0-9 fall with age, and 10-19 with treatment in women. The last has no counts."""
    adata = scsc.datasets.simulate_cohort(
        3600, 300, 24, 3, density=0.5, affected_fraction=0.1, rarest_ratio=0.4
    )
    obs, rng = adata.obs, np.random.default_rng(0)
    obs["disease"] = np.where(obs["subgroup"] == "subgroup_1", "healthy", "ill")
    obs["age"] = by_subject(adata, rng.permutation(np.arange(20, 68, 2)))
    obs["donor"] = by_subject(adata, np.arange(24) // 2 + 1)
    obs["arm"] = by_subject(adata, np.tile(["placebo", "drug"], 12))
    obs["sex"] = np.where(obs["donor"] % 2, "female", "male")
    obs["day"] = by_subject(adata, np.tile(["day10", "day2", "day7"], 8))
    thin(adata, slice(10), 2 ** (-0.05 * (obs["age"].to_numpy() - 20)))
    thin(adata, slice(10, 20), np.where((obs["arm"] == "drug") & (obs["sex"] == "female"), 0.25, 1))
    thin(adata, [299], np.zeros(len(obs)))
    scsc.tl.annotate(fit(adata), "subgroup", level="subgroup")
    return adata


@pytest.fixture
def fitted(cohort):
    return cohort.copy()


def result_of(adata, groupby, **options):
    run(adata, groupby, **options)
    return get(adata, groupby)


def shared(table):
    return table[table["cell_type"] == "all"].reset_index(drop=True)


def test_subgroup_table_matches_the_truth(cohort):
    table = get(cohort, "subgroup")
    assert table["cell_type"].unique().tolist() == ["all", *cohort.obs["cell_type"].cat.categories]
    effects = cohort.varm["scsc_subgroup_effects"][:-1]
    np.testing.assert_allclose(effects[:, 1] / np.log(2), shared(table)["log2_fold_change"], 1e-5)
    table = table[table["cell_type"] != "all"]
    truth = cohort.varm["true_beta_by_type"][:-1, :, 1].T.ravel() / np.log(2)
    assert ((table["lower"] < truth) & (truth < table["upper"])).mean() > 0.96
    assert table["significant"][truth != 0].mean() > 0.6
    assert (truth[table["significant"]] == 0).mean() < 0.15


def test_the_table_holds_what_a_paper_needs(cohort):
    table = get(cohort, "subgroup").query("cell_type == 'cell_type_2'")
    np.testing.assert_allclose(table["p_value"], 2 * stats.norm.sf(table["statistic"].abs()))
    assert (np.sign(table["statistic"]) == np.sign(table["log2_fold_change"])).all()
    assert table["significant"].equals(table["adjusted_p_value"] <= 0.05)
    cells = cohort[cohort.obs["cell_type"] == "cell_type_2", :-1]
    assert set(table["n_subjects"]) == {cells.obs["subject"].nunique()}
    np.testing.assert_allclose(table["mean_count"] * table["n_subjects"], cells.to_df().sum())


@pytest.mark.parametrize("fdr", [0.05, 0.3])
def test_the_interval_of_a_call_leaves_out_zero(fitted, fdr):
    calls = result_of(fitted, "disease", fdr=fdr).query("significant")
    assert len(calls) > 50
    assert (calls["lower"] * calls["upper"] > 0).all()


def test_a_column_gives_the_same_test_without_reading_x(fitted):
    fitted.X = None
    forward = result_of(fitted, "disease", n_jobs=3)
    assert_same(forward[NUMBERS], get(fitted, "subgroup")[NUMBERS])
    backward = result_of(fitted, "disease", reference="ill")
    assert set(backward["group"]) == {"healthy"}
    np.testing.assert_allclose(backward["statistic"], -forward["statistic"], atol=0.03)


def test_a_column_named_like_the_fit(fitted):
    fitted.obs["subgroup"] = fitted.obs["arm"]
    assert set(result_of(fitted, "obs:subgroup")["group"]) == {"placebo"}
    assert set(get(fitted, "scsc_subgroup")["group"]) == {"subgroup_2"}


def test_a_slope_is_per_unit_whatever_the_dtype(fitted):
    table = result_of(fitted, "age", covariates="disease")
    planted = shared(table)[:10]
    assert (planted["lower"] < -0.05).sum() + (planted["upper"] > -0.05).sum() >= 19
    assert planted["significant"].sum() >= 8
    assert (planted["group"][0], planted["reference"][0]) == ("age", "per unit")
    for dtype in (float, "Int64", object, np.uint8):
        fitted.obs["age"] = fitted.obs["age"].astype(dtype)
        assert_same(result_of(fitted, "age", covariates="disease"), table)
    fitted.obs["age"] = 1e9 + fitted.obs["age"] * 1e6
    rescaled = result_of(fitted, "age", covariates="disease")
    np.testing.assert_allclose(rescaled["lower"] * 1e6, table["lower"], atol=1e-4)


@pytest.mark.parametrize("donor_key", [None, "donor"])
@pytest.mark.parametrize(
    ("reference", "names", "truth"),
    [
        (None, ("placebo:male", "drug:female"), -2),
        ("placebo", ("drug:male", "placebo:female"), 2),
        ("placebo:male", ("drug:female", "placebo:male"), -2),
    ],
)
def test_an_interaction(fitted, donor_key, reference, names, truth):
    options = {"reference": reference, "donor_key": donor_key, "covariates": ["disease", "age"]}
    table = shared(result_of(fitted, "arm:sex", **options))
    assert tuple(table.loc[0, ["group", "reference"]]) == names
    planted = table[10:20]
    assert ((planted["lower"] < truth) & (truth < planted["upper"])).sum() >= 9
    assert planted["significant"].sum() >= 7
    assert table["significant"].sum() - planted["significant"].sum() <= 2


@pytest.mark.slow
def test_the_terms_of_a_larger_interaction_are_named_rightly():
    levels = np.arange(36) % 3, np.arange(36) // 3 % 3
    cells = np.arange(360) % 36
    counts = np.random.default_rng(0).poisson(20, (360, 60))
    counts[((levels[0] == 2) & (levels[1] == 1))[cells], :3] *= 4
    obs = {"subject": cells, "cell_type": "T", "a": levels[0][cells], "b": levels[1][cells]}
    adata = fit(anndata.AnnData(counts, pd.DataFrame(obs).astype(str).rename(index=str)))
    calls = shared(result_of(adata, "a:b")).query("significant and log2_fold_change > 1")
    assert calls["group"].tolist() == ["2:1"] * 3
    assert shared(get(adata, "a:b", omnibus=True))["significant"][:3].all()


def test_three_groups_in_the_same_order_after_saving(fitted, tmp_path):
    table = result_of(fitted, "day")
    assert (table["group"].unique().tolist(), set(table["reference"])) == (
        ["day7", "day10"],
        {"day2"},
    )
    overall = get(fitted, "day", omnibus=True)
    assert len(overall) == len(table) / 2
    assert overall["p_value"].between(0, 1).all()
    assert len(scsc.get.differential_composition(fitted, "day", omnibus=True)) == 3
    with pytest.raises(ValueError, match="three or more groups"):
        get(fitted, "subgroup", omnibus=True)
    fitted.write_h5ad(tmp_path / "fit.h5ad")
    assert_same(result_of(fitted, "day"), table)
    fitted.obs["day"] = fitted.obs["day"].cat.reorder_categories(["day10", "day7", "day2"])
    assert result_of(fitted, "day")["group"].unique().tolist() == ["day7", "day2"]


@pytest.mark.parametrize("ids", [np.arange(12), np.arange(12) * 7 + 1001.0])
def test_numbers_that_could_be_labels_get_both_cures(fitted, ids):
    fitted.obs["id"], fitted.obs["name"] = (
        ids[fitted.obs["donor"] - 1],
        fitted.obs["donor"].map(hex),
    )
    with pytest.warns(UserWarning, match=r"quantity.*C\(id\).*donor_key.*I\(id\)"):
        as_given = result_of(fitted, "arm", covariates="id")
    assert_same(as_given, result_of(fitted, "arm", covariates="I(id)"))
    paired = result_of(fitted, "arm", covariates="name")
    assert_same(paired, result_of(fitted, "arm", covariates="C(id)"))
    by_donor = result_of(fitted, "arm", donor_key="id")
    np.testing.assert_allclose(by_donor["statistic"], paired["statistic"], atol=0.01)


def test_numbers_as_text_are_not_labels_in_silence(fitted):
    expected = result_of(fitted, "disease", covariates="age")
    fitted.obs["age"] = fitted.obs["age"].astype(str)
    with pytest.warns(UserWarning, match="read as labels"), pytest.raises(ValueError, match="conf"):
        run(fitted, "disease", covariates="age")
    assert_same(result_of(fitted, "disease", covariates="I(age)"), expected)


def test_numbered_groups(fitted):
    fitted.obs["ill"] = (fitted.obs["disease"] == "ill").astype(int)
    fitted.obs["dose"] = by_subject(fitted, np.arange(24) % 3 * 10)
    assert set(result_of(fitted, "ill")["group"]) == {"1"}
    assert set(result_of(fitted, "dose", reference=10)["group"]) == {"0", "20"}
    with pytest.warns(UserWarning, match="read as a quantity"):
        assert set(result_of(fitted, "dose")["group"]) == {"dose"}


def test_scanpy_reads_markers_of_every_gene(cohort):
    import scanpy as sc

    table = sc.get.rank_genes_groups_df(cohort, "cell_type_3", key="scsc_markers")
    assert sorted(table["names"]) == sorted(cohort.var_names)
    mu = cohort[:, table["names"][:5]].varm["true_mu"]
    assert (mu[:, 2] > mu[:, :2].max(axis=1) + 0.5).all()
    ours = get(cohort, "cell_type").query("group == 'cell_type_3'").set_index("gene")
    theirs = table.set_index("names").loc[ours.index]
    np.testing.assert_allclose(theirs["pvals_adj"], ours["adjusted_p_value"])


def test_types_against_a_reference(fitted):
    table = result_of(fitted, "cell_type", reference="cell_type_2", donor_key="donor")
    assert table["group"].unique().tolist() == ["cell_type_1", "cell_type_3"]
    mu = fitted.varm["true_mu"][:-1]
    assert table["significant"][np.abs(mu[:, [0, 2]].T - mu[:, 1]).ravel() > 1].mean() > 0.8


def test_a_type_named_all_and_the_users_order(fitted):
    before = get(fitted, "subgroup").set_index(["cell_type", "gene"])[NUMBERS]
    types = fitted.obs["scsc_cell_type"].cat.rename_categories(["all", "B", "T"])
    fitted.obs["scsc_cell_type"] = types.cat.reorder_categories(["T", "all", "B"])
    after = get(fitted, "subgroup").set_index(["cell_type", "gene"])[NUMBERS]
    assert after.index.unique(0).tolist() == ["all", "T", "all (cell type)", "B"]
    assert_same(after.loc["all"], before.loc["all"])
    assert_same(after.loc["all (cell type)"], before.loc["cell_type_1"])
    assert scsc.get.differential_composition(fitted)["cell_type"].tolist() == ["T", "all", "B"]


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.slow
def test_the_batch_of_the_fit_is_adjusted_for(is_mixed):
    adata = scsc.datasets.simulate_cohort(1000, 200, 20, 1, 1, 2, density=0.7, batch_effect=1)
    subject, batch = (adata.obs[name].cat.codes for name in ("subject", "batch"))
    exceptions = [subject[batch == i].iloc[0] for i in (0, 1)]
    adata.obs["arm"] = (batch == 1) ^ subject.isin(exceptions)
    if is_mixed:
        adata.obs.iloc[0, adata.obs.columns.get_loc("batch")] = f"batch_{2 - batch.iloc[0]}"
    assert result_of(fit(adata), "arm")["significant"].sum() > 60
    assert result_of(fit(adata, batch_key="batch"), "arm")["significant"].sum() < 3
    if not is_mixed:
        notes = result_of(adata, "batch")["note"]
        assert set(notes) == {"not adjusted for batch, which is confounded"}


def test_what_cannot_be_tested_says_why(cohort):
    adata = cohort[(cohort.obs["cell_type"] != "cell_type_3") | (cohort.obs["disease"] == "ill")]
    adata = fit(adata.copy())
    adata.obs["lone"], adata.obs["same"] = adata.obs["subject"] == "subject_1", "same"
    for groupby, cell_type, reason in [
        ("same", "all", "only one group"),
        ("disease", "cell_type_3", "absent from the reference"),
        ("lone", "all", "one subject in the group"),
    ]:
        table = result_of(adata, groupby)
        table = table[table["cell_type"] == cell_type]
        assert reason in table["note"].iloc[0]
        assert table[NUMBERS[1:]].isna().all(axis=None)
        assert not table["significant"].any()
    lone = scsc.get.differential_composition(adata, "lone")
    assert lone[["difference", "p_value"]].isna().all(axis=None)
    assert lone["note"].str.contains("one subject").all()
    absent = scsc.get.differential_composition(adata, "disease").iloc[2]
    assert absent["significant"]
    assert 0 < absent["lower"] < absent["difference"] < absent["upper"]
    assert 2 < absent["log2_lower"] < absent["log2_fold_change"] < absent["log2_upper"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"groupby": "diseases"}, KeyError, "Did you mean 'disease'"),
        ({"groupby": "arm:sexes"}, KeyError, "Did you mean 'sex'"),
        ({"groupby": "obs:cell_type"}, ValueError, "varies within subject"),
        ({"groupby": ["disease"]}, TypeError, "groupby must be"),
        ({"groupby": "text"}, ValueError, "written as 'nan'"),
        ({"groupby": "from_r"}, ValueError, "missing"),
        ({"groupby": "age", "reference": 20}, ValueError, "no reference"),
        ({"groupby": "disease:obs_twin"}, ValueError, "every combination"),
        ({"groupby": "disease", "reference": "well"}, ValueError, "healthy"),
        ({"groupby": "sex", "covariates": "C(donor)"}, ValueError, "confounded.*donor_key"),
        ({"groupby": "disease", "donor_key": "text"}, ValueError, "written as 'nan'"),
        ({"groupby": "disease", "fdr": 5}, ValueError, "fdr"),
    ],
)
def test_bad_input_changes_nothing(fitted, arguments, error, message):
    obs = fitted.obs
    obs["text"], obs["obs_twin"] = obs["arm"].where(obs["donor"] > 1, "nan"), obs["disease"]
    obs["from_r"] = obs["age"].where(obs["donor"] > 1, -(2**31))
    before = snapshot(fitted)
    with pytest.raises(error, match=message):
        run(fitted, **arguments)
    assert_same(snapshot(fitted), before)
    with pytest.raises(KeyError, match=r"Run scsc\.tl\.differential_expression"):
        get(fitted, "disease")


def test_types_merged_by_hand_are_refused(fitted):
    fitted.obs["scsc_cell_type"] = (
        fitted.obs["cell_type"].astype(str).replace("cell_type_2", "cell_type_1")
    )
    with pytest.raises(ValueError, match="annotate"):
        run(fitted, "disease")


@pytest.mark.slow
def test_subsets_after_the_fit(fitted):
    genes = fitted[:, ::-3].copy()
    genes.var_names = ["twin"] * genes.n_vars
    expected = shared(get(fitted, "subgroup"))["lfsr"][296::-3]
    np.testing.assert_array_equal(shared(result_of(genes, "disease"))["lfsr"], expected)

    fewer = fitted[~fitted.obs["subject"].isin(["subject_1", "subject_2"])].copy()
    tables = [result_of(adata, "disease") for adata in (fewer, fit(fewer.copy()))]
    pd.testing.assert_frame_equal(*tables, atol=1e-3)
    with pytest.warns(UserWarning, match="Cells have been removed"):
        run(fitted[::2].copy(), "disease")


@pytest.mark.filterwarnings("ignore:.*[Zz]arr")
@pytest.mark.parametrize("form", ["h5ad", pytest.param("zarr", marks=pytest.mark.slow)])
def test_saved_tests_are_run_again_for_new_types(fitted, tmp_path, form):
    fitted.obs["drug/placebo"], groupby = fitted.obs["arm"], "drug/placebo:sex"
    before = result_of(fitted, groupby, covariates="age", donor_key="donor", level=0.9)
    del fitted.obs["drug/placebo"]
    getattr(fitted, f"write_{form}")(tmp_path / "fit")
    adata = getattr(anndata, f"read_{form}")(tmp_path / "fit")
    assert_same(get(adata, groupby), before)
    scsc.tl.annotate(adata, {"cell_type_1": "T/NK", "cell_type_2": "T/NK"})
    after = get(adata, groupby)
    assert set(after["cell_type"]) == {"all", "T/NK", "cell_type_3"}
    assert_same(*(t["lower"][t["cell_type"] == "cell_type_3"].values for t in (before, after)))


@pytest.mark.filterwarnings("ignore::FutureWarning:mudata")
def test_mudata(fitted):
    mdata = pytest.importorskip("mudata", exc_type=ImportError).MuData({"rna": fitted})
    mdata.obs["clinic:state"] = fitted.obs["disease"]
    run(mdata, "clinic:state", mod="rna")
    assert_same(get(mdata, "clinic:state", mod="rna")[NUMBERS], get(fitted, "subgroup")[NUMBERS])


@pytest.mark.slow
def test_genes_that_only_raw_has(cohort):
    adata = cohort[:, ::-2].copy()
    adata.raw = anndata.AnnData(cohort.X, var=cohort.var[[]])
    table = result_of(fit(adata, use_raw=True), "disease")
    np.testing.assert_allclose(table["statistic"], get(cohort, "subgroup")["statistic"], atol=1e-3)
    assert len(adata.uns["scsc_markers"]["names"]) == scsc.get.pseudobulk(adata).n_vars == 300


def test_the_original_model_uses_credible_intervals():
    adata = scsc.datasets.simulate_cohort(300, 60, 6, 3, density=0.7, rarest_ratio=0.5)
    modelled = np.arange(60) < 40
    fit(adata, model="original", mask_var=modelled)
    first, second, *_ = adata.obs["scsc_cell_type"].cat.categories
    table = get(adata, "cell_type")
    assert (set(table["gene"]), set(table["reference"])) == (set(adata.var_names[:40]), {first})
    assert table["significant"].equals((table["lower"] > 0) | (table["upper"] < 0))
    assert table["p_value"].isna().all()
    assert len(adata.uns["scsc_markers"]["names"]) == 60
    backward = result_of(adata, "cell_type", reference=second)
    assert_same(
        backward["lower"][backward["group"] == first].values,
        -table["upper"][table["group"] == second].values,
    )
    with pytest.raises(ValueError, match="cannot be adjusted"):
        run(adata, "subgroup", covariates=["subject"])


def test_pseudobulk(fitted):
    fitted.obs["scsc_cell_type"] = fitted.obs["scsc_cell_type"].cat.rename_categories(list("CBA"))
    part = fitted[fitted.obs["arm"] == "drug"].copy()[:, np.arange(299, 0, -2)]
    groups = part.to_df().groupby([part.obs["subject"], part.obs["scsc_cell_type"]], observed=True)
    bulk = scsc.get.pseudobulk(part)
    np.testing.assert_array_equal(bulk.X.toarray(), groups.sum())
    assert bulk.obs.set_index(["subject", "cell_type"])["n_cells"].to_dict() == dict(groups.size())
    assert bulk.var_names.equals(part.var_names)
    assert (
        bulk.obs["age"].to_numpy()
        == part.obs.groupby("subject", observed=True)["age"].first()[bulk.obs["subject"]]
    ).all()


def test_composition_by_any_column(fitted):
    table = scsc.get.composition(fitted, "disease")
    assert_same(*(t.drop(columns="group") for t in (table, scsc.get.composition(fitted))))
    change = table["proportion"][3:].to_numpy() - table["proportion"][:3].to_numpy()
    np.testing.assert_allclose(scsc.get.differential_composition(fitted)["difference"], change)
    combined = scsc.get.composition(fitted, "arm:C(sex)")["group"].unique().tolist()
    assert combined == ["drug:female", "drug:male", "placebo:female", "placebo:male"]
    fitted.obs["one"] = fitted.obs["disease"]
    as_one_donor = scsc.get.composition(fitted, "disease", donor_key="one")
    shares = pd.crosstab(fitted.obs["disease"], fitted.obs["cell_type"], normalize="index")
    np.testing.assert_allclose(as_one_donor["proportion"], shares.to_numpy().ravel())


@pytest.mark.slow
@pytest.mark.parametrize("n_group", [20, 3, 2])
def test_random_splits_of_real_donors_seldom_call_anything(real_data, n_group):
    adata, rng, called = (
        fit(anndata.read_h5ad(real_data("onek1k.h5ad"))),
        np.random.default_rng(0),
        [],
    )
    for _ in range(30):
        adata.obs["split"] = by_subject(adata, rng.permutation(40) < n_group)
        called += list(result_of(adata, "split").groupby("cell_type")["significant"].any())
    assert np.mean(called) <= 0.08


@pytest.mark.slow
def test_interferon_genes_lead_in_real_paired_monocytes(real_data):
    adata = fit(anndata.read_h5ad(real_data("kang_16.h5ad")))
    table = result_of(adata, "condition", donor_key="donor").query("cell_type == 'CD14 Mono'")
    ranks = table.set_index("gene")["statistic"].rank(ascending=False)
    assert ranks[["ISG15", "IFIT1", "IFIT3", "MX1", "CXCL10", "CXCL11"]].max() <= 100
