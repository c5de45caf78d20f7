"""Stored results as tidy tables."""

from scsc.get._cell_types import cell_types
from scsc.get._composition import composition
from scsc.get._density import density
from scsc.get._diagnostics import diagnostics
from scsc.get._differential_composition import differential_composition
from scsc.get._differential_expression import differential_expression
from scsc.get._pseudobulk import pseudobulk
from scsc.get._psi import psi
from scsc.get._similarity import similarity
from scsc.get._subject_associations import subject_associations
from scsc.get._subject_axes import subject_axes
from scsc.get._subject_loadings import subject_loadings
from scsc.get._subjects import subjects
from scsc.get._trace import trace

__all__ = [
    "cell_types",
    "composition",
    "density",
    "diagnostics",
    "differential_composition",
    "differential_expression",
    "pseudobulk",
    "psi",
    "similarity",
    "subject_associations",
    "subject_axes",
    "subject_loadings",
    "subjects",
    "trace",
]
