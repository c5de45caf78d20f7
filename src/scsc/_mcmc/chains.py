"""Run independent chains on threads or on the user's executor, with the same results."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")

_BLOCKS_PER_THREAD = 4
_WORK_PER_BLOCK = 5e6  # Keeps a block to tens of milliseconds, so that Ctrl-C answers.


class _StoppedError(Exception):
    """Another chain failed or the user interrupted."""


class _Stop(threading.Event):
    """Stops this process's chains when its block ends. Other processes get an unset copy."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Stop, ()

    def __enter__(self) -> threading.Event:
        return self

    def __exit__(self, *_: object) -> None:
        self.set()


@dataclass
class Chain:
    """What a running chain needs from the driver."""

    index: int
    rng: np.random.Generator
    n_threads: int = 1
    pool: Executor | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    on_sweep: Callable[[], object] = lambda: None

    def tick(self) -> None:
        """Count one sweep on the progress bar."""
        self._check()
        self.on_sweep()

    def for_blocks(self, task: Callable[[int, int], object], n: int, work: float = 0) -> None:
        """Call ``task(start, stop)`` on ranges that cover ``range(n)``, on the chain's threads.

        The ranges depend on the number of threads, so each item's result must not depend on its
        range: draw random numbers beforehand. ``work`` is the total count of elementary steps.
        """
        n_blocks = 1 if self.pool is None else _BLOCKS_PER_THREAD * self.n_threads
        n_blocks = min(max(n_blocks, int(work / _WORK_PER_BLOCK)), n)
        edges = [n * block // max(n_blocks, 1) for block in range(n_blocks + 1)]

        def run(block: tuple[int, int]) -> None:
            self._check()
            task(*block)

        list((map if self.pool is None else self.pool.map)(run, pairwise(edges)))

    def _check(self) -> None:
        if self.stop.is_set():
            raise _StoppedError


@dataclass(frozen=True)
class Runner:
    """Where and how many chains run."""

    n_chains: int
    n_jobs: int | None = None
    executor: Executor | None = None
    progress: bool = False

    def run(
        self, sample: Callable[[Chain], T], rng: np.random.Generator, n_sweeps: int, name: str
    ) -> list[T]:
        """Return ``sample(chain)`` for each chain; ``sample`` must be picklable."""
        seeds = rng.integers(2**63, size=self.n_chains)
        total = self.n_chains * n_sweeps
        # Library threads spin beside ours, and their sums depend on the thread count.
        with (
            threadpool_limits(1),
            _Stop() as stop,
            tqdm(total=total, desc=name, unit="sweep", disable=not self.progress) as bar,
        ):
            if self.executor is not None:
                futures = [
                    self.executor.submit(_run_alone, sample, index, seed, self.n_jobs, stop)
                    for index, seed in enumerate(seeds)
                ]
                for future in futures:
                    future.add_done_callback(lambda _: bar.update(n_sweeps))
                return _gather(futures)
            n_threads = self.n_jobs or cpu_count()
            with _threads(n_threads) as blocks, _threads(min(n_threads, self.n_chains)) as threads:
                # Sweeps are split into blocks only if whole chains do not keep the cores busy.
                pool = blocks if self.n_chains % n_threads else None
                chains = [
                    Chain(index, np.random.default_rng(seed), n_threads, pool, stop, bar.update)
                    for index, seed in enumerate(seeds)
                ]
                return _gather([threads.submit(sample, chain) for chain in chains])


@contextmanager
def _threads(n_threads: int) -> Iterator[Executor]:
    """A pool that Ctrl-C does not wait for: a thread that is compiling cannot be stopped."""
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield pool
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()


def _run_alone(
    sample: Callable[[Chain], T], index: int, seed: int, n_jobs: int | None, stop: threading.Event
) -> T:
    """One chain in a worker. It starts from its seed, so a retry gives the same draws."""
    n_threads = n_jobs or cpu_count()
    with threadpool_limits(1), _threads(n_threads) as blocks:
        pool = blocks if n_threads > 1 else None
        return sample(Chain(index, np.random.default_rng(seed), n_threads, pool, stop))


def _gather(futures: list[Future[T]]) -> list[T]:
    """Wait for all chains; on an error or Ctrl-C, cancel those that have not started."""
    try:
        pending = set(futures)
        while pending:
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
