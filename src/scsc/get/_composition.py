"""Proportions of the clusters in groups of cells."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.modality import Data
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.differential import without_key
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.wdmp import read_wdmp_composition
from scsc._adata.subsets import lacks_cells
from scsc._adata.variables import Variables
from scsc._differential.composition import by_donor, group_proportions

_LEVEL = 0.95


def composition(
    adata: Data,
    by: str = "subgroup",
    *,
    donor_key: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
) -> pd.DataFrame:
    """Get the proportions of the cell types, with 95% intervals.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`. A
        subset serves if it holds whole subjects.
    by
        ``"subgroup"``, ``"subject"``, a column of obs that is constant in each subject, or
        ``"a:b"`` for the combinations of two. ``"obs:subgroup"`` picks your own column of such a
        name. A W-DMP fit has only the groups of its ``group_key``, which the default gives.
    donor_key
        The column that says who gave each sample. A donor's samples in a group count as one.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    One row per group and cell type, with the columns ``group``, ``cell_type``, ``proportion``,
    ``lower`` and ``upper``. The interval is a confidence interval, which for a group of several
    subjects covers the variation between them. For W-DMP these are the posterior mean and a
    credible interval.
    """
    result = read_fit(adata, mod, key)
    if not isinstance(result, TwoLevelResult):
        if by not in ("subgroup", "group", result.params.group_key) or donor_key:
            raise ValueError(
                "A W-DMP fit has proportions only for the groups of its group_key. Leave out by "
                "and donor_key."
            )
        return read_wdmp_composition(adata, mod, key)
    if lacks_cells(result).any():
        raise ValueError(
            f"The proportions by {by} rest on cells that this subset lacks. Use the full object, "
            "or run the tool on the subset."
        )
    variables, types = Variables(result), result.cell_types
    group, labels = variables.groups(without_key(by, key))
    cells = result.cells_by_type[variables.present][:, types.order]
    donor = None if donor_key is None else variables.labels(donor_key).cat.codes.to_numpy()
    codes = labels.order[np.isin(labels.order, group)]
    found = [group_proportions(by_donor(cells, donor, group == code), _LEVEL) for code in codes]
    proportion, lower, upper = np.concatenate(found, axis=1)
    return pd.DataFrame(
        {
            "group": labels.names[codes].repeat(len(types)),
            "cell_type": np.tile(types.names[types.order], len(codes)),
            "proportion": proportion,
            "lower": lower,
            "upper": upper,
        }
    )
