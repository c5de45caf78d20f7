"""Batches: those that share subjects are compared within them, the others enter as blocks."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scsc._sums import Sums, sum_by

_LINKING_SHARE = 0.1  # A few stray cells cannot measure the difference between two batches.
_FITTING_ROUNDS = 20


def batch_blocks(sums: Sums) -> list[NDArray]:
    """For each batch column, a block per subject: batches that share subjects form one block."""
    n, blocks = sums.n_subjects, []
    for codes in sums.batch.T:
        cells = sparse.coo_array((sums.n_cells, (sums.subject, codes))).toarray()
        links = sparse.csr_array(cells >= _LINKING_SHARE * cells.max(axis=1, keepdims=True))
        graph = sparse.block_array([[None, links], [links.T, None]])
        component = connected_components(graph, directed=False)[1][:n]
        blocks.append(np.unique(component, return_inverse=True)[1])
    return blocks or [np.zeros(n, np.intp)]


def block_design(blocks: list[NDArray]) -> NDArray:
    """Subjects x independent indicator columns that span the blocks, and so the intercept."""
    from scipy.linalg import qr

    design = np.hstack([codes[:, None] == np.unique(codes) for codes in blocks]).astype(float)
    root, order = qr(design, mode="r", pivoting=True)
    return design[:, np.sort(order[: np.count_nonzero(np.abs(root.diagonal()) > 1e-8)])]


def residuals(values: NDArray, design: NDArray, weights: NDArray | None = None) -> NDArray:
    """What is left of each column after weighted least squares on the design."""
    weighted = design.T if weights is None else design.T * weights
    fit = np.linalg.solve(weighted @ design, weighted).astype(values.dtype)
    return values - design.astype(values.dtype) @ (fit @ values)


def pool_batches(sums: Sums) -> Sums:
    """One row per subject and type, in float32, less the batch effects seen within subjects."""
    # Not astype, which would first sort the entries. Sums may sort them later, so share nothing.
    given = sums.counts
    stored = given.data.astype(np.float32), given.indices.copy(), given.indptr
    counts = sparse.csr_array(stored, given.shape)
    units, unit = np.unique(
        np.column_stack([sums.subject, sums.batch]), axis=0, return_inverse=True
    )
    no_batch = np.empty((len(sums.subject), 0), np.intp)
    rest = sums.subject, sums.label, no_batch, sums.n_cells, sums.size
    if len(units) == len(np.unique(sums.subject)):
        return Sums(counts, *rest)
    folds = _batch_folds(counts, sums.label, units, unit.ravel())
    counts.data /= folds[np.repeat(unit, np.diff(counts.indptr)), counts.indices]
    return Sums(counts, *rest).pooled(np.arange(sums.n_labels))


def _batch_folds(
    counts: sparse.csr_array, label: NDArray, units: NDArray, unit: NDArray
) -> NDArray:
    """Units x genes: each batch's fold change against the cohort, by proportional fitting.

    Subjects have fold changes too, so that the batches do not absorb theirs.
    """
    depth, totals = counts.sum(axis=1), sparse.csr_array(sum_by(label, counts)).toarray()
    shares = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)
    fitted = sparse.csr_array((depth, (unit, label))) @ shares
    factors, by_unit = list(units.T[::-1]), sparse.csr_array(sum_by(unit, counts)).toarray()
    observed = [sum_by(codes, by_unit) + 1 for codes in factors]
    folds = [np.ones_like(table) for table in observed]
    for _ in range(_FITTING_ROUNDS):
        for codes, table, fold in zip(factors, observed, folds, strict=True):
            # The added counts of one shrink thinly observed levels towards no change.
            step = table / (sum_by(codes, fitted) + fold)
            fold *= step
            fitted *= step[codes]
    return np.prod([fold[codes] for fold, codes in zip(folds[:-1], factors, strict=False)], axis=0)
