"""The draws of the monitored quantities."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.modality import Data, modality
from scsc._adata.store import read_result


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
    stored = read_result(modality(adata, mod), key).uns["trace"]
    n_chains, n_draws, n_quantities = stored["values"].shape
    chain, draw = np.divmod(np.arange(n_chains * n_draws), n_draws)
    values = pd.DataFrame(stored["values"].reshape(-1, n_quantities), columns=list(stored["names"]))
    return pd.concat([pd.DataFrame({"chain": chain, "draw": draw}), values], axis=1)
