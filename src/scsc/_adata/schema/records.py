"""What a two-level result stores beside the models' own dataclasses. All labels are codes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scsc._adata.schema.slots import LEVELS


@dataclass(frozen=True)
class SumRows:
    """A view of the stored ``Sums`` that leaves the counts unread."""

    subject: NDArray
    label: NDArray
    n_cells: NDArray
    size: NDArray


@dataclass(frozen=True, kw_only=True)
class States:
    """What each state belongs to. It is stored beside the tree."""

    state_type: NDArray
    state_lineage: NDArray | None = None
    state_subtype: NDArray | None = None
    origin: NDArray
    """The model's state: itself, unless ``annotate`` has split it off another."""
    fitted_type: NDArray
    """Its type when the subjects were fitted."""
    fitted_subtype: NDArray

    @property
    def levels(self) -> dict[str, NDArray]:
        """Each state's code, at the levels that the fit has."""
        own = np.arange(len(self.origin))
        codes = self.state_lineage, self.state_type, self.state_subtype, own
        return {level: x for level, x in zip(LEVELS, codes, strict=True) if x is not None}

    def changed(self, change: Callable[[NDArray], NDArray]) -> States:
        """With each of its arrays changed alike."""
        kept = {name: codes for name, codes in vars(self).items() if codes is not None}
        return States(**{name: change(codes) for name, codes in kept.items()})


@dataclass(frozen=True, kw_only=True)
class Subgroups:
    """By subject, as in obs. The user may have changed them since the fit."""

    point: NDArray
    confidence: NDArray
    draws: NDArray | None = None
    """Chains x draws x subjects, unless the model's own record holds them."""
    similarity: NDArray | None = None
    """What format 1 kept in place of the draws."""
    as_fitted: bool = True


@dataclass(frozen=True, kw_only=True)
class StoredTraces:
    """The kept draws, each array chains x draws x ... They are by state, as types may change."""

    genes: tuple[str, ...]
    state_effects: NDArray
    """... x traced genes x the model's states."""
    state_shares: NDArray | None = None
    subgroup_effects: NDArray | None = None
    """... x traced genes x subgroups, where the sampler draws them."""
    names: tuple[str, ...]
    """Of all other quantities."""
    values: NDArray
    agreement: dict[str, float]
    """By partition, the lowest adjusted Rand index between the chains' own estimates, if any."""
