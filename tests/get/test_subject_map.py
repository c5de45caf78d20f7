import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scsc

PLANTED = [f"g{index}" for index in range(40)]


@pytest.fixture(scope="module")
def fitted():
    """A gradient in 40 genes and in the share of type "c"; no subgroups."""
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(24), 80)
    age = rng.normal(size=24)
    noise = rng.gumbel(size=(len(subject), 3))
    kind = (np.outer(age[subject], [0, 0, 0.8]) + noise).argmax(axis=1)
    logs = rng.normal(0, 0.7, (3, 200))[kind] + rng.normal(0, 0.1, (24, 200))[subject]
    logs[:, :40] += 0.3 * age[subject, None]
    obs = {
        "subject": [f"s{code}" for code in subject],
        "kind": np.array(list("abc"))[kind],
        "age": np.where(subject == 0, np.nan, age[subject]),
        "site": np.array(list("xyz"))[subject % 3],
        "study": "one",
        "alias": subject.astype(str),
    }
    var = pd.DataFrame(index=[f"g{index}" for index in range(200)])
    adata = ad.AnnData(rng.poisson(np.exp(logs)), pd.DataFrame(obs).rename(index=str), var)
    scsc.tl.two_level_cluster(adata, "subject", cell_type_key="kind", progress=False)
    return adata


def test_one_subgroup_still_has_a_map(fitted):
    axes, subjects = scsc.get.subject_axes(fitted), scsc.get.subjects(fitted)
    assert subjects["subgroup"].nunique() == 1
    assert axes.index.equals(subjects.index)
    assert axes[["expression_1", "composition_1"]].corrwith(subjects["age"]).abs().min() > 0.85
    part = fitted[fitted.obs["site"] == "y"]
    pd.testing.assert_frame_equal(scsc.get.subject_axes(part), axes[subjects["site"] == "y"])


def test_loadings_name_what_drives_an_axis(fitted):
    table = scsc.get.subject_loadings(fitted)
    assert list(table.columns) == ["axis", "cell_type", "gene", "loading"]
    assert list(table["axis"].unique()) == list(scsc.get.subject_axes(fitted).columns)
    np.testing.assert_allclose((table["loading"] ** 2).groupby(table["axis"]).sum(), 1, rtol=1e-4)
    genes = table[table["axis"] == "expression_1"]
    assert set(genes["gene"].drop_duplicates()[:20]) <= set(PLANTED)
    assert set(genes["cell_type"]) == {"all", "a", "b", "c"}
    types = table[table["axis"] == "composition_1"]
    assert (types["cell_type"].iloc[0], set(types["gene"])) == ("c", {""})


def test_loadings_follow_renamed_and_merged_types(fitted):
    def first(adata):
        table = scsc.get.subject_loadings(adata).query("axis == 'composition_1'")
        return table.set_index("cell_type")["loading"].to_dict()

    adata, before = fitted.copy(), first(fitted)
    scsc.tl.annotate(adata, {"a": "ab", "b": "ab", "c": "a"})
    assert first(adata) == pytest.approx({"ab": before["a"] + before["b"], "a": before["c"]})


def test_associations_agree_with_scipy(fitted):
    table = scsc.get.subject_associations(fitted)
    assert set(table["column"]) == {"age", "site"}
    assert table["column"].iloc[0] == "age"
    table = table.set_index(["axis", "column"])
    axis, known = scsc.get.subject_axes(fitted)["expression_2"], scsc.get.subjects(fitted)
    slope = stats.linregress(known["age"].dropna(), axis[known["age"].notna()])
    found = table.loc[("expression_2", "age"), ["variance_explained", "p_value"]]
    np.testing.assert_allclose(found, [slope.rvalue**2, slope.pvalue])
    groups = stats.f_oneway(*(axis[known["site"] == site] for site in "xyz"))
    assert table.loc[("expression_2", "site"), "p_value"] == pytest.approx(groups.pvalue)


def test_nothing_to_associate(fitted):
    adata = fitted.copy()
    adata.obs = adata.obs.drop(columns=["age", "site"])
    assert scsc.get.subject_associations(adata).shape == (0, 5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["kang_16", "tal1", "mixology", "cillo_tonsil_blood", "liu_covid"])
def test_real_subgroups_are_the_conditions(real_data, name):
    adata = ad.read_h5ad(real_data(f"{name}.h5ad"))
    batch_key = "batch" if name == "liu_covid" else None
    scsc.tl.two_level_cluster(adata, "subject", batch_key=batch_key, progress=False)
    subjects = scsc.get.subjects(adata)
    assert len(subjects[["subgroup", "condition"]].drop_duplicates()) == 2
    assert subjects["subgroup"].nunique() == 2
