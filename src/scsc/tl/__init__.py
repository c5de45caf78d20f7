"""Tools: fit a model and store the results in the AnnData."""

from scsc.tl._differential_expression import differential_expression
from scsc.tl._enrichment import enrichment
from scsc.tl._wdmp import wdmp

__all__ = ["differential_expression", "enrichment", "wdmp"]
