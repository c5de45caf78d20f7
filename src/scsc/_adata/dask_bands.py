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

    def run(
        self, task: Callable[..., T], jobs: Sequence[Job], name: str
    ) -> Iterator[tuple[int, T]]:
        first = 0
        with bands.progress_bar(name, len(jobs), self._progress) as bar:
            for parts in self._waves(task, jobs):
                yield from (
                    (first + number, part) for number, part in self._compute(parts, [], bar)
                )
                first += len(parts)

    def reduce(
        self, task: Callable[..., T], jobs: Sequence[Job], add: Callable[[list[T]], T], name: str
    ) -> T:
        total: list[T] = []
        with bands.progress_bar(name, len(jobs), self._progress) as bar:
            for parts in self._waves(task, jobs):
                marks = list(map(dask.delayed(_done), parts))
                found = dict(self._compute(marks, [_tree(add, parts)], bar))
                total = [add([*total, found[len(marks)]])]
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

    def _compute(
        self, counted: list[Delayed], others: list[Delayed], bar: tqdm
    ) -> Iterator[tuple[int, Any]]:
        """The numbered values of both lists. Those of the first move the bar."""
        client = getattr(get_scheduler(collections=[self._matrix]), "__self__", None)
        if hasattr(client, "gather"):
            for number, value in _on_cluster(client, counted + others):
                bar.update(number < len(counted))
                yield number, value
            return
        keys, options = {part.key for part in counted}, {"num_workers": self._n_threads}
        with Callback(posttask=lambda key, *_: bar.update(key in keys)):
            values = list(dask.compute(*counted, *others, optimize_graph=False, **options))
        while values:
            yield len(values) - 1, values.pop()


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
    """Stands for a part on the progress bar: the part itself need not come to the driver."""


def _tree(add: Callable[[list[T]], T], parts: list[Delayed]) -> Delayed:
    while len(parts) > 1:
        starts = range(0, len(parts), bands.PARTS_PER_SUM)
        parts = [dask.delayed(add)(parts[start : start + bands.PARTS_PER_SUM]) for start in starts]
    return parts[0]


def _on_cluster(client: Any, wanted: list[Delayed]) -> Iterator[tuple[int, Any]]:
    """Numbered values as they come, so that the workers need not keep them."""
    from distributed import as_completed

    # A few bytes per cell travel in the graph. Scattered instead, they would die with a worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        pending = {f: n for n, f in enumerate(client.compute(wanted, optimize_graph=False))}
    try:
        for batch in as_completed(list(pending), loop=client.loop).batches():
            for future, value in zip(batch, client.gather(batch), strict=True):
                yield pending.pop(future), value
                future.release()
    finally:
        client.cancel(list(pending))
