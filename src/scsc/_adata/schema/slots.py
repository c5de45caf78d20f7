"""Every slot of an AnnData that a result takes, and what it is called there.

Entries have short names: ``obs["cell_type"]`` is stored as ``obs["<key>_cell_type"]``. The slot
"beside" stands for ``uns["<key>_<name>"]``, where scanpy looks. All else lies in ``uns[key]``.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from anndata import AnnData

FORMAT_VERSION = 2

Slots = Mapping[str, Sequence[str]]
"""Short names, by slot."""

TWO_LEVEL = "two_level_cluster"
LEVELS = ("lineage", "cell_type", "subtype", "cell_state")
"""From coarse to fine. Each is a column of obs."""
_NOISE = ("variance", "dropout_intercept", "dropout_slope")
TWO_LEVEL_SLOTS = {
    "obs": [*LEVELS, "subgroup", "confidence"],
    "obsm": ["codes", "draws", "probabilities", "X"],
    "var": ["sums_column", "marker_probability", *_NOISE],
    "varm": ["state_effects", "cell_type_effects", "subgroup_effects"],
    "beside": ["markers"],
}
"""All that a fit may write."""

WDMP_SLOTS = {
    "obs": {"obs": ["cluster", "raw_cluster", "confidence"], "obsm": ["draws"]},
    "genes": {"varm": ["cluster", "raw_cluster", "confidence", "draws", "expression"]},
}
"""By the argument ``cluster``."""

SIGNATURES = (("draws", "confidence", "cell_state"), ("draws", "confidence", "raw_cluster"))
"""For each tool, slots that no one else would write together."""


def two_level_slots(params: Mapping[str, Any]) -> Slots:
    """Those that a fit with these arguments writes."""
    is_cohort = params["model"] == "cohort"
    unwritten = [*_NOISE] if is_cohort else ["X"]
    if not is_cohort or params.get("cell_type_key") is not None:
        unwritten += ["lineage", "subtype"]
    if not params["select_genes"]:
        unwritten.append("marker_probability")
    return {
        slot: [name for name in names if name not in unwritten]
        for slot, names in TWO_LEVEL_SLOTS.items()
    }


def full_name(key: str, name: str) -> str:
    """What an entry is called in the object. An embedding is named as in scanpy."""
    return f"X_{key}" if name == "X" else f"{key}_{name}"


def colours_name(column: str) -> str:
    """Where scanpy keeps a column's colours in uns."""
    return f"{column}_colors"


def container(adata: AnnData, slot: str) -> Any:
    return adata.uns if slot == "beside" else getattr(adata, slot)


def slot_label(slot: str, name: str) -> str:
    return f"{'uns' if slot == 'beside' else slot}[{name!r}]"
