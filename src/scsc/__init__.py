"""Bayesian clustering of cells and subjects in single-cell cohorts."""

from importlib.metadata import version

from scsc import datasets, get, pl, tl
from scsc._priors import TwoLevelPriors
from scsc._warnings import ConvergenceWarning
from scsc._wdmp.priors import WdmpPriors

__version__ = version("scsc")
__all__ = ["ConvergenceWarning", "TwoLevelPriors", "WdmpPriors", "datasets", "get", "pl", "tl"]
