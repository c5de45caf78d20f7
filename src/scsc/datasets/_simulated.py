"""The AnnData that the simulators return."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix


def labelled_counts(counts: csr_matrix | np.ndarray, **labels: tuple[np.ndarray, int]) -> AnnData:
    """Counts with one categorical column for each (codes, number of levels), named from 1."""

    def numbered(prefix: str, n: int) -> list[str]:
        return [f"{prefix}_{i + 1}" for i in range(n)]

    columns = {
        name: pd.Categorical.from_codes(codes, numbered(name, n_levels))
        for name, (codes, n_levels) in labels.items()
    }
    return AnnData(
        counts,
        obs=pd.DataFrame(columns, index=numbered("cell", counts.shape[0])),
        var=pd.DataFrame(index=numbered("gene", counts.shape[1])),
    )
