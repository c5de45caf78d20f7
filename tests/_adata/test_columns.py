import pytest

from scsc._adata.columns import obs_column, obs_frame
from scsc._adata.modality import modality
from tests.forms import cohort, quiet_duplicates


def test_a_misspelt_column_lists_the_others():
    with pytest.raises(KeyError, match=r"Did you mean 'subject'.*'truth', 'arm'"):
        obs_column(cohort(), None, "subjects")


@quiet_duplicates
@pytest.mark.filterwarnings("ignore:Duplicated obs_names")
@pytest.mark.parametrize("names", [list("abcdef"), list("aacdee")])
def test_global_columns_follow_the_cells_of_a_modality(names):
    mudata = pytest.importorskip("mudata")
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
    mudata = pytest.importorskip("mudata")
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
