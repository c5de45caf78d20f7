"""Simulated and public data."""

from scsc.datasets._simulate_cohort import simulate_cohort
from scsc.datasets._simulate_wu_luo import simulate_wu_luo

__all__ = ["simulate_cohort", "simulate_wu_luo"]
