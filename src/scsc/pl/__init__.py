"""Plots of stored results."""

from scsc.pl._density import density
from scsc.pl._psi import psi

__all__ = ["density", "psi"]
