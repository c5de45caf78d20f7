import anndata as ad
import numpy as np
import pytest
from scipy import sparse

from scsc._adata import bands, blocks, dask_bands
from scsc._adata.counts import read_counts, read_size_factors
from tests.forms import (
    FORMS,
    MATRICES,
    assert_reads_as,
    assert_same,
    cohort,
    in_form,
    opened,
    quiet_duplicates,
    quiet_zarr,
    snapshot,
)

pytestmark = quiet_zarr


def read(adata, **options):
    return read_counts(adata, None, n_jobs=2, **options)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ENTRIES", 300)
    monkeypatch.setattr(bands, "_LARGE_BAND_ENTRIES", 400)
    monkeypatch.setattr(bands, "ENTRIES_TO_TRANSPOSE", 1000)
    monkeypatch.setattr(bands, "PARTS_PER_SUM", 2)
    monkeypatch.setattr(dask_bands, "_BAND_SIZE", 600)
    monkeypatch.setattr(dask_bands, "_WAVE_SIZE", 1500)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form, tmp_path):
    dense = cohort()
    dense.X[:, 4] = dense.X[7] = dense.X[-1] = 0
    with in_form(dense, form, tmp_path) as adata:
        assert_reads_as(read(adata), dense.X)


@pytest.mark.parametrize("form", MATRICES)
def test_odd_shapes_and_large_counts_in_any_blocks(form, monkeypatch):
    rng = np.random.default_rng(0)
    for shape in [(2, 1), (3, 64), (9, 130)]:
        dense = rng.choice([0, 0, 0, 1, 255, 65536, 2**31 - 2**7], shape)
        dense[0, 0] = 1
        monkeypatch.setattr(blocks, "BLOCK_ENTRIES", int(rng.integers(1, 99)))
        assert_reads_as(read(ad.AnnData(MATRICES[form](dense))), dense)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int16, np.float16])
def test_narrow_types(dtype):
    dense = cohort().X.astype(dtype)
    assert_reads_as(read(ad.AnnData(dense)), dense.astype(int))


def test_duplicates_add_up_beyond_their_type():
    stored = np.array([200, 200, 1], np.uint8), [0, 0, 1], [0, 2, 3]
    assert_reads_as(read(ad.AnnData(sparse.csr_matrix(stored))), np.diag([400, 1]))


@pytest.mark.parametrize("form", ["untidy csr", "untidy csc", "csr_array float32", "dense"])
def test_the_input_is_never_written_to(form):
    adata = ad.AnnData(MATRICES[form](cohort().X))
    before = snapshot(adata)
    assert_reads_as(read(adata), cohort().X)
    assert_same(snapshot(adata), before)


def test_size_factors():
    adata = cohort()
    adata.obs["mine"] = np.arange(1, 97)
    adata.X[:10] = 0
    totals = adata.X.sum(axis=1).clip(1)
    expected = {"mine": np.arange(1, 97), None: np.ones(96), "library": totals / np.median(totals)}
    for name, factors in expected.items():
        assert_same(read_size_factors(adata, None, name, read(adata)), factors)


def test_a_layer_is_read_in_place_of_x():
    adata = cohort()
    adata.layers["counts"], adata.X = adata.X, np.log1p(adata.X)
    assert_reads_as(read(adata, layer="counts"), adata.layers["counts"])


@pytest.mark.parametrize("store", ["h5ad", "backed", "lazy_h5ad", "lazy_zarr"])
@pytest.mark.parametrize("form", ["dense", "csr_matrix"])
def test_raw_keeps_the_genes_that_var_has_lost(store, form, tmp_path):
    adata = cohort()
    dense = adata.X
    adata.raw = ad.AnnData(MATRICES[form](dense), var=adata.var)
    adata.X = np.log1p(dense)
    with opened(adata[:, [5, 2]].copy(), store, tmp_path) as stored:
        counts = read(stored, use_raw=True)
        assert_reads_as(counts, dense)
    assert list(counts.genes.names) == list(adata.var_names)
    assert list(counts.genes.in_var) == [-1, -1, 1, -1, -1, 0] + [-1] * 24


@quiet_duplicates
def test_repeated_names_in_raw_are_matched_in_order():
    adata = cohort(n_genes=4)
    adata.var_names = list("abac")
    adata.raw = adata
    assert list(read(adata[:, [0, 2, 3]], use_raw=True).genes.in_var) == [0, -1, 1, 2]


def test_use_raw_needs_raw_and_no_layer():
    with pytest.raises(ValueError, match="raw is empty"):
        read(cohort(), use_raw=True)
    with pytest.raises(ValueError, match="two matrices"):
        read(cohort(), use_raw=True, layer="counts")


@pytest.mark.parametrize("form", ["dense", "untidy csc", "dask dense"])
@pytest.mark.parametrize(
    "kinds",
    [
        ["Gene Expression", "Antibody Capture", None, "Multiplexing Capture", "Custom"],
        ["GEX", "ADT", "nan", "HTO", "ATAC"],
        ["protein_coding", "Antibody Capture", "lncRNA", "hashtag", "CRISPR Guide Capture"],
    ],
)
def test_other_features_beside_genes_are_left_out(form, kinds):
    dense, is_gene = cohort().X, np.tile([True, False, True, False, False], 6)
    adata = ad.AnnData(MATRICES[form](dense))
    adata.var["feature_types"] = kinds * 6
    assert_reads_as(read(adata), dense[:, is_gene])
    assert_same(read(adata).genes.in_var, np.flatnonzero(is_gene))


def test_antibodies_alone_are_modelled_and_beside_genes_need_not_be_counts():
    adata = cohort()
    adata.var["feature_types"] = "Antibody Capture"
    assert read(adata).shape == adata.shape
    adata.var["feature_types"] = ["Antibody Capture"] + ["Gene Expression"] * 29
    adata.X = adata.X - 0.5 * (np.arange(30) == 0)
    assert_reads_as(read(adata), cohort().X[:, 1:])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", ["dense", "untidy csc", "dask csr"])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN"), (-1, "negative.*scaled"), (2.5, "fractional.*round"), (1e12, "too large")],
)
def test_one_bad_value_in_the_last_block_is_found(form, value, message):
    dense = cohort().X.astype(float)
    dense[-1, -1] = value
    with pytest.raises(ValueError, match=message):
        read(ad.AnnData(MATRICES[form](dense))).take(np.arange(2))


def test_the_error_says_where_the_counts_are():
    adata = cohort()
    raw = adata.copy()
    adata.X = np.log1p(adata.X)
    adata.layers["scaled"] = adata.X - 1
    with pytest.raises(ValueError, match=r"log-normalised.*No layer holds raw counts"):
        _ = read(adata).totals
    adata.raw = raw
    with pytest.raises(ValueError, match=r"pass use_raw=True\.$"):
        _ = read(adata).totals
    adata.raw, adata.layers["umis"] = adata, raw.X
    with pytest.raises(ValueError, match=r"raw\.X holds.*pass layer='umis' without use_raw\.$"):
        _ = read(adata, use_raw=True).totals
