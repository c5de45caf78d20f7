import os
import uuid
from functools import partial

import anndata as ad
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from scipy import sparse

from scsc._adata import bands, dask_bands
from scsc._adata.counts import read_counts
from tests.forms import (
    assert_reads_as,
    assert_same,
    cohort,
    fit,
    opened,
    quiet_zarr,
    stored,
    with_counts,
)

pytestmark = quiet_zarr


def read(matrix, **options):
    return read_counts(ad.AnnData(matrix), None, **options)


def noted(log, chunk, block_id=None):
    log.append(block_id)
    return chunk


@pytest.fixture(scope="module")
def client():
    """Dask's default scheduler from its first use to the end of this file."""
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with Client(n_workers=2, **options) as started:
        yield started


def test_chunks_of_any_size_read_the_same():
    dense = cohort().X
    assert_reads_as(read(da.from_array(dense, ((0, 1, 60, 0, 35), (29, 1)))), dense)


def test_a_pass_reads_each_chunk_that_it_needs_once():
    log, dense = [], cohort().X
    counts = read(da.from_array(dense, (24, 15)).map_blocks(partial(noted, log), meta=dense))
    _ = counts.totals
    assert sorted(log) == list(np.ndindex(4, 2))
    log.clear()
    counts.take(np.array([25, 30]))
    assert sorted(log) == [(1, 0), (1, 1)]


def test_the_small_chunks_of_read_lazy_are_read_together(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_bands, "_FEWEST_READS", 2)
    tall = ad.AnnData(sparse.csr_matrix(np.random.default_rng(0).poisson(1, (4100, 3))))
    with opened(tall, "lazy_zarr", tmp_path) as lazy:
        assert dask_bands._in_larger_reads(lazy.X).chunks[0] == (2050, 2050)
        assert_reads_as(read(lazy.X), tall.X.toarray())
        assert_reads_as(read(lazy.X.map_blocks(lambda chunk: 2 * chunk)), 2 * tall.X.toarray())


def test_the_bar_counts_blocks(capsys, monkeypatch):
    monkeypatch.setattr(bands, "_QUIET_SECONDS", 0)
    matrix = da.from_array(cohort().X, (8, 15))
    _ = read(matrix).totals
    assert not capsys.readouterr().err
    _ = read(matrix, progress=True).totals
    assert "12/12" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, np.array])
@pytest.mark.parametrize("store", ["lazy_zarr", "lazy_h5ad"])
def test_a_cluster_reads_the_same(client, store, form, tmp_path):
    adata = cohort()
    with (
        opened(with_counts(adata, form(adata.X)), store, tmp_path) as lazy,
    ):
        assert_reads_as(read_counts(lazy, None), adata.X)


@pytest.mark.slow
def test_a_cluster_does_the_work_and_reports_it(client, capsys, monkeypatch):
    monkeypatch.setattr(bands, "_QUIET_SECONDS", 0)
    matrix = da.from_array(cohort().X, (8, 15))
    counts = read(matrix, progress=True)
    (places,) = counts.map(lambda block: (np.full(block.shape[0], os.getpid()),))
    with pytest.raises(ValueError, match=r"needs raw counts.*fractional"):
        _ = read(matrix / 2).totals
    assert set(places) <= set(client.run(os.getpid).values())
    assert "12/12" in capsys.readouterr().err


@pytest.mark.slow
def test_a_fit_on_a_cluster_equals_that_in_memory(client):
    adata = cohort()
    lazy = with_counts(adata, da.from_array(adata.X, (25, 17)))
    fit(adata)
    fit(lazy)
    assert_same(stored(lazy), stored(adata))


@pytest.mark.slow
def test_a_worker_that_dies_in_mid_pass_changes_nothing(client, tmp_path):
    dense, trap = cohort().X, tmp_path / "armed"

    def die_if_armed(chunk, block_id=None):
        if block_id[0] == 9 and trap.exists():
            trap.unlink()
            os._exit(1)
        return chunk

    matrix = da.from_array(dense, (4, -1), uuid.uuid4().hex).map_blocks(die_if_armed, meta=dense)
    rows = np.arange(96) % 5
    counts = read(matrix)
    _ = counts.totals
    trap.touch()
    assert_same(counts.sum_by(rows, 5), read(dense).sum_by(rows, 5))
    assert not trap.exists()
    trap.touch()
    assert_same(counts.map(lambda block: (block.toarray(),))[0], dense)
    assert not trap.exists()
