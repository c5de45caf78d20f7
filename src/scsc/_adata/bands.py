"""Run a task on bands of whole cells, for a matrix in memory or in a backed file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar

from scipy import sparse
from tqdm import tqdm

from scsc._adata import blocks
from scsc._mcmc.threads import thread_pool

T = TypeVar("T")

Job = tuple[slice, tuple[Any, ...]]
"""A band, and what the task is given after the band's piece of the matrix."""

PARTS_PER_SUM = 8
ENTRIES_TO_TRANSPOSE = 2**27
"""Of a file that is stored by gene, this much at a time is turned into bands of cells."""

_LARGE_BAND_ENTRIES = 2**24
_JOBS_PER_THREAD = 16
_QUIET_SECONDS = 1.0


class Bands(Protocol):
    """A matrix, cut into bands that are worked on where they lie."""

    def spans(self, large: bool = False) -> list[slice]:
        """The bands, in order. ``large`` asks for few, as their results must be joined."""

    def run(
        self, task: Callable[..., T], jobs: Sequence[Job], name: str
    ) -> Iterator[tuple[int, T]]:
        """Each job's number and ``task(piece, *arguments)``, in any order, under a named bar."""

    def reduce(
        self, task: Callable[..., T], jobs: Sequence[Job], add: Callable[[list[T]], T], name: str
    ) -> T:
        """``add`` of all the results in their order, a few at a time."""


def progress_bar(name: str, n_blocks: int, shown: bool) -> tqdm:
    """Appears only if the pass takes a while."""
    return tqdm(total=n_blocks, desc=name, unit="block", disable=not shown, delay=_QUIET_SECONDS)


class ThreadBands:
    """``Bands`` on a pool of threads."""

    def __init__(self, matrix: Any, n_threads: int, progress: bool) -> None:
        self._n_entries = blocks.n_stored(matrix)
        self._by_gene = getattr(matrix, "format", None) == "csc"
        if sparse.issparse(matrix):
            matrix, self._by_gene = matrix.tocsr(), False
        elif self._by_gene and self._n_entries <= ENTRIES_TO_TRANSPOSE:
            matrix, self._by_gene = matrix.to_memory().tocsr(), False
        self._matrix, self._progress = matrix, progress
        self._n_threads = 1 if self._by_gene else n_threads  # One such band fills the memory.

    def spans(self, large: bool = False) -> list[slice]:
        entries = blocks.BLOCK_ENTRIES
        if self._by_gene:
            entries = ENTRIES_TO_TRANSPOSE
        elif large:
            entries = min(max(self._n_entries // self._n_threads + 1, entries), _LARGE_BAND_ENTRIES)
        return blocks.spans(self._matrix.shape[0], self._n_entries, entries)

    def run(
        self, task: Callable[..., T], jobs: Sequence[Job], name: str
    ) -> Iterator[tuple[int, T]]:
        return enumerate(chain.from_iterable(self._batches(task, jobs, _JOBS_PER_THREAD, name)))

    def reduce(
        self, task: Callable[..., T], jobs: Sequence[Job], add: Callable[[list[T]], T], name: str
    ) -> T:
        total: list[T] = []
        for batch in self._batches(task, jobs, 2, name):
            total = [add(total + batch)]
        return total[0]

    def _batches(
        self, task: Callable[..., T], jobs: Sequence[Job], per_thread: int, name: str
    ) -> Iterator[list[T]]:
        size = per_thread * self._n_threads
        with (
            progress_bar(name, len(jobs), self._progress) as bar,
            thread_pool(self._n_threads) as pool,
        ):
            for start in range(0, len(jobs), size):
                batch = []
                for result in pool.map(partial(self._do, task), jobs[start : start + size]):
                    batch.append(result)
                    bar.update()
                yield batch

    def _do(self, task: Callable[..., T], job: Job) -> T:
        cells, arguments = job
        if not self._by_gene:
            return task(blocks.rows_of(self._matrix, cells), *arguments)
        strips = blocks.spans(self._matrix.shape[1], self._n_entries, _LARGE_BAND_ENTRIES)
        pieces = [self._matrix[:, genes][cells].tocsr() for genes in strips]
        return task(blocks.side_by_side(pieces), *arguments)
