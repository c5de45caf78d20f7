"""Groups that mix the same Gaussians in different proportions."""

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from scsc._arguments import check_count, make_rng
from scsc.datasets._simulated import labelled_counts


def simulate_grouped(
    n_per_group: int = 25,
    *,
    n_groups: int = 30,
    weights: ArrayLike = ((0, 1, 1), (1, 1, 0), (1, 1, 1)),
    means: ArrayLike = (-3, 0, 3),
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate grouped data for :func:`scsc.tl.wdmp`.

    The default groups and weights are those of Cremaschi and Franzolini's simulation.

    Parameters
    ----------
    n_per_group
        Observations in each group.
    n_groups
        The groups, which fall into consecutive blocks of nearly equal size.
    weights
        Blocks x clusters: the weights that a block's groups share. Rows are scaled to sum to 1.
    means
        The clusters' means: one number each, or clusters x dimensions. All variances are 1.
    rng
        A seed or generator.

    Returns
    -------
    The values in ``X``, named ``"value"`` in one dimension and ``"value_1"``, ... in more. ``obs``
    holds the group (``subject``), its block (``subgroup``) and the true cluster (``cell_type``).
    ``uns["truth"]`` holds the groups x clusters ``weights`` and the ``means``.
    """
    shares, centres = np.atleast_2d(np.array(weights, float)), np.array(means, float)
    centres = centres.reshape(len(centres), -1)
    if shares.shape[1:] != centres.shape[:1]:
        raise ValueError(f"weights needs a column for each of the {len(centres)} means.")
    if not ((shares >= 0).all() and (shares.sum(axis=1) > 0).all()):
        raise ValueError("weights must not be negative, and each row needs a positive entry.")
    check_count("n_per_group", n_per_group)
    check_count("n_groups", n_groups, len(shares))
    generator = make_rng(rng)
    block = np.arange(n_groups) * len(shares) // n_groups
    shares = (shares / shares.sum(axis=1, keepdims=True))[block]
    cluster = np.concatenate([generator.choice(len(row), n_per_group, p=row) for row in shares])
    group = np.repeat(np.arange(n_groups), n_per_group)
    adata = labelled_counts(
        generator.normal(centres[cluster]),
        subject=(group, n_groups),
        cell_type=(cluster, len(centres)),
        subgroup=(block[group], block[-1] + 1),
    )
    adata.var_names = (
        [f"value_{p + 1}" for p in range(adata.n_vars)] if adata.n_vars > 1 else ["value"]
    )
    adata.uns["truth"] = {"weights": shares, "means": centres}
    return adata
