"""Counts summed by subject and cell type, and the comparisons made from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._differential.comparison import Comparison, compare, untested
from scsc._differential.design import Covariate

_MAX_PAIRS = 50
"""Types differ so much more than subjects do that further subjects would add only time."""


class Pseudobulk:
    """Sparse sums, of which several rows may share a subject and a type."""

    def __init__(
        self, counts: sparse.csr_array, subject: NDArray, cell_type: NDArray, shape: tuple[int, int]
    ) -> None:
        self.n_subjects, self.n_types = shape
        self.n_genes = counts.shape[1]
        self._counts, self._subject, self._cell_type = counts, subject, cell_type

    def dense(self, cell_type: int, subjects: NDArray) -> NDArray:
        """Subjects x genes, for subjects given in rising order."""
        rows = np.flatnonzero((self._cell_type == cell_type) & np.isin(self._subject, subjects))
        rows = rows[np.argsort(self._subject[rows], kind="stable")]
        picked = self._counts[rows]
        # Joining a subject's rows leaves duplicate entries, which toarray sums.
        starts = picked.indptr[np.searchsorted(self._subject[rows], [*subjects, self.n_subjects])]
        joined = (picked.data.astype(np.float32), picked.indices, starts)
        return sparse.csr_array(joined, shape=(len(subjects), self.n_genes)).toarray()


def compare_subjects(
    bulk: Pseudobulk,
    group: NDArray,
    reference: NDArray,
    covariates: Sequence[Covariate],
    level: float,
) -> list[Comparison]:
    """Compare two masks of subjects: over all types, and then within each type."""
    subjects = np.flatnonzero(group | reference)
    in_group, covariates = group[subjects], [c.take(subjects) for c in covariates]
    pool = _Pool(in_group, bulk.n_genes)
    by_type = []
    for cell_type in range(bulk.n_types):
        counts = bulk.dense(cell_type, subjects)
        by_type.append(compare(counts, in_group, covariates, level))
        pool.add(counts, by_type[-1].sizes)
    return [pool.compare(covariates, level), *by_type]


def compare_types(
    bulk: Pseudobulk,
    subjects: NDArray,
    reference: int | None,
    covariates: Sequence[Covariate],
    level: float,
) -> Iterator[Comparison]:
    """Compare each other type with the reference, or each type with the rest, within subjects."""
    # In float64, since taking a type from the total must be exact.
    baseline = np.zeros((len(subjects), bulk.n_genes))
    for cell_type in range(bulk.n_types) if reference is None else [reference]:
        baseline += bulk.dense(cell_type, subjects)
    baseline_sizes = baseline.sum(axis=1)
    for cell_type in range(bulk.n_types):
        if cell_type == reference:
            continue
        counts = bulk.dense(cell_type, subjects)
        sizes = counts.sum(axis=1, dtype=np.float64)
        rows = _richest(sizes, baseline_sizes - sizes if reference is None else baseline_sizes)
        others = baseline[rows] - counts[rows] if reference is None else baseline[rows]
        pairs = np.tile(subjects[rows], 2)
        yield compare(
            np.vstack([counts[rows], others], dtype=np.float32),
            np.arange(len(pairs)) < len(rows),
            [Covariate("subject", pairs, False), *(c.take(pairs) for c in covariates)],
            level,
        )


def _richest(sizes: NDArray, other_sizes: NDArray) -> NDArray:
    """The subjects that say most about a pair of types; all, if under two hold both."""
    smaller = np.minimum(sizes, other_sizes)
    rows = np.argsort(-smaller, kind="stable")
    if np.count_nonzero(smaller) < 2:
        return rows
    return rows[: min(np.count_nonzero(smaller), _MAX_PAIRS)]


class _Pool:
    """One row per subject over all types, free of differences in composition.

    As in the Mantel-Haenszel estimator, each type is weighted down on the side where it is more
    abundant, so that both sides hold the same mix; a type that one side lacks drops out. What is
    left of a subject's own mix goes into its expected counts.
    """

    def __init__(self, in_group: NDArray, n_genes: int) -> None:
        self.in_group = in_group
        self.counts = np.zeros((len(in_group), n_genes), dtype=np.float32)
        self.weights: list[NDArray] = []
        self.sizes: list[NDArray] = []
        self.rates: list[NDArray] = []

    def add(self, counts: NDArray, sizes: NDArray) -> None:
        side_totals = np.bincount(self.in_group, weights=sizes)
        if side_totals.min() > 0:
            weights = (side_totals.min() / side_totals[self.in_group.astype(int)]).astype(
                np.float32
            )
            self.counts += weights[:, None] * counts
            self.weights.append(weights)
            self.sizes.append(sizes)
            self.rates.append((counts.sum(axis=0) + 0.01) / sizes.sum())

    def compare(self, covariates: Sequence[Covariate], level: float) -> Comparison:
        if not self.rates:
            note = "not tested: no cell type occurs on both sides"
            return untested(self.counts.shape[1], note, self.counts.sum(axis=1))
        weights, sizes, rates = np.array(self.weights), np.array(self.sizes), np.array(self.rates)
        expected = (weights * sizes).T @ rates
        # Weighted counts vary less than Poisson counts of that size; rescale until they do not.
        scale = expected / np.maximum((weights**2 * sizes).T @ rates, np.finfo(np.float32).tiny)
        return compare(self.counts * scale, self.in_group, covariates, level, expected * scale)
