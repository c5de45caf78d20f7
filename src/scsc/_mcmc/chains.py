"""Run independent chains on threads or on the user's executor, with the same results."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from scsc._mcmc.threads import available_threads, serial_libraries, thread_pool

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

    @property
    def n_threads(self) -> int:
        """Threads for the work that is done in this process."""
        return self.n_jobs or available_threads()

    def run(
        self, sample: Callable[[Chain], T], rng: np.random.Generator, n_sweeps: int, name: str
    ) -> list[T]:
        """Return ``sample(chain)`` for each chain; ``sample`` must be picklable."""
        seeds = rng.integers(2**63, size=self.n_chains)
        total = self.n_chains * n_sweeps
        with (
            serial_libraries(),
            _Stop() as stop,
            tqdm(total=total, desc=name, unit="sweep", disable=not self.progress) as bar,
        ):
            if self.executor is not None:
                task = partial(_run_alone, sample, self.n_jobs, self.n_chains, stop)
                futures = [
                    self.executor.submit(task, index, int(seed)) for index, seed in enumerate(seeds)
                ]
                for future in futures:
                    future.add_done_callback(lambda _: bar.update(n_sweeps))
                return _gather(futures)
            n_threads = self.n_threads
            with thread_pool(n_threads) as blocks, thread_pool(n_threads) as threads:
                # Sweeps are split into blocks only if whole chains do not keep the cores busy.
                pool = blocks if self.n_chains % n_threads else None
                chains = [
                    Chain(index, np.random.default_rng(seed), n_threads, pool, stop, bar.update)
                    for index, seed in enumerate(seeds)
                ]
                return _gather([threads.submit(_run, sample, chain) for chain in chains])


def _run(sample: Callable[[Chain], T], chain: Chain) -> T:
    with serial_libraries():
        return sample(chain)


def _run_alone(
    sample: Callable[[Chain], T],
    n_jobs: int | None,
    n_chains: int,
    stop: threading.Event,
    index: int,
    seed: int,
) -> T:
    """One chain in a worker. It starts from its seed, so a retry gives the same draws."""
    # All chains may land on this worker, so each takes only its share of the threads.
    n_threads = n_jobs or max(available_threads() // n_chains, 1)
    with thread_pool(n_threads) as blocks:
        pool = blocks if n_threads > 1 else None
        return _run(sample, Chain(index, np.random.default_rng(seed), n_threads, pool, stop))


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
