"""Whether the chains have converged."""

from __future__ import annotations

import pandas as pd

from scsc._adata.modality import Data
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.traces import diagnostics_of


def diagnostics(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Get R-hat and effective sample sizes, and the chains' agreement on each partition.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`.
        Diagnostics describe the sampler's run, so a subset gives the same table.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    A table with the columns ``quantity``, ``rhat``, ``ess`` and ``agreement``. A monitored quantity
    has its rank-normalised split R-hat (NaN for one chain or a constant trace) and its bulk
    effective sample size. A partition, such as ``"cell_type"``, has the lowest adjusted Rand index
    between two chains.
    """
    result = read_fit(adata, mod, key)
    if isinstance(result, TwoLevelResult):
        return diagnostics_of(result)
    return result.diagnostics.reset_index(drop=True)
