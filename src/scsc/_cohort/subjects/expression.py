"""The subjects' expression: a feature is a gene in one cell type, or over all types."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._cohort.subjects.deviations import Deviations, fit_blocks, fit_shapes, shrink
from scsc._cohort.subjects.result import ALL_TYPES, Features
from scsc._sums import Sums, sum_by

_N_FEATURES = 3000
_MIN_MEAN_COUNT = 0.5  # Per subject, over all types.
_MIN_MEAN_COUNT_IN_TYPE = 2.0  # Sparser sums still count, through the sum over types.
_MAX_VARIANCE = 15.0  # Of a feature, relative to that of a typical gene as well measured.
_MIN_RECURRENCE = 0.02
_DAMPING_COUNT = 10.0  # Genes with more counts than this have one vote each on a subject's depth.


class _Part(NamedTuple):
    """Counts and their predictions, subjects x genes, in one cell type or over all."""

    cell_type: int
    subjects: NDArray
    genes: NDArray
    observed: NDArray
    expected: NDArray

    def only(self, columns: NDArray) -> "_Part":
        genes, observed, expected = (array[..., columns] for array in self[2:])
        return _Part(self.cell_type, self.subjects, genes, observed, expected)


def describe_expression(sums: Sums, blocks: list[NDArray]) -> tuple[Deviations, Features]:
    """Choose among all genes the features that vary most between subjects, and measure them."""
    candidates = []
    for part in _parts(sums, sums, sums.n_subjects, np.ones(sums.counts.shape[1], bool)):
        own_blocks = [codes[part.subjects] for codes in blocks]
        n_fitted = fit_blocks(part.observed, part.expected, own_blocks)
        if n_fitted < len(part.subjects):
            shape, scale, variance = _weigh(part, n_fitted, sums.n_subjects)
            best = np.sort(np.argsort(-variance, kind="stable")[:_N_FEATURES])
            candidates.append((part.only(best), shape[best], scale[best], variance[best]))
    empty = [np.zeros(0, np.float32)]
    shape, scale, variance = (
        np.concatenate([*empty, *(found[field] for found in candidates)]) for field in (1, 2, 3)
    )
    parts = [found[0] for found in candidates]
    gene = np.concatenate([np.zeros(0, int), *(part.genes for part in parts)])
    cell_type = np.repeat([part.cell_type for part in parts], [len(p.genes) for p in parts])
    chosen = np.sort(np.argsort(-variance, kind="stable")[:_N_FEATURES])
    features = Features(
        gene=gene[chosen],
        cell_type=cell_type[chosen].astype(int),
        shape=shape[chosen],
        scale=scale[chosen],
    )
    return _measure(parts, features, sums.n_subjects), features


def measure_expression(
    sums: Sums, n_subjects: int, reference: Sums, features: Features, measured: NDArray
) -> Deviations:
    """The deviations of new subjects from a reference, in the genes that are ``measured``."""
    return _measure(list(_parts(sums, reference, n_subjects, measured)), features, n_subjects)


def subjects_differ(found: Deviations, features: Features) -> bool:
    """Whether a subject's deviations recur in its other cell types, as those of chance do not."""
    typed = features.cell_type != ALL_TYPES
    if not typed.any():
        return len(typed) > 0
    values, gene = found.values[:, typed].T, features.gene[typed]
    squares = np.square(values).sum(axis=0)
    recurring = np.square(sum_by(gene, values)).sum(axis=0) - squares
    chance = 3 * np.sqrt(np.square(recurring - recurring.mean()).sum())
    return bool(recurring.sum() > chance + _MIN_RECURRENCE * squares.sum())


def _parts(sums: Sums, reference: Sums, n_subjects: int, measured: NDArray) -> Iterator[_Part]:
    """The counts over all types, then those in each type, with the reference's predictions."""
    totals = _dense_sums(reference.label, reference.counts, reference.n_labels) * measured
    shares = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)
    means = totals / reference.n_subjects
    depth = (sums.counts @ measured.astype(np.float32)).astype(np.float32)
    depths = sparse.coo_array((depth, (sums.subject, sums.label)), (n_subjects, len(totals)))

    genes = np.flatnonzero(means.sum(axis=0) >= _MIN_MEAN_COUNT)
    observed = _dense_sums(sums.subject, sums.counts, n_subjects).take(genes, axis=1)
    expected = depths.toarray() @ shares[:, genes]
    if len(genes):
        _calibrate(observed, expected, np.bincount(sums.subject, sums.n_cells, n_subjects))
        yield _Part(ALL_TYPES, np.arange(n_subjects), genes, observed, expected)
    for cell_type in np.unique(sums.label) if len(totals) > 1 else ():
        genes = np.flatnonzero(means[cell_type] >= _MIN_MEAN_COUNT_IN_TYPE)
        if len(genes):
            rows = np.flatnonzero(sums.label == cell_type)
            observed = (
                sums.counts[rows].toarray().take(genes, axis=1).astype(np.float32, copy=False)
            )
            expected = np.outer(depth[rows], shares[cell_type, genes])
            _calibrate(observed, expected, sums.n_cells[rows])
            yield _Part(int(cell_type), sums.subject[rows], genes, observed, expected)


def _dense_sums(codes: NDArray, counts: sparse.csr_array, n_codes: int) -> NDArray:
    """``sum_by`` without a sparse product: densifying adds up repeated entries."""
    if (np.diff(codes) < 0).any():
        counts = counts[np.argsort(codes, kind="stable")]
    starts = counts.indptr[np.r_[0, np.cumsum(np.bincount(codes, minlength=n_codes))]]
    joined = sparse.csr_array((counts.data, counts.indices, starts), (n_codes, counts.shape[1]))
    return joined.toarray().astype(np.float32, copy=False)


def _calibrate(observed: NDArray, expected: NDArray, n_cells: NDArray) -> None:
    """In place, free the depth of the few largest genes, and discount counts from few cells.

    A gene varies between cells by about its mean, so no number of reads is worth more counts than
    there are cells.
    """
    votes = 1 / (expected.mean(axis=0) + np.float32(_DAMPING_COUNT))
    expected *= ((observed @ votes + 0.1) / (expected @ votes + 0.1))[:, None]
    discount = 1 / (1 + expected / np.maximum(n_cells, 1).astype(np.float32)[:, None])
    observed *= discount
    expected *= discount


def _weigh(part: _Part, n_fitted: int, n_subjects: int) -> tuple[NDArray, NDArray, NDArray]:
    """Each feature's shape, its scale, and its variance once scaled.

    The unit is the noise of a typical gene with as many counts. Subgroups change few genes, which
    would drown if all genes had the same variance.
    """
    shape = fit_shapes(part.observed, part.expected, n_fitted)
    mean = part.expected.mean(axis=0) + 1e-6
    usual = np.median(1 / shape[mean >= np.median(mean)])
    weight = 1 / (1 / mean + usual)
    variance = mean / (mean + shape) / shape * len(part.subjects) / n_subjects
    weight = np.minimum(weight, _MAX_VARIANCE / variance)
    return shape, np.sqrt(weight), weight * variance


def _measure(parts: list[_Part], features: Features, n_subjects: int) -> Deviations:
    values, gain = np.zeros((2, n_subjects, len(features.gene)), np.float32)
    counting = np.zeros(len(features.gene), np.float32)
    for part in parts:
        mine = np.flatnonzero(features.cell_type == part.cell_type)
        _, columns, wanted = np.intersect1d(part.genes, features.gene[mine], True, True)
        part, mine = part.only(columns), mine[wanted]
        found = shrink(part.observed, part.expected, features.shape[mine])
        cells = np.ix_(part.subjects, mine)
        values[cells], gain[cells] = found.values, found.gain
        counting[mine] = found.counting * len(part.subjects) / n_subjects
    return Deviations(values * features.scale, gain, counting * features.scale**2)
