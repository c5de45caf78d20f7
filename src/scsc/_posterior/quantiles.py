"""Quantiles of items that count unequally."""

import numpy as np
from numpy.typing import NDArray


def weighted_quantile(values: NDArray, share: float, weights: NDArray) -> NDArray:
    """Along the last axis, with one weight for each of its items."""
    return np.quantile(values, share, axis=-1, weights=weights, method="inverted_cdf")
