"""The rates of tiles that are given, and not drawn."""

import numpy as np
from numpy.typing import NDArray


def tile_rates(
    sums: NDArray, exposure: NDArray, prior_rates: NDArray, prior_counts: float
) -> NDArray[np.float32]:
    """Tiles x genes: posterior means under a gamma prior around ``prior_rates``."""
    return ((prior_counts + sums) / (prior_counts / prior_rates + exposure)).astype(np.float32)
