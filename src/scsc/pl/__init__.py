"""Plots of stored results."""

from scsc.pl._composition import composition
from scsc.pl._density import density
from scsc.pl._differential_expression import differential_expression
from scsc.pl._effects import effects
from scsc.pl._embedding import embedding
from scsc.pl._gene_clusters import gene_clusters
from scsc.pl._psi import psi
from scsc.pl._similarity import similarity
from scsc.pl._state_tree import state_tree
from scsc.pl._subject_loadings import subject_loadings
from scsc.pl._subjects import subjects
from scsc.pl._trace import trace
from scsc.pl._two_level_cluster import two_level_cluster
from scsc.pl._wdmp import wdmp

__all__ = [
    "composition",
    "density",
    "differential_expression",
    "effects",
    "embedding",
    "gene_clusters",
    "psi",
    "similarity",
    "state_tree",
    "subject_loadings",
    "subjects",
    "trace",
    "two_level_cluster",
    "wdmp",
]
