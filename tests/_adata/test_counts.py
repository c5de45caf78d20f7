import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from scsc._adata import blocks, counts, genes, memory
from scsc._adata.columns import Groups
from tests.forms import FORMS, MATRICES, assert_same, cohort, in_form, quiet_zarr, snapshot

pytestmark = quiet_zarr


def read(adata, **options):
    subjects = Groups(np.arange(adata.n_obs) % 2, np.array(["a", "b"], object))
    return counts.read_counts(adata, None, subjects=subjects, **options)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_ENTRIES", 500)
    monkeypatch.setattr(counts, "_BAND_ENTRIES", 100)
    monkeypatch.setattr(counts, "_BAND_ENTRIES_PER_CELL", 0)


def check_reading(adata, dense, mask):
    found = read(adata, mask_var=mask)
    assert_same(found.matrix, sparse.csc_array(dense[:, mask]))
    assert found.matrix.dtype == (np.uint16 if dense.max() < 2**16 else np.uint32)
    assert found.matrix.indices.dtype == found.matrix.indptr.dtype == np.int32
    assert_same(found.genes, np.flatnonzero(mask))
    totals = dense.sum(axis=1).clip(1)
    assert_same(found.size_factors, totals / np.median(totals))

    rows = (np.arange(len(dense)) * 5 % 7).astype(np.uint8)
    sums, expressed = counts.sum_counts(adata, None, None, rows, 8)
    assert_same(expressed, np.flatnonzero(dense.any(axis=0)))
    assert_same(sums, sparse.csr_matrix((rows == np.arange(8)[:, None]) @ dense[:, expressed]))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_counts_and_genes(form, tmp_path):
    dense = cohort()
    dense.X[:, 4] = dense.X[7] = 0
    with in_form(dense, form, tmp_path) as adata:
        check_reading(adata, dense.X, np.arange(30) % 3 > 0)
        assert_same(read(adata, n_top_genes=9).genes, read(dense, n_top_genes=9).genes)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    arrays(
        np.int64,
        st.tuples(st.integers(2, 9), st.integers(1, 6)),
        elements=st.sampled_from([0, 0, 0, 1, 2, 255, 65535, 65536, 10**6]),
    ),
    st.sampled_from(list(MATRICES)),
    st.integers(1, 20),
    st.integers(0, 63),
)
def test_any_matrix_in_any_blocks(dense, form, block_entries, mask_bits):
    mask = (mask_bits | 1) >> np.arange(dense.shape[1]) & 1 == 1
    dense[0, 0] += 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_BLOCK_ENTRIES", block_entries)
        check_reading(ad.AnnData(MATRICES[form](dense)), dense, mask)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int16, np.float16])
def test_narrow_types(dtype):
    dense = cohort().X.astype(dtype)
    check_reading(ad.AnnData(dense), dense.astype(int), np.ones(30, bool))


def test_duplicates_add_up_beyond_their_type():
    stored = np.array([200, 200, 1], np.uint8), [0, 0, 1], [0, 2, 3]
    assert read(ad.AnnData(sparse.csr_matrix(stored))).matrix[0, 0] == 400


@pytest.mark.parametrize("form", ["untidy csr", "untidy csc", "csr_array float32", "dense"])
def test_the_input_is_never_written_to(form):
    adata = ad.AnnData(MATRICES[form](cohort().X))
    before = snapshot(adata)
    read(adata, n_top_genes=9)
    counts.sum_counts(adata, None, None, np.zeros(adata.n_obs, int), 1)
    assert_same(snapshot(adata), before)


def test_mask_var():
    adata = cohort()
    assert len(read(adata).genes) == 30
    assert len(read(adata, n_top_genes=9).genes) == 9
    adata.var["highly_variable"] = np.arange(30) < 12
    adata.var["mine"] = pd.array(np.arange(30) >= 27, "boolean")
    assert list(read(adata, n_top_genes=9).genes) == list(range(12))
    assert list(read(adata, mask_var="mine").genes) == [27, 28, 29]
    assert list(read(adata, mask_var=adata.var["mine"].tolist()).genes) == [27, 28, 29]
    assert len(read(adata, mask_var=None).genes) == 30


def test_rarely_detected_genes_come_last():
    adata = cohort()
    adata.X[2:, 3:] = adata.X[:, 5:] = 0
    adata.X[:2, 3:5] = [[1, 1], [0, 1]]
    assert list(read(adata, n_top_genes=4).genes) == [0, 1, 2, 4]
    assert list(read(adata, n_top_genes=9).genes) == [0, 1, 2, 3, 4]


def test_genes_that_do_not_vary_still_give_a_choice():
    assert len(read(ad.AnnData(np.ones((8, 30))), n_top_genes=9).genes) == 9


@pytest.mark.parametrize("form", ["dense", "untidy csc", "dask dense"])
def test_large_inputs_are_judged_on_every_kth_cell_of_each_subject(form, monkeypatch):
    dense = cohort().X
    expected = read(ad.AnnData(dense[np.arange(96) % 4 < 2]), n_top_genes=9).genes
    monkeypatch.setattr(genes, "_NONZEROS_TO_JUDGE", 0.6 * np.count_nonzero(dense))
    assert_same(read(ad.AnnData(MATRICES[form](dense)), n_top_genes=9).genes, expected)


@pytest.mark.parametrize("name", ["kang_16.h5ad", "baron_human.h5ad"])
def test_genes_are_those_of_the_usual_scanpy_workflow(name, real_data):
    import scanpy as sc

    adata = ad.read_h5ad(real_data(name))
    chosen = adata.var_names[read(adata).genes]
    sc.pp.filter_genes(adata, min_cells=3)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    assert list(chosen) == list(adata.var_names)


def test_size_factors():
    adata = cohort()
    adata.obs["mine"] = np.arange(1, 97)
    assert_same(read(adata, size_factors="mine").size_factors, np.arange(1, 97))
    assert_same(read(adata, size_factors=None).size_factors, np.ones(96))
    adata.X[:60] = 0
    assert (read(adata).size_factors >= 1).all()


def test_a_layer_is_read_in_place_of_x():
    adata = cohort()
    adata.layers["counts"], adata.X = adata.X, np.log1p(adata.X)
    assert_same(read(adata, layer="counts").matrix.toarray(), adata.layers["counts"])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", ["dense", "csr_matrix", "untidy csc"])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN"), (-1, "negative.*scaled"), (2.5, "fractional.*round"), (1e12, "too large")],
)
def test_one_bad_value_in_the_last_block_is_found(form, value, message):
    dense = cohort().X.astype(float)
    dense[-1, -1] = value
    with pytest.raises(ValueError, match=message):
        read(ad.AnnData(MATRICES[form](dense)), mask_var=np.arange(30) < 5)


def test_the_error_says_where_the_counts_are():
    adata = cohort()
    raw = adata.copy()
    adata.X = np.log1p(adata.X)
    adata.layers["scaled"] = adata.X - 1
    with pytest.raises(ValueError, match=r"log-normalised.*No layer holds raw counts"):
        read(adata)
    adata.raw = raw
    with pytest.raises(ValueError, match=r"adata\.raw\.to_adata"):
        read(adata)
    adata.layers["umis"] = raw.X
    with pytest.raises(ValueError, match=r"pass layer='umis'\.$"):
        read(adata)


def test_counts_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1000)
    with pytest.raises(MemoryError, match=r"nonzero counts needs .* GB.*fewer genes"):
        read(cohort())
