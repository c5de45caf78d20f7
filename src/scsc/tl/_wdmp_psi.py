"""The arguments ``psi`` and ``psi_key`` of ``wdmp``."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.labels import Groups, read_groups
from scsc._adata.modality import Data
from scsc._wdmp.dependence import Dependence, as_correlation, from_blocks, from_matrix

_FORMS = "psi must be a number from 0 to 1, 'learn', or a groups x groups matrix"


def read_psi(
    data: Data, mod: str | None, groups: Groups, psi: Any, psi_key: str | None
) -> tuple[Dependence, dict[str, Any]]:
    """The dependence between groups, and its description for uns."""
    if isinstance(psi, str | Real) or psi is None:
        value = _read_number(psi)
        blocks = _read_blocks(data, mod, groups, psi_key)
        return from_blocks(blocks["blocks"], value), {**blocks, "value": value or 0.0}
    if psi_key is not None:
        raise ValueError("Pass psi as a matrix or pass psi_key, not both: each sets the blocks.")
    matrix = as_correlation(_read_matrix(psi, groups.names))
    return from_matrix(matrix), {"matrix": matrix}


def _read_number(psi: Any) -> float | None:
    if psi == "learn":
        return None
    if isinstance(psi, str | bool) or psi is None or not 0 <= psi <= 1:
        raise ValueError(f"{_FORMS}, not {psi!r}.")
    return float(psi)


def _read_blocks(
    data: Data, mod: str | None, groups: Groups, psi_key: str | None
) -> dict[str, NDArray]:
    blocks = np.zeros(len(groups.names), np.intp)
    if psi_key is None:
        return {"blocks": blocks}
    codes, levels = read_groups(data, mod, psi_key)
    blocks[groups.codes] = codes
    if len(mixed := groups.names[np.unique(groups.codes[blocks[groups.codes] != codes])]):
        raise ValueError(
            f"psi_key={psi_key!r} varies within {len(mixed)} group(s), such as {mixed[0]!r}. "
            "It must be constant in each group; a column that varies belongs in covariates."
        )
    return {"blocks": blocks, "levels": levels}


def _read_matrix(psi: Any, names: NDArray) -> NDArray:
    if isinstance(psi, pd.DataFrame):
        psi = psi.rename(index=str, columns=str)
        for side, given in (("rows", psi.index), ("columns", psi.columns)):
            problems = {
                "unknown": given.difference(names),
                "missing": pd.Index(names).difference(given),
                "repeated": given[given.duplicated()],
            }
            if found := [f"{kind} {list(bad[:5])}" for kind, bad in problems.items() if len(bad)]:
                raise ValueError(
                    f"The {side} of psi must bear the names of the {len(names)} groups, once each. "
                    f"Names that do not fit: {'; '.join(found)}."
                )
        psi = psi.loc[names, names]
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
