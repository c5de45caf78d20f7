"""The design of a comparison: who is on which side, and what to adjust for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class Covariate(NamedTuple):
    """Something to adjust for, with one entry per sample."""

    name: str
    values: NDArray
    """Integer codes of a factor, or floats: samples x columns."""
    is_required: bool = True
    """If not, it is left out where it cannot be told apart from the comparison."""

    def take(self, samples: NDArray) -> Covariate:
        return self._replace(values=self.values[samples])


def batch_covariate(name: str, subject: NDArray, batch: NDArray, n_cells: NDArray) -> Covariate:
    """Per subject, its batch, or else the shares of its cells in the batches."""
    shares = sparse.coo_array((n_cells, (subject, batch))).toarray().astype(float)
    shares /= shares.sum(axis=1, keepdims=True)
    if np.all(shares.max(axis=1) == 1):
        return Covariate(name, shares.argmax(axis=1), is_required=False)
    # A batch that holds much the same share of every subject cannot bias a comparison, and
    # adjusting for it would only use up replicates.
    return Covariate(name, shares[:, np.ptp(shares, axis=0) > 0.25], is_required=False)


class Design:
    """One intercept per block of samples, plus a few columns.

    The factor with most levels gives the blocks. Their intercepts are eliminated in closed form,
    so hundreds of paired donors cost no more than two.
    """

    def __init__(self, blocks: NDArray, columns: NDArray) -> None:
        self.blocks = blocks
        self.columns = columns.astype(np.float32)
        self.n_blocks = int(blocks.max()) + 1
        self.residual_df = len(blocks) - self.n_blocks - columns.shape[1]

    @cached_property
    def block_sums(self) -> sparse.csr_array:
        """Sums over the samples of each block."""
        n = len(self.blocks)
        return sparse.csr_array((np.ones(n, np.float32), (self.blocks, np.arange(n))))

    @cached_property
    def weighted_block_sums(self) -> sparse.csr_array:
        """The plain sums, then the sums weighted by each column."""
        weighted = [self.block_sums.multiply(column) for column in self.columns.T]
        return sparse.vstack([self.block_sums, *weighted], format="csr")

    @cached_property
    def column_products(self) -> NDArray:
        return np.einsum("sc,sd->cds", self.columns, self.columns).reshape(-1, len(self.blocks))

    @cached_property
    def null(self) -> Design:
        """The design without its last column, which marks the side of the comparison."""
        return Design(self.blocks, self.columns[:, :-1])


def build_design(in_group: NDArray, covariates: Sequence[Covariate]) -> Design | None:
    """The design with the side as its last column, or None if the covariates explain the side."""
    factors = [
        np.unique(c.values, return_inverse=True)[1] for c in covariates if c.values.ndim == 1
    ]
    factors.sort(key=np.max)
    blocks = factors.pop() if factors else np.zeros(len(in_group), dtype=np.intp)
    numbers = [_standardised(c.values) for c in covariates if c.values.ndim == 2]
    others = [np.eye(codes.max() + 1)[codes] for codes in factors]
    columns = np.column_stack([*numbers, *others, in_group])

    within = np.eye(blocks.max() + 1)[blocks]
    columns = columns - within @ (within.T @ columns / within.sum(axis=0)[:, None])
    basis, scales, _ = np.linalg.svd(columns[:, :-1], full_matrices=False)
    basis = basis[:, scales > 1e-6]
    if np.linalg.norm(columns[:, -1] - basis @ (basis.T @ columns[:, -1])) < 1e-6:
        return None
    # Unit variance, so that one weak prior suits all columns whatever their units or coding.
    return Design(blocks, np.column_stack([basis * np.sqrt(len(blocks)), in_group]))


def choose_design(
    in_group: NDArray, covariates: Sequence[Covariate]
) -> tuple[Design | None, list[str]]:
    """The design with all optional covariates that leave a test, and the names of the others."""
    kept = [covariate for covariate in covariates if covariate.is_required]
    design, left_out = build_design(in_group, kept), []
    for covariate in covariates:
        if design is not None and not covariate.is_required:
            wider = build_design(in_group, [*kept, covariate])
            if wider is None or wider.residual_df < min(1, design.residual_df):
                left_out.append(covariate.name)
            else:
                design = wider
                kept.append(covariate)
    return design, left_out


def _standardised(values: NDArray) -> NDArray:
    values = values[:, np.ptp(values, axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)
