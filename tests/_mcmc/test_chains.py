import _thread
import threading
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import distributed
import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from scsc._mcmc.chains import Chain, Runner

PATIENCE = 30  # Seconds after which a stuck test fails.


def walk(chain):
    position = np.zeros(101)
    for _ in range(5):
        steps = chain.rng.normal(size=101)

        def move(start, stop, steps=steps):
            position[start:stop] += steps[start:stop]

        chain.for_blocks(move, 101)
        chain.tick()
    return position


def run(runner, sample=walk, seed=0):
    return runner.run(sample, np.random.default_rng(seed), 5, "walk")


@pytest.mark.parametrize("n_jobs", [None, 2, 3, 5])
def test_results_depend_on_the_seed_alone(n_jobs):
    expected = run(Runner(3, 1))
    np.testing.assert_array_equal(run(Runner(3, n_jobs)), expected)
    with ThreadPoolExecutor(2) as executor:
        np.testing.assert_array_equal(run(Runner(3, n_jobs, executor)), expected)
    assert len({chain[0] for chain in expected + run(Runner(3, 1), seed=1)}) == 6


@pytest.mark.parametrize(("n", "work"), [(0, 0), (1, 0), (7, 1e12), (100, 0), (100, 1e8)])
def test_blocks_cover_each_item_once(n, work):
    seen = []
    with ThreadPoolExecutor(2) as pool:
        chain = Chain(0, np.random.default_rng(0), 2, pool)
        chain.for_blocks(lambda start, stop: seen.extend(range(start, stop)), n, work)
    assert sorted(seen) == list(range(n))


@pytest.mark.parametrize("own_executor", [False, True])
def test_a_failing_chain_stops_the_others(own_executor):
    started, stopped = threading.Event(), threading.Event()

    def sample(chain):
        if chain.index == 1:
            started.wait(PATIENCE)
            raise ZeroDivisionError
        started.set()
        chain.stop.wait(PATIENCE)
        try:
            chain.tick()
        except Exception:
            stopped.set()

    with ThreadPoolExecutor(2) as executor, pytest.raises(ZeroDivisionError):
        run(Runner(2, 2, executor if own_executor else None), sample)
    assert stopped.wait(PATIENCE)


def test_ctrl_c_does_not_wait_for_a_chain_that_cannot_stop():
    release, finished = threading.Event(), threading.Event()

    def compile_for_long(chain):
        _thread.interrupt_main()
        release.wait(PATIENCE)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        run(Runner(1, 1), compile_for_long)
    assert not finished.is_set()
    release.set()


def blas_threads(chain=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    run(Runner(1, 1))  # Loads scipy's BLAS.
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no threads to set")
        yield


def test_blas_has_one_thread_inside_and_its_own_count_afterwards(three_blas_threads):
    with ThreadPoolExecutor(2) as executor:
        for runner in (Runner(2, 2), Runner(2, 2, executor)):
            assert run(runner, blas_threads) == [{1}, {1}]
            assert blas_threads() == {3}


def test_a_chain_that_outlives_its_run_leaves_blas_as_it_was(three_blas_threads):
    started, release = threading.Event(), threading.Event()

    def sample(chain):
        if chain.index == 1:
            started.wait(PATIENCE)
            raise ZeroDivisionError
        started.set()
        release.wait(PATIENCE)

    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(ZeroDivisionError):
            run(Runner(2, 1, executor), sample)
        release.set()
    assert blas_threads() == {3}


def test_chains_share_the_threads_of_a_dask_worker(tmp_path):
    def threads(runner):
        return run(runner, attrgetter("n_threads"))

    with distributed.Client(
        processes=False,
        protocol="tcp",
        n_workers=1,
        threads_per_worker=6,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as client:
        executor = client.get_executor()
        assert threads(Runner(1, None, executor)) == [6]
        assert threads(Runner(2, None, executor)) == [3, 3]
        assert threads(Runner(8, None, executor)) == [1] * 8
        assert threads(Runner(1, 2, executor)) == [2]
        assert client.submit(threads, Runner(1)).result() == [6]
        assert threads(Runner(1)) == [joblib.cpu_count()]


def test_progress(capsys):
    run(Runner(2, 1))
    assert capsys.readouterr().err == ""
    run(Runner(2, 1, progress=True))
    assert "10/10" in capsys.readouterr().err
