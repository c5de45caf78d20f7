"""From the subjects of a comparison to its replicates, which with donors are not the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scsc._differential.matrix import ModelMatrix, widest_matrix
from scsc._differential.result import Design
from scsc._sums import Sums, sum_by

_GAIN_OF_PAIRING = 3
"""Samples of one donor are taken to vary a third as much as those of different donors."""


@dataclass(frozen=True)
class Contrast:
    """One tested column. Arrays have one row per sample."""

    members: NDArray
    """The samples' subjects."""
    tested: NDArray
    alongside: NDArray
    """The other columns of an interaction."""
    covariates: Sequence[NDArray] = ()
    optional: dict[str, NDArray] = field(default_factory=dict)
    """Covariates that are left out, with a note, where they are confounded."""
    donor: NDArray | None = None

    def take(self, samples: NDArray) -> Contrast:
        return Contrast(
            self.members[samples],
            self.tested[samples],
            self.alongside[samples],
            [values[samples] for values in self.covariates],
            {name: values[samples] for name, values in self.optional.items()},
            None if self.donor is None else self.donor[samples],
        )


class Replicates(NamedTuple):
    of_sample: NDArray
    matrix: ModelMatrix
    """Its tested column runs from 0 to 1."""
    notes: list[str]


def batch_covariates(sums: Sums, names: Sequence[str]) -> dict[str, NDArray]:
    """Per subject, its batch, or else the shares of its cells in the batches."""
    covariates = {}
    for name, batch in zip(names, sums.batch.T, strict=True):
        shares = sparse.coo_array((sums.n_cells, (sums.subject, batch))).toarray().astype(float)
        shares /= shares.sum(axis=1, keepdims=True)
        # A batch that holds much the same share of every subject cannot bias a comparison, and
        # adjusting for it would only use up replicates.
        uneven = shares[:, np.ptp(shares, axis=0) > 0.25]
        covariates[name] = shares.argmax(axis=1) if np.all(shares.max(axis=1) == 1) else uneven
    return covariates


def whole_cohort(design: Design, batches: dict[str, NDArray]) -> Contrast:
    """All subjects of the fit with what to adjust for, and nothing to test yet."""
    n = len(design.group)
    alongside = np.empty((n, 0)) if design.main_effects is None else design.main_effects
    covariates = list(design.covariates.values())
    return Contrast(np.arange(n), np.zeros(n), alongside, covariates, batches, design.donor)


def contrasts(design: Design, cohort: Contrast) -> Iterator[tuple[int, Contrast]]:
    """Each group with the reference, among their own subjects; or each column of the terms."""
    if design.terms is None:
        for group in range(max(len(design.names), design.group.max() + 1)):
            if group != design.reference:
                contrast = replace(cohort, tested=(design.group == group).astype(float))
                yield group, contrast.take(np.isin(design.group, [group, design.reference]))
        return
    for term, tested in enumerate(design.terms.T):
        alongside = np.hstack([cohort.alongside, np.delete(design.terms, term, axis=1)])
        yield term, replace(cohort, tested=tested, alongside=alongside).take(design.group >= 0)


def is_confounded(design: Design) -> bool:
    """Whether the covariates leave no comparison at all; a single lost one only gets a note."""
    tested = [contrast for _, contrast in contrasts(design, whole_cohort(design, {}))]
    tested = [contrast for contrast in tested if len(np.unique(contrast.tested)) > 1]
    if not tested:
        return design.terms is not None
    return all(replicates(c, np.ones(len(c.tested))).matrix.is_confounded for c in tested)


def replicates(contrast: Contrast, sizes: NDArray) -> Replicates:
    """Pool a donor's repeated samples, and compare within donors if that says more.

    The tested column must vary, and no size may be 0.
    """
    tested = (contrast.tested - contrast.tested.min()) / np.ptp(contrast.tested)
    contrast = replace(contrast, tested=tested)
    if contrast.donor is None:
        return _pooled(contrast, np.arange(len(sizes)), sizes)
    between = _pooled(contrast, _codes(contrast.donor), sizes)
    conditions = _codes(np.column_stack([contrast.donor, tested, contrast.alongside]))
    if conditions.max() == between.of_sample.max():
        return between
    paired = replace(contrast, covariates=[*contrast.covariates, contrast.donor])
    within = _pooled(paired, conditions, sizes)
    if _GAIN_OF_PAIRING * within.matrix.information >= between.matrix.information:
        return within
    between.notes.append("compared between donors, who differ little within themselves")
    return between


def _pooled(contrast: Contrast, replicate: NDArray, sizes: NDArray) -> Replicates:
    """A replicate has the covariates of its samples, averaged as its counts are."""
    first = np.unique(replicate, return_index=True)[1]

    def pool(values: NDArray) -> NDArray:
        if (values == values[first][replicate]).all():
            return values[first]
        columns = values if values.ndim == 2 else np.eye(values.max() + 1)[values]
        return sum_by(replicate, columns * sizes[:, None]) / sum_by(replicate, sizes)[:, None]

    matrix, left_out = widest_matrix(
        pool(contrast.tested[:, None])[:, 0],
        [pool(values) for values in (contrast.alongside, *contrast.covariates)],
        {name: pool(values) for name, values in contrast.optional.items()},
    )
    notes = [f"not adjusted for {name}, which is confounded" for name in left_out]
    return Replicates(replicate, matrix, notes)


def _codes(rows: NDArray) -> NDArray:
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()
