"""The subjects' counts, beside what the cohort's means predict at their depths."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._cohort.subjects.result import ALL_TYPES
from scsc._sums import Sums

FULL_COUNT = 10.0  # Genes with more counts than this have about one vote each.
_N_ANCHORS = 1000
_MIN_MEAN_COUNT = 0.5  # Per subject, over all types.
_MIN_MEAN_COUNT_IN_TYPE = 2.0  # Sparser sums still count, through the sum over types.


class Part(NamedTuple):
    """Counts and their predictions, subjects x genes, in one cell type or over all."""

    cell_type: int
    subjects: NDArray
    genes: NDArray
    observed: NDArray
    expected: NDArray

    def only(self, kept: NDArray) -> "Part":
        observed, expected = self.observed.take(kept, axis=1), self.expected.take(kept, axis=1)
        return Part(self.cell_type, self.subjects, self.genes[kept], observed, expected)


def mean_counts(sums: Sums) -> NDArray:
    """Types x genes, of an average subject."""
    return _dense_sums(sums.label, sums.counts, sums.n_labels) / np.float32(sums.n_subjects)


def anchors(means: NDArray) -> NDArray:
    """The best-expressed genes, which measure the depth."""
    return np.argsort(-means.sum(axis=0), kind="stable")[:_N_ANCHORS]


class Prediction:
    """From float32 ``sums`` with one row per subject and type, for the ``measured`` genes."""

    def __init__(self, sums: Sums, n_subjects: int, means: NDArray, measured: NDArray) -> None:
        self.sums, self.means, self.measured = sums, means, measured
        best = anchors(means)
        votes = measured[best] / (means[:, best] + np.float32(FULL_COUNT))
        votes /= np.vecdot(votes, means[:, best])[:, None] + 1e-9
        counts = sums.counts[:, best]
        terms = counts.data * votes[np.repeat(sums.label, np.diff(counts.indptr)), counts.indices]
        depth = sparse.csr_array((terms, counts.indices, counts.indptr), counts.shape).sum(axis=1)
        self.depths = np.zeros((n_subjects, len(means)), np.float32)
        self.depths[sums.subject, sums.label] = depth

    def in_types(self) -> Iterator[Part]:
        """None if there is one type only, as ``over_types`` would repeat it."""
        sums = self.sums
        for cell_type in np.unique(sums.label) if len(self.means) > 1 else ():
            rows, mean = np.flatnonzero(sums.label == cell_type), self.means[cell_type]
            genes = np.flatnonzero(self.measured & (mean >= _MIN_MEAN_COUNT_IN_TYPE))
            if len(genes):
                observed = sums.counts[rows].toarray().take(genes, axis=1)
                expected = np.outer(self.depths[sums.subject[rows], cell_type], mean[genes])
                _discount(observed, expected, sums.n_cells[rows])
                yield Part(int(cell_type), sums.subject[rows], genes, observed, expected)

    def over_types(self) -> Part:
        sums, n_subjects = self.sums, len(self.depths)
        genes = np.flatnonzero(self.measured & (self.means.sum(axis=0) >= _MIN_MEAN_COUNT))
        observed = _dense_sums(sums.subject, sums.counts, n_subjects).take(genes, axis=1)
        expected = self.depths @ self.means[:, genes]
        _discount(observed, expected, np.bincount(sums.subject, sums.n_cells, n_subjects))
        return Part(ALL_TYPES, np.arange(n_subjects), genes, observed, expected)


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
