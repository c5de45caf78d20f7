"""Counts of subjects in cell types, and the comparisons of genes that are made from them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._differential.compare import Outcome, compare, untested
from scsc._differential.matrix import model_matrix
from scsc._differential.replicates import Contrast
from scsc._differential.result import REST
from scsc._mcmc.jit import lean_kernel
from scsc._sums import Sums

Mapper = Callable[[Callable[[int], Outcome], Iterable[int]], Iterable[Outcome]]
"""``map``, or a pool's."""

_MAX_PAIRS = 24
"""Types differ so much more than subjects do that further subjects would add only time."""


class DenseSums:
    """Rows of the sums as the dense float32 tables that a comparison takes."""

    def __init__(self, sums: Sums, n_types: int) -> None:
        counts = sums.counts
        self.n_types, self.n_genes = n_types, counts.shape[1]
        self._subject, self._type = sums.subject, sums.label
        self._csr = (
            counts.data.astype(np.float32),
            counts.indices.astype(np.uint32),
            counts.indptr.astype(np.uint64),
        )
        self.sizes = np.zeros((n_types, sums.n_subjects))
        """Total counts, types x subjects."""
        np.add.at(self.sizes, (sums.label, sums.subject), counts.sum(axis=1))

    def of(self, subjects: NDArray, weights: NDArray) -> NDArray:
        """Subjects x genes, summed over types with weights of shape types x (subjects or 1)."""
        row = np.full(self.sizes.shape[1], -1)
        row[subjects] = np.arange(len(subjects))
        by_subject = np.zeros(self.sizes.shape, np.float32)
        by_subject[:, subjects] = weights
        table = np.zeros((len(subjects), self.n_genes), np.float32)
        _add_rows(*self._csr, row[self._subject], by_subject[self._type, self._subject], table)
        return table

    def of_type(self, subjects: NDArray, cell_type: int) -> NDArray:
        return self.of(subjects, np.arange(self.n_types)[:, None] == cell_type)


@lean_kernel
def _add_rows(
    data: NDArray, genes: NDArray, starts: NDArray, rows: NDArray, weights: NDArray, table: NDArray
) -> None:
    for source, weight in enumerate(weights):
        if weight:
            row = table[rows[source]]
            for entry in range(starts[source], starts[source + 1]):
                row[genes[entry]] += weight * data[entry]


def compare_subjects(
    sums: DenseSums, contrast: Contrast, level: float, mapper: Mapper
) -> list[Outcome]:
    """Over all types, and then within each type."""
    rates = np.zeros((sums.n_types, sums.n_genes), np.float32)
    sizes = np.zeros((sums.n_types, len(contrast.members)), np.float32)

    def within(cell_type: int) -> Outcome:
        present = sums.sizes[cell_type, contrast.members] > 0
        counts = sums.of_type(contrast.members[present], cell_type)
        outcome = compare(counts, contrast.take(present), level)
        sizes[cell_type, present] = outcome.sizes
        rates[cell_type] = (counts.sum(axis=0) + 0.01) / max(outcome.sizes.sum(), 1)
        return outcome

    by_type = list(mapper(within, range(sums.n_types)))
    return [_shared(sums, contrast, level, sizes, rates), *by_type]


def _shared(
    sums: DenseSums, contrast: Contrast, level: float, sizes: NDArray, rates: NDArray
) -> Outcome:
    """The comparison of one row per subject over all types, free of differences in composition.

    As in the Mantel-Haenszel estimator, each type is weighted down on the side where it is more
    abundant, so that both sides hold the same mix; a type that one side lacks drops out. What is
    left of a subject's own mix goes into its expected counts.
    """
    weights = np.zeros_like(sizes)
    if len(contrast.tested):
        column = model_matrix(contrast.tested, [contrast.alongside]).free_part
        sides = sizes @ np.maximum(np.outer(column, [-1, 1]), 0)
        sides = sides.min(axis=1, keepdims=True) / np.maximum(sides, 1e-30)
        weights[:] = sides[:, (column > 0).astype(int)]
    if not weights.any():
        reason = "no cell type occurs on both sides"
        return untested(sums.n_genes, reason, contrast.members, sizes.sum(axis=0))
    expected = (weights * sizes).T @ rates
    # Weighted counts vary less than Poisson counts of that size; rescale until they do not.
    scale = expected / np.maximum((weights**2 * sizes).T @ rates, np.finfo(np.float32).tiny)
    return compare(sums.of(contrast.members, weights) * scale, contrast, level, expected * scale)


def compare_types(
    sums: DenseSums, cohort: Contrast, reference: int, level: float, mapper: Mapper
) -> list[Outcome]:
    """Each other type with the reference, or each type with the rest, within subjects."""
    is_baseline = (np.arange(sums.n_types) == reference) | (reference == REST)
    baseline = sums.of(cohort.members, is_baseline[:, None])
    sizes = sums.sizes[:, cohort.members]
    person = cohort.members if cohort.donor is None else cohort.donor

    def one(cell_type: int) -> Outcome:
        others = is_baseline & (np.arange(sums.n_types) != cell_type)
        rows, is_paired = _richest(sizes[cell_type], sizes[others].sum(axis=0), person)
        own = sums.of_type(cohort.members[rows], cell_type)
        counts = np.concatenate([own, baseline[rows]])
        if reference == REST:
            rest = counts[len(rows) :]
            np.maximum(np.subtract(rest, own, out=rest), 0, out=rest)
            rest[~sizes[others][:, rows].any(axis=0)] = 0  # Whatever rounding has left.
        contrast = cohort.take(np.tile(rows, 2))
        contrast = replace(contrast, tested=np.repeat([1.0, 0.0], len(rows)))
        if is_paired:
            # Pairs need no other adjustment.
            contrast = replace(contrast, covariates=[person[np.tile(rows, 2)]], optional={})
        return compare(counts, contrast, level)

    return list(mapper(one, [t for t in range(sums.n_types) if t != reference]))


def _richest(sizes: NDArray, other_sizes: NDArray, person: NDArray) -> tuple[NDArray, bool]:
    """The subjects that say most about a pair of types, and whether to compare within them.

    Pairs serve if there are two, and they hold most of either side.
    """
    both = (np.bincount(person, sizes) * np.bincount(person, other_sizes) > 0)[person]
    share = max(side[both].sum() / max(side.sum(), 1) for side in (sizes, other_sizes))
    if len(np.unique(person[both])) < 2 or share < 0.5:
        return np.flatnonzero(_among_largest(sizes) | _among_largest(other_sizes)), False
    smaller = np.minimum(np.bincount(person, sizes), np.bincount(person, other_sizes))
    return np.flatnonzero(_among_largest(smaller)[person]), True


def _among_largest(sizes: NDArray) -> NDArray:
    return (sizes > 0) & (sizes >= np.sort(sizes)[-_MAX_PAIRS:][0])
