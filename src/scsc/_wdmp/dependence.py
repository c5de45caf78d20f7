"""Psi, reduced to the simplest form that gives the same model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

LEAST_EIGENVALUE = 1e-3
_LEAST_ALPHA = 0.02  # Below this, too many Gamma draws underflow.
_ROUNDING = 1e-6  # Allows for a matrix that was computed in single precision.


@dataclass(frozen=True)
class Dependence:
    """How the groups' weights are tied together."""

    pool: NDArray
    """Per group, its pool. Groups with a correlation of 1 or -1 have the same weights."""
    block: NDArray
    """Per pool, its block. Different blocks are independent."""
    psi: NDArray
    """Per block, the correlation within it; or pools x pools, if that varies within a block."""
    is_learnt: bool = False
    shrinkage: float = 0.0
    """How far a singular matrix was moved towards the identity."""


def from_blocks(block: NDArray, psi: float | None) -> Dependence:
    """One correlation within all blocks; ``None`` learns it."""
    sizes = np.bincount(block)
    if psi is not None and psi > 1 - _ROUNDING:
        return Dependence(block, np.arange(len(sizes)), np.zeros(len(sizes)))
    within = np.where(sizes > 1, 0.5 if psi is None else psi, 0.0)
    return Dependence(np.arange(len(block)), block, within, psi is None and bool(within.any()))


def as_correlation(matrix: NDArray) -> NDArray:
    """Check a square matrix and scale it to a unit diagonal, which leaves the model as it is."""
    if not np.isfinite(matrix).all():
        raise ValueError("psi holds NaN or infinite values. Use 0 for unrelated groups.")
    if (matrix.diagonal() <= 0).any():
        raise ValueError(
            "psi must be positive semidefinite with a positive diagonal, but its diagonal holds "
            f"{matrix.diagonal().min():g}. Pass correlations, not distances."
        )
    spread = np.sqrt(matrix.diagonal())
    matrix = matrix / np.outer(spread, spread)
    if np.abs(matrix - matrix.T).max() > _ROUNDING:
        raise ValueError("psi is not symmetric. Pass a correlation matrix, or (psi + psi.T) / 2.")
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 1)
    if (least := np.linalg.eigvalsh(matrix)[0]) < -_ROUNDING * len(matrix):
        raise ValueError(
            f"psi is not positive semidefinite: as a correlation matrix, its least eigenvalue is "
            f"{least:.3g}. No groups can be correlated like this; shrink the off-diagonal entries."
        )
    return matrix


def from_matrix(correlation: NDArray) -> Dependence:
    """Pool identical groups, and find blocks of constant correlation if there are any."""
    pool = connected_components(np.abs(correlation) > 1 - _ROUNDING)[1].astype(np.intp)
    first = np.unique(pool, return_index=True)[1]
    matrix = correlation[np.ix_(first, first)]
    block = connected_components(np.abs(matrix) > _ROUNDING)[1].astype(np.intp)
    matrix = np.where(block[:, None] == block, matrix, 0)
    within = [_constant(matrix[np.ix_(block == b, block == b)]) for b in range(block.max() + 1)]
    if None not in within:
        return Dependence(pool, block, np.array(within))
    least = np.linalg.eigvalsh(matrix)[0]
    shrinkage = max(0.0, float((LEAST_EIGENVALUE - least) / (1 - least)))
    matrix = (1 - shrinkage) * matrix + shrinkage * np.eye(len(matrix))
    return Dependence(pool, block, matrix, shrinkage=shrinkage)


def check_alpha(alpha: float, dependence: Dependence) -> None:
    """Refuse an alpha that the sampler for this Psi cannot take."""
    if dependence.psi.ndim == 2 and not (2 * alpha).is_integer():
        raise ValueError(
            f"alpha={alpha} is not allowed with this psi. A general matrix needs 2 * alpha to be "
            "a whole number (alpha = 0.5, 1, 1.5, ...). Other values of alpha need psi to be "
            "constant within blocks of groups and zero between them."
        )
    if alpha < _LEAST_ALPHA:
        raise ValueError(f"alpha must be at least {_LEAST_ALPHA}, not {alpha}.")


def _constant(matrix: NDArray) -> float | None:
    """The one off-diagonal value of a block, if it has one once groups' signs are flipped."""
    if len(matrix) == 1:
        return 0.0
    signs = np.where(matrix[0] < 0, -1, 1)
    entries = (matrix * np.outer(signs, signs))[~np.eye(len(matrix), dtype=bool)]
    return float(entries[0]) if np.ptp(entries) <= _ROUNDING else None
