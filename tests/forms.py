"""One small cohort, and the many forms in which users hold the same counts."""

import copy
import warnings
from contextlib import ExitStack, contextmanager

import anndata as ad
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scsc
from scsc._adata.schema.store import read_result

# Writing zarr warns of format changes that have nothing to do with scsc.
quiet_zarr = pytest.mark.filterwarnings("ignore:.*[zZ]arr.*")
quiet_duplicates = pytest.mark.filterwarnings("ignore:.*names are not unique")


def cohort(n_cells=96, n_genes=30, seed=0):
    """Two clear types and two clear subgroups of 3 subjects each, with cells in random order."""
    rng = np.random.default_rng(seed)
    subject, cell_type = rng.permutation(n_cells) % 6, rng.permutation(n_cells) % 2
    gene = np.arange(n_genes) % 5
    log_rate = 3.0 * (gene == cell_type[:, None]) + 2.0 * np.outer(subject % 2, gene == 2) - 0.5
    obs = pd.DataFrame(
        {"subject": [f"s{code}" for code in subject], "truth": cell_type, "arm": subject % 2},
        index=[f"cell{number}" for number in range(n_cells)],
    )
    var = pd.DataFrame(index=[f"gene{number}" for number in range(n_genes)])
    return ad.AnnData(rng.poisson(np.exp(log_rate)), obs, var)


def _untidy(counts, kind):
    """Every entry split in two, some of the halves zero, in falling order of index."""
    lines = counts if kind is sparse.csr_matrix else counts.T
    halves = np.hstack([lines // 2, lines - lines // 2])[:, ::-1]
    indices = np.tile(np.arange(lines.shape[1])[::-1], 2 * len(lines))
    indptr = np.arange(len(lines) + 1) * halves.shape[1]
    return kind((halves.ravel(), indices, indptr), shape=counts.shape)


def _long_indices(counts):
    matrix = sparse.csr_array(counts)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


MATRICES = {
    "dense": np.array,
    "dense uint32": lambda counts: counts.astype(np.uint32),
    "dense float32, by column": lambda counts: np.asfortranarray(counts, np.float32),
    "dense big-endian": lambda counts: counts.astype(">i4"),
    "csr_matrix": sparse.csr_matrix,
    "csr_array float32": lambda counts: sparse.csr_array(counts, dtype=np.float32),
    "csc_matrix float64": lambda counts: sparse.csc_matrix(counts, dtype=np.float64),
    "csc_array uint64": lambda counts: sparse.csc_array(counts, dtype=np.uint64),
    "untidy csr": lambda counts: _untidy(counts, sparse.csr_matrix),
    "untidy csc": lambda counts: _untidy(counts, sparse.csc_matrix),
    "64-bit indices": _long_indices,
    "dask dense": lambda counts: da.from_array(counts, chunks=(37, 11)),
    "dask csr": lambda counts: da.from_array(counts, (37, -1)).map_blocks(sparse.csr_matrix),
    "dask csc": lambda counts: da.from_array(counts, (-1, 17)).map_blocks(sparse.csc_matrix),
}
_ON_DISK = [
    f"{store} {matrix}"
    for store in ("backed", "lazy_zarr", "lazy_h5ad")
    for matrix in ("dense", "csr_matrix", "csc_matrix float64")
]
FORMS = [*MATRICES, *_ON_DISK, "view", "backed view", "lazy_zarr view"]


def with_counts(adata, counts):
    return ad.AnnData(counts, adata.obs.copy(), adata.var.copy())


@contextmanager
def opened(adata, store, folder):
    """The object after a trip to disk: "h5ad", "zarr", "backed", "lazy_h5ad" or "lazy_zarr"."""
    with ExitStack() as stack, ad.settings.override(allow_write_nullable_strings=True):
        if store.endswith("zarr"):
            adata.write_zarr(path := folder / "data.zarr")
            yield (ad.read_zarr if store == "zarr" else ad.experimental.read_lazy)(path)
            return
        adata.write_h5ad(path := folder / "data.h5ad")
        if store == "lazy_h5ad":
            yield ad.experimental.read_lazy(stack.enter_context(h5py.File(path)))
        else:
            loaded = ad.read_h5ad(path, backed="r" if store == "backed" else None)
            stack.callback(loaded.file.close)
            yield loaded


@contextmanager
def in_form(adata, form, folder):
    """The dense ``adata`` in one of ``FORMS``."""
    store, _, matrix = form.partition(" ")
    if form in MATRICES:
        yield with_counts(adata, MATRICES[form](adata.X))
    elif form.endswith("view"):
        doubled = ad.concat([adata, adata], index_unique="-")
        doubled.obs_names = [*adata.obs_names, *("other" + adata.obs_names)]
        doubled.X = sparse.csr_matrix(doubled.X)
        wanted = np.arange(doubled.n_obs) < adata.n_obs
        if form == "view":
            yield doubled[wanted]
        else:
            with opened(doubled, store, folder) as stored:
                yield stored[wanted]
    else:
        with opened(with_counts(adata, MATRICES[matrix](adata.X)), store, folder) as stored:
            yield stored


def snapshot(adata):
    """All that a call could change, for ``assert_same``."""
    slots = {name: dict(getattr(adata, name)) for name in ("obsm", "varm", "uns", "layers")}
    slots["layers"].pop(None, None)
    frames = {"obs": pd.DataFrame(adata.obs), "var": pd.DataFrame(adata.var)}
    return copy.deepcopy({**slots, **frames, "X": adata.X.copy(), "is_view": adata.is_view})


def assert_same(first, second):
    """Exact equality of nested results, down to how sparse entries are stored."""
    if isinstance(first, dict):
        assert set(first) == set(second)
        for name in first:
            assert_same(first[name], second[name])
    elif isinstance(first, pd.DataFrame | pd.Series):
        assert_same(first.index.tolist(), second.index.tolist())
        assert pd.DataFrame(first).to_csv() == pd.DataFrame(second).to_csv()
    elif sparse.issparse(first):
        for name in ("data", "indices", "indptr", "shape"):
            assert_same(getattr(first, name), getattr(second, name))
    elif isinstance(first, np.ndarray) and first.dtype.names:
        assert_same(*(pd.DataFrame(records) for records in (first, second)))
    else:
        np.testing.assert_array_equal(first, second)


def densified(block, tags):
    """A task for ``Counts.map``."""
    assert (block.dtype, block.indices.dtype, block.format) == (np.uint32, np.int32, "csr")
    return block.toarray(), np.diff(block.indptr), tags


def assert_reads_as(counts, dense):
    """Check all that the models ask of their counts against a dense matrix."""
    cells = np.arange(len(dense))
    assert_same(counts.totals, dense.sum(axis=1))
    assert_same(counts.n_detected, np.count_nonzero(dense, axis=0))
    for taken in (cells, cells[-1:], cells[cells % 3 != 1]):
        found = counts.take(taken)
        assert found.dtype == np.uint32
        assert_same(found, sparse.csr_array(dense[taken]))
    expected = dense, np.count_nonzero(dense, axis=1), cells
    for found, wanted in zip(counts.map(densified, cells), expected, strict=True):
        assert_same(found, wanted)
    rows = cells * 5 % 7
    sums = (rows == np.arange(8)[:, None]) @ dense[:, dense.any(axis=0)]
    assert_same(counts.sum_by(rows, 8), sparse.csr_array(sums))


def fit(adata, subject_key="subject", **options):
    """A very short run of ``two_level_cluster``, too short for its chains to agree."""
    options = {"n_warmup": 6, "n_draws": 8, "n_jobs": 1, "progress": False} | options
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scsc.ConvergenceWarning)
        return scsc.tl.two_level_cluster(adata, subject_key, **options)


def stored(adata, key="scsc"):
    """All of a result, for ``assert_same``."""
    result = read_result(adata, key)
    return {slot: getattr(result, slot) for slot in ("obs", "obsm", "var", "varm", "uns", "beside")}
