"""The arguments ``psi`` and ``psi_key`` of ``wdmp``."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.by_subject import varying_groups
from scsc._adata.columns import obs_column
from scsc._adata.labels import Groups, find_labels, read_categories
from scsc._adata.modality import Data
from scsc._adata.schema.wdmp import StoredPsi
from scsc._wdmp.dependence import Dependence, as_correlation, from_blocks, from_matrix

_FORMS = "psi must be a number from 0 to 1, 'learn', or a groups x groups matrix"


def read_psi(
    data: Data, mod: str | None, groups: Groups, psi: Any, psi_key: str | None
) -> tuple[Dependence, StoredPsi]:
    """The dependence between groups, and what is stored of it."""
    if isinstance(psi, str | Real) or psi is None:
        value = _read_number(psi)
        blocks, levels = _read_blocks(data, mod, groups, psi_key)
        stored = StoredPsi(value=value or 0.0, blocks=blocks, levels=levels)
        return from_blocks(pd.factorize(blocks)[0], value), stored  # Coded whatever the spelling.
    if psi_key is not None:
        raise ValueError("Pass psi as a matrix or pass psi_key, not both: each sets the blocks.")
    matrix = as_correlation(_read_matrix(psi, groups.names))
    return from_matrix(matrix), StoredPsi(matrix)


def _read_number(psi: Any) -> float | None:
    if psi == "learn":
        return None
    if isinstance(psi, str | bool) or psi is None or not 0 <= psi <= 1:
        raise ValueError(f"{_FORMS}, not {psi!r}.")
    return float(psi)


def _read_blocks(
    data: Data, mod: str | None, groups: Groups, psi_key: str | None
) -> tuple[NDArray, NDArray | None]:
    """Per group its block, and the blocks' labels in the user's order."""
    blocks = np.zeros(len(groups.names), np.intp)
    if psi_key is None:
        return blocks, None
    codes, levels = read_categories(data, mod, psi_key)
    blocks[groups.codes] = codes
    if len(mixed := groups.names[varying_groups(obs_column(data, mod, psi_key), groups.codes)]):
        raise ValueError(
            f"psi_key={psi_key!r} varies within {len(mixed)} group(s), such as {mixed[0]!r}. "
            "It must be constant in each group; a column that varies belongs in covariates."
        )
    return blocks, levels


def _read_matrix(psi: Any, names: NDArray) -> NDArray:
    if isinstance(psi, pd.DataFrame):
        psi = psi.iloc[_align(psi.index, names, "rows"), _align(psi.columns, names, "columns")]
    try:
        matrix = np.array(psi.toarray() if sparse.issparse(psi) else psi, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"{_FORMS} of numbers, not this {type(psi).__name__}.") from None
    if matrix.shape != (len(names), len(names)):
        raise ValueError(
            f"psi has the wrong size: its shape is {matrix.shape}, but there are {len(names)} "
            "groups. Pass a row and a column for each, best as a DataFrame with their names."
        )
    return matrix


def _align(given: pd.Index, names: NDArray, side: str) -> NDArray:
    """Per group, its position on one side of the user's table."""
    codes, positions = find_labels(given, names), find_labels(names, given)
    problems = {
        "unknown": given[codes < 0],
        "missing": names[positions < 0],
        "repeated": given[pd.Index(codes).duplicated() & (codes >= 0)],
    }
    if found := [f"{kind} {list(bad[:5])}" for kind, bad in problems.items() if len(bad)]:
        raise ValueError(
            f"The {side} of psi must bear the names of the {len(names)} groups, once each. "
            f"Names that do not fit: {'; '.join(found)}."
        )
    return positions
