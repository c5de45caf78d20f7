"""The model matrix of one comparison: blocks of samples, columns to adjust for, and one to test."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scsc._sums import means_by

_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class ModelMatrix:
    blocks: NDArray
    """Each sample's level of the factor that has most levels."""
    nuisance: NDArray
    """Samples x columns: an orthonormal basis of the other covariates, within blocks."""
    tested: NDArray
    free_part: NDArray
    """Of the tested column: what the blocks and the nuisance columns do not explain."""

    @property
    def residual_df(self) -> int:
        return len(self.blocks) - int(self.blocks.max()) - self.nuisance.shape[1] - 2

    @property
    def is_confounded(self) -> bool:
        return bool(np.linalg.norm(self.free_part) < _NEGLIGIBLE)

    @property
    def information(self) -> float:
        """On the tested column, were all samples equally precise; 0 if it rests on one sample."""
        if self.is_confounded:
            return 0
        total = self.free_part @ self.free_part
        leverage = 1 / np.bincount(self.blocks)[self.blocks] + (self.nuisance**2).sum(axis=1)
        say = self.free_part**2 / total
        return 0 if ((say > _NEGLIGIBLE) & (leverage + say > 1 - _NEGLIGIBLE)).any() else total


def model_matrix(tested: NDArray, covariates: Sequence[NDArray]) -> ModelMatrix:
    """A covariate is the codes of a factor, or floats as samples x columns."""
    factors = [np.unique(c, return_inverse=True)[1] for c in covariates if c.ndim == 1]
    factors.sort(key=np.max)
    blocks = factors.pop() if factors else np.zeros(len(tested), dtype=np.intp)
    numbers = [_standardised(c) for c in covariates if c.ndim == 2]
    indicators = [np.eye(codes.max() + 1)[codes] for codes in factors]
    columns = np.column_stack([*numbers, *indicators, tested]).astype(float)
    columns -= means_by(blocks, columns)[blocks]
    basis, scales, _ = np.linalg.svd(columns[:, :-1], full_matrices=False)
    basis = basis[:, scales > _NEGLIGIBLE]
    return ModelMatrix(blocks, basis, tested, columns[:, -1] - basis @ (columns[:, -1] @ basis))


def widest_matrix(
    tested: NDArray, required: Sequence[NDArray], optional: Mapping[str, NDArray]
) -> tuple[ModelMatrix, list[str]]:
    """With all optional covariates that leave a test; and the names of the others."""
    kept, left_out = list(required), []
    matrix = model_matrix(tested, kept)
    for name, covariate in optional.items():
        wider = model_matrix(tested, [*kept, covariate])
        if wider.is_confounded or wider.residual_df < min(1, matrix.residual_df):
            left_out.append(name)
        else:
            matrix = wider
            kept.append(covariate)
    return matrix, left_out


def _standardised(values: NDArray) -> NDArray:
    """The columns that vary, with mean 0 and variance 1."""
    values = values[:, np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0)]
    return (values - values.mean(axis=0)) / values.std(axis=0)
