import mudata
import numpy as np
import pandas as pd
import pytest

from scsc._adata.columns import check_subjects, obs_column, obs_frame, read_groups
from scsc._adata.modality import modality
from tests.forms import cohort, quiet_duplicates


def groups_of(labels, **options):
    adata = cohort(n_cells=len(labels))
    adata.obs["id"] = labels
    return read_groups(adata, None, "id", **options)


@pytest.mark.parametrize(
    "labels",
    [
        [7, 3, 7, 5],
        ["7", "3", "7", "5"],
        [7, "3", "7", 5],
        pd.array([7, 3, 7, 5], "Int64"),
        pd.array(["7", "3", "7", "5"], "string"),
        pd.Categorical([7, 3, 7, 5], categories=[1, 5, 3, 7], ordered=True),
    ],
)
def test_ids_are_coded_by_first_appearance(labels):
    codes, names = groups_of(labels)
    assert list(codes) == [0, 1, 0, 2]
    assert list(names) == ["7", "3", "5"]


def test_missing_ids():
    with pytest.raises(ValueError, match="2 of 4 rows"):
        groups_of([None, "a", np.nan, "b"])
    assert list(groups_of([None, "a", np.nan, "b"], allow_missing=True).codes) == [-1, 0, -1, 1]
    assert list(groups_of([None, None], allow_missing=True).codes) == [-1, -1]


def test_one_value_per_cell_is_no_subject_column():
    check_subjects(groups_of([1, 2, 2]), "id")
    with pytest.raises(ValueError, match="every cell"):
        check_subjects(groups_of([1, 2, 3]), "id")


def test_a_misspelt_column_lists_the_others():
    with pytest.raises(KeyError, match=r"Did you mean 'subject'.*'truth', 'arm'"):
        obs_column(cohort(), None, "subjects")


@quiet_duplicates
@pytest.mark.filterwarnings("ignore:Duplicated obs_names")
@pytest.mark.parametrize("names", [list("abcdef"), list("aacdee")])
def test_global_columns_follow_the_cells_of_a_modality(names):
    rna = cohort(n_cells=6)
    rna.obs_names = names
    protein = rna[[5, 3, 2], :2].copy()
    protein.var_names = ["CD3", "CD4"]
    mdata = mudata.MuData({"rna": rna, "protein": protein})
    mdata.obs["name"] = mdata.obs_names
    mdata.obs["arm"] = "shadowed"
    assert list(obs_column(mdata, "protein", "name")) == list(protein.obs_names)
    assert list(obs_column(mdata, "protein", "arm")) == list(protein.obs["arm"])
    frame = obs_frame(mdata, "protein")
    assert list(frame["name"]) == list(protein.obs_names)
    assert list(frame["arm"]) == list(protein.obs["arm"])
    assert "protein:arm" not in frame


def test_choosing_a_modality():
    rna, protein = cohort(), cohort(n_genes=2)
    protein.var_names = ["CD3", "CD4"]
    mdata = mudata.MuData({"rna": rna, "protein": protein})
    assert modality(mdata, "rna") is rna
    assert modality(mudata.MuData({"rna": rna}), None) is rna
    with pytest.raises(ValueError, match="'rna', 'protein'"):
        modality(mdata, None)
    with pytest.raises(KeyError, match="'rna', 'protein'"):
        modality(mdata, "atac")
    with pytest.raises(ValueError, match="needs a MuData"):
        modality(rna, "rna")
    with pytest.raises(TypeError, match="not DataFrame"):
        modality(rna.obs, None)
