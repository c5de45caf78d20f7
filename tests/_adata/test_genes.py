import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from scsc._adata import memory, variable_genes
from scsc._adata.counts import read_counts
from scsc._adata.genes import AUTO, masked_genes
from tests.forms import MATRICES, assert_same, cohort


def masked(adata, mask_var=AUTO, **options):
    return masked_genes(read_counts(adata, None, **options), mask_var)


def original(adata, n_top_genes=2000, mask=None):
    subjects = np.arange(adata.n_obs) % 2
    return variable_genes.original_counts(read_counts(adata, None), mask, n_top_genes, subjects)


def test_mask_var():
    adata = cohort()
    assert masked(adata) is None
    adata.var["highly_variable"] = np.arange(30) < 12
    adata.var["mine"] = pd.array(np.arange(30) >= 27, "boolean")
    assert list(masked(adata)) == list(range(12))
    assert list(masked(adata, "mine")) == [27, 28, 29]
    assert list(masked(adata, adata.var["mine"].tolist())) == [27, 28, 29]
    assert masked(adata, None) is None


def test_with_raw_a_mask_may_run_over_either_table():
    adata = cohort()
    adata.var["in_raw"] = np.arange(30) == 9
    adata.raw = adata
    adata = adata[:, [7, 3, 5]].copy()
    adata.var = adata.var[[]].assign(highly_variable=[True, False, True])
    assert list(masked(adata, use_raw=True)) == [5, 7]
    assert list(masked(adata, "in_raw", use_raw=True)) == [9]
    assert list(masked(adata, np.arange(30) < 2, use_raw=True)) == [0, 1]


def test_a_mask_does_not_bring_antibodies_back():
    adata = cohort()
    adata.var["feature_types"] = ["Antibody Capture"] * 2 + ["Gene Expression"] * 28
    assert list(masked(adata, np.arange(30) < 4)) == [0, 1]
    with pytest.raises(ValueError, match="feature_types"):
        masked(adata, np.arange(30) < 2)


@pytest.mark.parametrize(("largest", "dtype"), [(65535, np.uint16), (65536, np.uint32)])
def test_the_original_model_gets_a_compact_matrix(largest, dtype):
    adata, mask = cohort(), np.arange(0, 30, 3)
    adata.X[0, 0] = largest
    matrix, _ = original(adata, mask=mask)
    assert_same(matrix, sparse.csc_array(adata.X[:, mask]))
    assert (matrix.dtype, matrix.indices.dtype, matrix.indptr.dtype) == (dtype, np.int32, np.int32)


def test_rarely_detected_genes_come_last():
    adata = cohort()
    adata.X[2:, 3:] = adata.X[:, 5:] = 0
    adata.X[:2, 3:5] = [[1, 1], [0, 1]]
    assert list(original(adata, 4)[1]) == [0, 1, 2, 4]
    assert list(original(adata, 9)[1]) == [0, 1, 2, 3, 4]


def test_genes_that_do_not_vary_still_give_a_choice():
    assert len(original(ad.AnnData(np.ones((8, 30))), 9)[1]) == 9


@pytest.mark.parametrize("form", ["dense", "untidy csc", "dask dense"])
def test_large_inputs_are_judged_on_every_kth_cell_of_each_subject(form, monkeypatch):
    dense = cohort().X
    expected = original(ad.AnnData(dense[np.arange(96) % 4 < 2]), 9)[1]
    monkeypatch.setattr(variable_genes, "_NONZEROS_TO_JUDGE", 0.6 * np.count_nonzero(dense))
    assert_same(original(ad.AnnData(MATRICES[form](dense)), 9)[1], expected)


def test_genes_are_those_of_the_usual_scanpy_workflow(real_data):
    import scanpy as sc

    adata = ad.read_h5ad(real_data("kang_16.h5ad"))
    chosen = adata.var_names[original(adata)[1]]
    sc.pp.filter_genes(adata, min_cells=3)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    assert list(chosen) == list(adata.var_names)


def test_counts_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1000)
    with pytest.raises(MemoryError, match=r"nonzero counts needs .* GB.*fewer genes"):
        original(cohort())
