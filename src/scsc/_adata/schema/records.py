"""What a two-level result stores beside the models' own dataclasses. All labels are codes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

TOOL = "two_level_cluster"
LEVELS = ("lineage", "cell_type", "subtype", "cell_state")
"""From coarse to fine. Each is a column of obs."""
NOISE = ("variance", "dropout_intercept", "dropout_slope")
SLOTS = {
    "obs": [*LEVELS, "subgroup", "confidence"],
    "obsm": ["codes", "draws", "probabilities", "X"],
    "var": ["sums_column", "marker_probability", *NOISE],
    "varm": ["state_effects", "cell_type_effects", "subgroup_effects"],
    "beside": ["markers"],
}
"""All that a fit may write."""


def slots_for(params: dict[str, Any]) -> dict[str, list[str]]:
    """Those that a fit with these arguments writes."""
    is_cohort = params["model"] == "cohort"
    unwritten = [*NOISE] if is_cohort else ["X"]
    if not is_cohort or params["cell_type_key"] is not None:
        unwritten += ["lineage", "subtype"]
    if not params["select_genes"]:
        unwritten.append("marker_probability")
    return {slot: [n for n in names if n not in unwritten] for slot, names in SLOTS.items()}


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
