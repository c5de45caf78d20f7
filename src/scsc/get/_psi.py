"""The dependence between groups in a W-DMP fit."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.memory import refuse_if_too_large
from scsc._adata.modality import Data
from scsc._adata.schema.wdmp import WdmpResult, read_wdmp

_NODES = 64


def psi(
    adata: Data, *, implied: bool = False, key: str = "wdmp", mod: str | None = None
) -> pd.DataFrame:
    """Get the matrix Psi of :func:`scsc.tl.wdmp`; if it was learnt, its posterior mean.

    Parameters
    ----------
    adata
        An AnnData or MuData. The matrix covers all fitted groups, also for a subset.
    implied
        Return what Psi implies instead: the prior correlation between two groups' weights of a
        component, given the most probable number of components (but at least 2).
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    Groups x groups.
    """
    result = read_wdmp(adata, mod, key)
    groups = list(result.groups[result.group_order])
    return pd.DataFrame(psi_matrix(result, result.group_order, implied), groups, groups)


def psi_matrix(result: WdmpResult, order: NDArray, implied: bool) -> NDArray:
    """Psi or what it implies, with the groups' codes in this order."""
    given = result.psi
    refuse_if_too_large(
        32 * len(order) ** 2, f"Psi of {len(order):,} groups", "Read its blocks from uns instead."
    )
    if given.matrix is not None:
        matrix = given.matrix[np.ix_(order, order)]
    else:
        assert given.blocks is not None
        matrix = np.equal.outer(given.blocks[order], given.blocks[order]) * (given.value or 0.0)
        np.fill_diagonal(matrix, 1)
    if not implied:
        return matrix
    n_components = max(int(result.n_components.argmax()), 2)
    levels, positions = np.unique(matrix, return_inverse=True)
    return weight_correlation(levels, n_components * result.params.alpha)[positions]


def weight_correlation(psi: NDArray, concentration: float) -> NDArray:
    """Corr(W_gm, W_hm) = E[N / (N + c)], for N ~ NegBin(c, 1 - psi^2) and c = M alpha."""
    # As an integral over v in (0, 1) of psi^2 v^(1 + 1/c) / (1 - psi^2 + psi^2 v^(1/c)), which
    # stays accurate where scipy's hypergeometric function does not.
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    squared, total = np.minimum(np.square(psi), 1), np.zeros(psi.shape)
    for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        tilted = squared * node ** (1 / concentration)
        total += weight * tilted / (1 - squared + tilted)
    return total
