"""Bayesian clustering of cells and subjects in single-cell cohorts."""

from importlib.metadata import version

from scsc import datasets, get, pl, tl
from scsc._warnings import ConvergenceWarning

__version__ = version("scsc")
__all__ = ["ConvergenceWarning", "datasets", "get", "pl", "tl"]
