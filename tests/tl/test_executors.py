"""Threads, processes and clusters give the results of a serial run."""

import multiprocessing
import os
from concurrent.futures import Executor, ProcessPoolExecutor

import pytest
from distributed import Client, LocalCluster

from scsc._mcmc.chains import Chain
from tests.forms import assert_same, cohort, fit, stored


def result_of(**options):
    return stored(fit(cohort(n_cells=300), copy=True, **options))


@pytest.mark.parametrize("model", ["cohort", pytest.param("original", marks=pytest.mark.slow)])
@pytest.mark.parametrize("n_chains", [1, 2])
def test_any_number_of_threads(model, n_chains):
    serial = result_of(model=model, n_chains=n_chains)
    for n_jobs in (2, 3):
        assert_same(result_of(model=model, n_chains=n_chains, n_jobs=n_jobs), serial)


@pytest.mark.slow
def test_a_process_pool():
    serial = result_of()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same(result_of(executor=pool, n_jobs=2), serial)


def die_once_in_mid_chain(marker, task, *args):
    """Run a task; the first worker to finish a third sweep ends as abruptly as if killed."""
    tick = Chain.tick

    def fatal_tick(chain):
        chain.n_sweeps = getattr(chain, "n_sweeps", 0) + 1
        if chain.n_sweeps == 3 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        tick(chain)

    Chain.tick = fatal_tick
    try:
        return task(*args)
    finally:
        Chain.tick = tick


class Unreliable(Executor):
    def __init__(self, executor, marker):
        self.executor, self.marker = executor, marker

    def submit(self, task, *args):
        return self.executor.submit(die_once_in_mid_chain, self.marker, task, *args)


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    serial, marker = result_of(), tmp_path / "died"
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=tmp_path,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        assert_same(result_of(executor=client.get_executor()), serial)
        assert_same(result_of(executor=Unreliable(client.get_executor(), marker)), serial)
        client.wait_for_workers(2)
        assert int(marker.read_text()) not in {os.getpid(), *client.run(os.getpid).values()}
