"""Run a task on bands of whole cells of a Dask array, on whichever scheduler is in use."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any, TypeVar

import dask
import dask.array as da
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed
from scipy import sparse
from tqdm import tqdm

from scsc._adata import bands, blocks
from scsc._adata.bands import Job

T = TypeVar("T")

# All count zeros too, as the number of stored entries is unknown until a chunk has been read.
_BAND_SIZE = 2**27
_WAVE_SIZE = 2**30
_READ_SIZE = 2**25
_FEWEST_READS = 16


class DaskBands:
    """``Bands`` as Dask tasks.

    A band is a row of chunks. If that is too large for one task, as when chunks hold whole genes,
    its chunks are cut up and regrouped. This is done in waves, each of which reads them again, so
    that the matrix is never in memory all at once.
    """

    def __init__(self, matrix: Any, n_threads: int, progress: bool) -> None:
        matrix = _in_larger_reads(matrix)
        self._matrix, self._n_threads, self._progress = matrix, n_threads, progress
        self._chunks = matrix.to_delayed()
        self._tops = list(accumulate(matrix.chunks[0], initial=0))

    def spans(self, large: bool = False) -> list[slice]:
        n_genes, whole_cells = self._matrix.shape[1], self._matrix.numblocks[1] == 1
        return [
            slice(top + span.start, top + span.stop)
            for top, bottom in pairwise(self._tops)
            for span in blocks.spans(
                bottom - top, 0 if whole_cells else (bottom - top) * n_genes, _BAND_SIZE
            )
        ]

    def run(self, task: Callable[..., T], jobs: Sequence[Job], name: str) -> list[T]:
        with bands.progress_bar(name, len(jobs), self._progress) as bar:
            waves = self._waves(task, jobs)
            return [result for parts in waves for result in self._compute(parts, parts, bar)]

    def reduce(
        self, task: Callable[..., T], jobs: Sequence[Job], add: Callable[[list[T]], T], name: str
    ) -> T:
        total: list[T] = []
        with bands.progress_bar(name, len(jobs), self._progress) as bar:
            for parts in self._waves(task, jobs):
                total = [add(total + self._compute([_tree(add, parts)], parts, bar))]
        return total[0]

    def _waves(self, task: Callable[..., T], jobs: Sequence[Job]) -> Iterator[list[Delayed]]:
        shared = dask.delayed(_Opaque(task), traverse=False)  # Sent once, as it may hold a model.
        wave: list[Delayed] = []
        size = 0
        for row, of_row in groupby(jobs, lambda job: bisect_right(self._tops, job[0].start) - 1):
            top, bottom = self._tops[row : row + 2]
            for cells, arguments in of_row:
                pieces = list(self._chunks[row])
                if len(pieces) > 1:
                    inside = slice(cells.start - top, cells.stop - top)
                    pieces = [dask.delayed(_cut)(chunk, inside) for chunk in pieces]
                if cells != slice(top, bottom):
                    size += (cells.stop - cells.start) * self._matrix.shape[1]
                wave.append(dask.delayed(_do)(shared, pieces, _Opaque(arguments)))
                if size >= _WAVE_SIZE:
                    yield wave
                    wave, size = [], 0
        if wave:
            yield wave

    def _compute(self, wanted: list[Delayed], parts: list[Delayed], bar: tqdm) -> list[Any]:
        """The values of ``wanted``. The bar moves whenever one of ``parts`` is done."""
        client = getattr(get_scheduler(collections=[self._matrix]), "__self__", None)
        if hasattr(client, "gather"):
            return _on_cluster(client, wanted, parts, bar)
        keys = {part.key for part in parts}
        with Callback(posttask=lambda key, *_: bar.update(key in keys)):
            return list(dask.compute(*wanted, num_workers=self._n_threads, optimize_graph=False))


def _in_larger_reads(matrix: Any) -> Any:
    """The same array, in larger chunks if it is CSR that comes straight from ``read_lazy``.

    anndata reads 1,000 cells at a time, and so unpacks each of the file's chunks many times over.
    ``rechunk`` would join those reads only after they were made.
    """
    inputs = getattr(matrix.dask.layers.get(matrix.name), "indices", ())
    readers = [value for value, _ in inputs if isinstance(value, partial)]
    if [getattr(reader.func, "__name__", "") for reader in readers] != ["make_dask_chunk"]:
        return matrix
    n_cells, n_genes = matrix.shape
    height = min(_READ_SIZE // n_genes, n_cells // _FEWEST_READS)
    if matrix.numblocks[1] > 1 or height <= matrix.chunksize[0]:
        return matrix
    chunks = da.core.normalize_chunks((height, -1), matrix.shape)
    return da.map_blocks(readers[0], chunks=chunks, dtype=matrix.dtype, meta=matrix._meta)


class _Opaque:
    """Keeps Dask from searching a value for tasks and keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _do(task: _Opaque, pieces: list[Any], arguments: _Opaque) -> Any:
    return task.value(blocks.side_by_side(pieces), *arguments.value)


def _cut(chunk: Any, cells: slice) -> sparse.csr_array:
    return blocks.canonical(chunk[cells])


def _done(part: object) -> None:
    """Stands for a part on the progress bar: a future of the part would keep it in memory."""


def _tree(add: Callable[[list[T]], T], parts: list[Delayed]) -> Delayed:
    while len(parts) > 1:
        starts = range(0, len(parts), bands.PARTS_PER_SUM)
        parts = [dask.delayed(add)(parts[start : start + bands.PARTS_PER_SUM]) for start in starts]
    return parts[0]


def _on_cluster(client: Any, wanted: list[Delayed], parts: list[Delayed], bar: tqdm) -> list[Any]:
    from distributed import as_completed

    # A few bytes per cell travel in the graph. Scattered instead, they would die with a worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        futures = client.compute([*wanted, *map(dask.delayed(_done), parts)], optimize_graph=False)
    try:
        for done in as_completed(futures[len(wanted) :], loop=client.loop):
            if done.status == "error":
                done.result()
            done.release()  # Or it would be computed again if its worker died.
            bar.update()
        return client.gather(futures[: len(wanted)])
    finally:
        client.cancel(futures)
