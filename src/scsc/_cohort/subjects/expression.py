"""The subjects' expression: a feature is a gene in one cell type, or over all types."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._cohort.subjects.deviations import Deviations, fit_blocks, fit_shapes, shrink
from scsc._cohort.subjects.result import ALL_TYPES, Features
from scsc._sums import Sums

_N_FEATURES = 3000
_MIN_MEAN_COUNT = 0.5  # Per subject, over all types.
_MIN_MEAN_COUNT_IN_TYPE = 2.0  # Sparser sums still count, through the sum over types.
_MAX_VARIANCE = 15.0  # Of a feature, relative to that of a typical gene as well measured.
_N_ANCHORS = 1000  # The best-expressed genes measure the depth.
_DAMPING_COUNT = 10.0  # Those with more counts than this have one vote each.
_MIN_RECURRENCE = 0.01  # As a share of their variance; less is no difference worth the name.


class _Part(NamedTuple):
    """Counts and their predictions, subjects x genes, in one cell type or over all."""

    cell_type: int
    subjects: NDArray
    genes: NDArray
    observed: NDArray
    expected: NDArray

    def only(self, kept: NDArray) -> "_Part":
        observed, expected = self.observed.take(kept, axis=1), self.expected.take(kept, axis=1)
        return _Part(self.cell_type, self.subjects, self.genes[kept], observed, expected)


def describe_expression(sums: Sums, blocks: list[NDArray]) -> tuple[Deviations, Features]:
    """Choose among all genes the features that vary most between subjects, and measure them."""
    n, means = sums.n_subjects, _dense_sums(sums.label, sums.counts, sums.n_labels)
    means /= n
    parts, columns = [], [np.zeros((6, 0))]
    for part in _parts(sums, n, means, np.ones(means.shape[1], bool)):
        own_blocks = [codes[part.subjects] for codes in blocks]
        before = part.expected.sum(axis=0) + 1e-9
        n_fitted = fit_blocks(part.observed, part.expected, own_blocks)
        if n_fitted < len(part.subjects):
            shape, scale, variance = _weigh(part, n_fitted, n)
            best, cell_type = _largest(variance, _N_FEATURES), np.full(len(shape), part.cell_type)
            parts.append(part.only(best))
            level = part.expected.sum(axis=0) / before
            columns.append(
                np.array([part.genes, cell_type, level, shape, scale, variance])[:, best]
            )
    table = np.hstack(columns)
    gene, cell_type, level, shape, scale = table[:-1, _largest(table[-1], _N_FEATURES)]
    features = Features(
        columns=np.arange(means.shape[1]),
        means=means,
        gene=gene.astype(int),
        cell_type=cell_type.astype(int),
        level=level.astype(np.float32),
        shape=shape.astype(np.float32),
        scale=scale.astype(np.float32),
    )
    needed = np.union1d(features.gene, _anchors(means))
    trimmed = {"columns": needed, "means": means[:, needed], "gene": needed.searchsorted(gene)}
    return _measure(parts, features, np.ones_like(features.level), n), replace(features, **trimmed)


def measure_expression(sums: Sums, n_subjects: int, features: Features) -> Deviations:
    """New subjects' deviations from a reference. ``features.columns`` are those of ``sums``."""
    needed = replace(sums, counts=sums.counts[:, np.maximum(features.columns, 0)])
    parts = _parts(needed, n_subjects, features.means, features.columns >= 0)
    return _measure(list(parts), features, features.level, n_subjects)


def subjects_differ(sums: Sums, features: Features) -> bool:
    """Whether a subject's residuals recur in its other cell types, as those of chance do not."""
    anchors, n = _anchors(features.means), sums.n_subjects
    best = replace(sums, counts=sums.counts[:, features.columns[anchors]])
    totals, squares = np.zeros((n, len(anchors))), np.zeros(n)
    for part in _parts(best, n, features.means[:, anchors], np.ones(len(anchors), bool)):
        if part.cell_type != ALL_TYPES:
            errors = (part.observed - part.expected) / np.sqrt(part.expected + 1)
            totals[np.ix_(part.subjects, part.genes)] += errors
            squares[part.subjects] += np.vecdot(errors, errors)
    recurring = np.vecdot(totals, totals) - squares
    error = np.linalg.norm(recurring - recurring.mean())
    return bool(recurring.sum() >= 2 * error + _MIN_RECURRENCE * squares.sum())


def _largest(values: NDArray, count: int) -> NDArray:
    """The places of the largest values, in order of place."""
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _anchors(means: NDArray) -> NDArray:
    return _largest(means.sum(axis=0), _N_ANCHORS)


def _parts(sums: Sums, n_subjects: int, means: NDArray, measured: NDArray) -> Iterator[_Part]:
    """The counts in each type and then over all types, with what ``means`` predicts."""
    votes = np.zeros_like(means)
    anchors = _anchors(means)
    votes[:, anchors] = measured[anchors] / (means[:, anchors] + _DAMPING_COUNT)
    depths = np.zeros((n_subjects, len(means)), np.float32)
    for cell_type in np.unique(sums.label):
        rows, mean = np.flatnonzero(sums.label == cell_type), means[cell_type]
        counts, subjects = sums.counts[rows], sums.subject[rows]
        depths[subjects, cell_type] = counts @ votes[cell_type] / (mean @ votes[cell_type] + 1e-9)
        genes = np.flatnonzero(measured & (mean >= _MIN_MEAN_COUNT_IN_TYPE))
        if len(genes) and len(means) > 1:
            observed = counts.toarray().take(genes, axis=1).astype(np.float32, copy=False)
            expected = np.outer(depths[subjects, cell_type], mean[genes])
            _discount(observed, expected, sums.n_cells[rows])
            yield _Part(int(cell_type), subjects, genes, observed, expected)
    genes = np.flatnonzero(measured & (means.sum(axis=0) >= _MIN_MEAN_COUNT))
    if len(genes):
        observed = _dense_sums(sums.subject, sums.counts, n_subjects).take(genes, axis=1)
        expected = depths @ means[:, genes]
        _discount(observed, expected, np.bincount(sums.subject, sums.n_cells, n_subjects))
        yield _Part(ALL_TYPES, np.arange(n_subjects), genes, observed, expected)


def _dense_sums(codes: NDArray, counts: sparse.csr_array, n_codes: int) -> NDArray:
    """``sum_by`` without a sparse product: densifying adds up repeated entries."""
    if (np.diff(codes) < 0).any():
        counts = counts[np.argsort(codes, kind="stable")]
    starts = counts.indptr[np.r_[0, np.cumsum(np.bincount(codes, minlength=n_codes))]]
    joined = sparse.csr_array((counts.data, counts.indices, starts), (n_codes, counts.shape[1]))
    return joined.toarray().astype(np.float32, copy=False)


def _discount(observed: NDArray, expected: NDArray, n_cells: NDArray) -> None:
    """Scale both in place, so that no number of reads is worth more counts than there are cells.

    A gene varies between cells by about its mean.
    """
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
    variance = mean / (mean + shape) / shape * len(part.subjects) / n_subjects
    weight = np.minimum(1 / (1 / mean + usual), _MAX_VARIANCE / variance)
    return shape, np.sqrt(weight), weight * variance


def _measure(parts: list[_Part], features: Features, level: NDArray, n_subjects: int) -> Deviations:
    values, gain = np.zeros((2, n_subjects, len(features.gene)), np.float32)
    counting = np.zeros(len(features.gene), np.float32)
    for part in parts:
        own = np.flatnonzero(features.cell_type == part.cell_type)
        _, kept, wanted = np.intersect1d(part.genes, features.gene[own], return_indices=True)
        chosen, own = part.only(kept), own[wanted]
        found = shrink(chosen.observed, chosen.expected * level[own], features.shape[own])
        entries = np.ix_(part.subjects, own)
        values[entries], gain[entries] = found.values, found.gain
        counting[own] = found.counting * len(part.subjects) / n_subjects
    return Deviations(values * features.scale, gain, counting * features.scale**2)
