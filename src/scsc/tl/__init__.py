"""Tools: fit a model and store the results in the AnnData."""

from scsc.tl._annotate import annotate
from scsc.tl._differential_expression import differential_expression
from scsc.tl._enrichment import enrichment
from scsc.tl._ingest import ingest
from scsc.tl._merge_states import merge_states
from scsc.tl._two_level_cluster import two_level_cluster
from scsc.tl._wdmp import wdmp

__all__ = [
    "annotate",
    "differential_expression",
    "enrichment",
    "ingest",
    "merge_states",
    "two_level_cluster",
    "wdmp",
]
