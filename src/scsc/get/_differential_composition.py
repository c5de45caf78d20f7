"""Differences in cell-type proportions as a tidy table."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.comparisons import comparison_table
from scsc._adata.modality import Data
from scsc._adata.schema.differential import stored_test
from scsc._adata.schema.result import read_two_level
from scsc._differential.summary import statistics

_COLUMNS = (
    *("group", "reference", "cell_type", "difference", "lower", "upper"),
    *("log2_fold_change", "log2_lower", "log2_upper", "statistic", "p_value", "adjusted_p_value"),
    *("significant", "note"),
)


def differential_composition(
    adata: Data,
    groupby: str = "subgroup",
    *,
    omnibus: bool = False,
    key: str = "scsc",
    mod: str | None = None,
) -> pd.DataFrame:
    """Get the cell types whose abundance changes, under the same design as the genes.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit.
    groupby
        ``"subgroup"``, or what was passed to :func:`scsc.tl.differential_expression`.
    omnibus
        Get the test of any difference among three or more groups instead.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    One row per ``group``, ``reference`` and ``cell_type``.

    ``log2_fold_change``, ``log2_lower``, ``log2_upper``
        The change against the typical cell type's, with its confidence interval. So when one type
        falls, the others stay at zero.
    ``statistic``, ``p_value``, ``adjusted_p_value``, ``significant``, ``note``
        The test of that change, as in :func:`scsc.get.differential_expression`.
    ``difference``, ``lower``, ``upper``
        The plain difference between the groups' proportions, with its confidence interval. It
        describes the data, and is not adjusted for covariates or pairs. NaN for slopes,
        interactions and groups of one.
    """
    result = read_two_level(adata, mod, key)
    test = stored_test(result, groupby)
    design, found, types = test.design, test.composition, result.cell_types
    if found is None:
        raise ValueError("Composition is compared between groups of subjects, such as 'subgroup'.")
    labels = comparison_table(result, design, found.comparisons, omnibus)
    tables = []
    for row, named in zip(labels.index, labels.to_dict("records"), strict=True):
        lower, upper = found.lower[row], found.upper[row]
        tested = {"significant": (lower > 0) | (upper < 0)}
        if found.evidence is not None:
            tested = statistics(found.evidence, row, design.level, design.fdr)
            tested |= {"log2_lower": tested["lower"], "log2_upper": tested["upper"]}
        plain = {"difference": found.difference[row], "lower": lower, "upper": upper}
        table = pd.DataFrame(named | tested | plain | {"cell_type": types.names})
        tables.append(table.iloc[types.order])
    return pd.concat(tables, ignore_index=True).reindex(columns=_COLUMNS, fill_value=np.nan)
