"""How the cells at hand relate to those that were fitted."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import read_groups
from scsc._adata.modality import Data
from scsc._adata.store import Result


def subject_rows(data: Data, mod: str | None, result: Result) -> NDArray[np.intp]:
    """Per cell, its subject's row in the stored table of subjects."""
    name = result.uns["params"]["subject_key"]
    groups = read_groups(data, mod, name)
    rows = pd.Index(result.uns["subjects"].index).get_indexer(groups.names)
    if (rows < 0).any():
        raise ValueError(
            f"obs[{name!r}] holds subjects that were not fitted, such as "
            f"{groups.names[rows < 0][0]!r}. Restore the column, or run the tool again."
        )
    return rows[groups.codes]
