"""What a fit of the original model is given, and what it returns. Getters load this module."""

from dataclasses import dataclass

from numpy.typing import NDArray

from scsc._priors import TwoLevelPriors


@dataclass(frozen=True, kw_only=True)
class OriginalSettings:
    """The user's choices, already checked."""

    priors: TwoLevelPriors
    max_states: int
    max_subgroups: int
    n_warmup: int
    """Sweeps that are dropped after the search."""
    n_draws: int
    """Per chain."""
    select_genes: bool = False
    init: str | NDArray = "many"
    """``"many"``, ``"one"``, or a code per cell."""
    known_states: NDArray | None = None
    """By cell: the user's label, or -1 where it is to be inferred. Codes have no gaps."""


@dataclass(frozen=True)
class EffectDraws:
    """Natural-log effects of the reported states or subgroups, relative to the first subgroup."""

    mean: NDArray
    """Genes x clusters."""
    draws: NDArray
    """Chains x draws x genes x clusters. They are large, and not meant to be stored."""


@dataclass(frozen=True, kw_only=True)
class OriginalFit:
    """Cells are in the user's order. States, which are the cell types, and subgroups are coded by
    falling size, also where the states were given.
    """

    states: NDArray
    state_draws: NDArray
    """Thinned draws of all chains x cells, in the labels of ``states``."""
    chain_states: NDArray
    """Chains x cells: each chain's own estimate, in its own labels."""
    subgroups: NDArray
    """By subject."""
    subgroup_draws: NDArray
    """Chains x draws x subjects, in each draw's own labels."""
    chain_subgroups: NDArray
    """Chains x subjects."""

    state_effects: EffectDraws
    subgroup_effects: EffectDraws
    gene_means: dict[str, NDArray]
    """By gene: ``variance``, ``dropout_intercept``, ``dropout_slope``, and with ``select_genes``
    ``marker_probability``."""

    traced_genes: NDArray
    """Columns of the matrix."""
    gene_traces: dict[str, NDArray]
    """Chains x draws x traced genes: ``sigma2``, ``lambda0`` and ``lambda1``."""
    traces: dict[str, NDArray]
    """Chains x draws: the log likelihood, the number of states and the hyperparameters."""
    acceptance: dict[str, NDArray]
    """By chain: the share of each Metropolis-Hastings move's proposals that was accepted."""
    seconds: dict[str, NDArray]
    """By chain: the time of ``search``, ``warmup`` and ``draws``. It varies, so is not stored."""
