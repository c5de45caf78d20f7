"""Cutting a tree of clusters."""

import numpy as np
from numpy.typing import NDArray


def cut_tree(linkage: NDArray, height: float) -> NDArray:
    """Per leaf, a code without gaps that it shares with all leaves joined below ``height``."""
    n_leaves = len(linkage) + 1
    root = np.arange(n_leaves)
    for step, (left, right, *_) in enumerate(linkage[linkage[:, 2] < height]):
        root[(root == left) | (root == right)] = n_leaves + step
    return np.unique(root, return_inverse=True)[1]
