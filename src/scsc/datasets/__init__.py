"""Simulated and public data."""

from scsc.datasets._brain_sex_genes import brain_sex_genes
from scsc.datasets._cpp import cpp
from scsc.datasets._kang import kang
from scsc.datasets._simulate_cohort import simulate_cohort
from scsc.datasets._simulate_grouped import simulate_grouped
from scsc.datasets._simulate_wu_luo import simulate_wu_luo

__all__ = [
    "brain_sex_genes",
    "cpp",
    "kang",
    "simulate_cohort",
    "simulate_grouped",
    "simulate_wu_luo",
]
