"""How many threads we may use, and keeping BLAS and OpenMP from adding their own."""

import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def available_threads() -> int:
    """In a task on a Dask worker, the worker's threads; else the cores that the process may use."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # Not on a worker.
            return distributed.get_worker().state.nthreads
    from joblib import cpu_count

    return cpu_count()


@contextmanager
def thread_pool(n_threads: int) -> Iterator[Executor]:
    """A pool that Ctrl-C does not wait for: a thread that is compiling cannot be stopped."""
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield pool
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()


def serial_libraries() -> AbstractContextManager:
    """A block in which libraries use one thread: theirs spin beside ours, and change rounding.

    Some keep their setting per thread, and others obey only the thread that asked first. So enter
    the block in the calling thread, and again in each thread that it starts.
    """
    return _loaded_libraries(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _loaded_libraries(n_modules: int) -> ThreadpoolController:
    """The search is slow, and only an import can bring a new library."""
    # numba would load scipy's own BLAS with the first kernel, when the limit is already set.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()
