"""Stored results as tidy tables."""

from scsc.get._composition import composition
from scsc.get._diagnostics import diagnostics
from scsc.get._similarity import similarity
from scsc.get._subjects import subjects
from scsc.get._trace import trace

__all__ = ["composition", "diagnostics", "similarity", "subjects", "trace"]
