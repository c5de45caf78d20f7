"""What a W-DMP fit is asked for, and what it gives. *Items* are the things that are clustered."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import NDArray

from scsc._wdmp.priors import WdmpPriors


@dataclass(frozen=True, kw_only=True)
class WdmpSettings:
    """The arguments of :func:`scsc.tl.wdmp` that shape the fit."""

    items: Literal["features", "embedding", "genes"]
    """Rows whose columns each have a scale of their own, rows of an embedding, or (group, gene)
    pairs, in that order."""
    alpha: float
    priors: WdmpPriors
    min_separation: float
    init: str | NDArray
    """``"single"``, ``"kmeans"``, or a code per item."""
    n_warmup: int
    n_draws: int


@dataclass(frozen=True)
class Atoms:
    """The saved draws of the mixture before joining. Each array starts draws x components."""

    weights: NDArray
    """x groups; 0 past a draw's last component."""
    means: NDArray
    variances: NDArray
    """x dimensions, in the units of the data; NaN past the last component."""
    cluster: NDArray
    """The reported cluster that holds most of the component's items; -1 if it is empty."""


@dataclass(frozen=True)
class Histogram:
    """The values at average covariates, without wild ones."""

    edges: NDArray
    counts: NDArray
    """Groups x bins."""


@dataclass(frozen=True, kw_only=True)
class WdmpFit:
    """The posterior in the labels of the reported clusters. Draws run over the chains in turn."""

    cluster: NDArray
    raw_cluster: NDArray
    """Per item, the point estimates after and before joining, coded by falling size."""
    confidence: NDArray
    labels: NDArray
    """Saved draws x items."""
    chain_clusters: NDArray
    """Chains x items: what each chain would report by itself."""
    cluster_means: NDArray
    """Clusters x dimensions, at average covariates."""
    weights: NDArray
    """Draws x groups x clusters."""
    coefficients: NDArray
    """Draws x covariates x dimensions, in the units of the data."""
    scalars: dict[str, NDArray]
    """Per draw: the log likelihood, the numbers of clusters, and learnt hyperparameters."""
    saved: NDArray
    """The positions of the saved draws among all."""
    atoms: Atoms
    histogram: Histogram | None
    """In one dimension."""
    pair_means: NDArray | None
    """Per (group, gene) pair, its mean z-score at average covariates."""
    tied_features: NDArray
    """The columns on whose tied values several clusters rest."""
