"""The draws of the monitored quantities."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.modality import Data
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.traces import named_traces


def trace(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Get the kept draws of the quantities that were monitored during sampling.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`.
        Traces describe the sampler's run, so a subset gives the same table.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    One row per chain and draw after warm-up, with the columns ``chain``, ``draw``, and one per
    monitored quantity.
    """
    result = read_fit(adata, mod, key)
    if isinstance(result, TwoLevelResult):
        names, values = named_traces(result)
    else:
        names, values = list(result.trace.names), result.trace.values
    n_chains, n_draws, n_quantities = values.shape
    chain, draw = np.divmod(np.arange(n_chains * n_draws), n_draws)
    table = pd.DataFrame(values.reshape(-1, n_quantities), columns=list(names), copy=True)
    return pd.concat([pd.DataFrame({"chain": chain, "draw": draw}), table], axis=1)
