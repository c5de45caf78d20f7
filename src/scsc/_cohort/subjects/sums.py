"""Count sums per subject and cell type, and what they would be if subjects did not differ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scsc._sums import sum_by

_LINKING_SHARE = 0.1  # A few stray cells cannot measure the difference between two batches.


class SubjectSums(NamedTuple):
    """One row per occupied combination of subject, batches and cell type."""

    counts: sparse.csr_array  # rows x genes
    subject: NDArray  # codes 0, 1, ... without gaps
    cell_type: NDArray
    batch: NDArray  # rows x batch columns (maybe none); may vary within a subject
    n_cells: NDArray
    size: NDArray  # summed size factors
    depth: NDArray  # counts over all genes, modelled or not

    @property
    def n_subjects(self) -> int:
        return int(self.subject.max()) + 1


def fit_rates(counts: NDArray, start: NDArray, factors: list[NDArray], n_rounds: int) -> NDArray:
    """Multiply ``start`` by a fold change per gene and level of each factor, to fit the counts.

    The last factor is fitted, so that the others do not absorb it, but left out of the result.
    """
    observed = [sum_by(codes, counts) + 1 for codes in factors]
    folds = [np.ones_like(totals) for totals in observed]
    fitted = start.copy()
    for _ in range(n_rounds):
        for codes, totals, fold in zip(factors, observed, folds, strict=True):
            # The added counts of one shrink thinly observed levels towards no change.
            step = totals / (sum_by(codes, fitted) + fold)
            fold *= step
            fitted *= step[codes]
    return fitted / folds[-1][factors[-1]]


def batch_blocks(sums: SubjectSums) -> list[NDArray]:
    """For each batch column, a block per subject: batches that share subjects form one block.

    Batches of one block are compared within subjects. Blocks differ only between subjects, so
    their effects have to be fitted together with the subgroups.
    """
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
    design = np.hstack([np.eye(codes.max() + 1)[codes] for codes in blocks])
    kept: list[int] = []
    for column in range(design.shape[1]):
        if column <= blocks[0].max() or np.linalg.matrix_rank(design[:, [*kept, column]]) > len(
            kept
        ):
            kept.append(column)
    return design[:, kept]
