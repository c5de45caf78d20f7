"""Annotations and results of an object opened by ``anndata.experimental.read_lazy``."""

from typing import Any

import pandas as pd


def in_memory(value: Any) -> Any:
    """Load lazy tables and arrays, also inside dictionaries; pass all else through."""
    if isinstance(value, dict):
        return {name: in_memory(entry) for name, entry in value.items()}
    if isinstance(value, pd.DataFrame | pd.Series):
        return value
    if hasattr(value, "to_memory"):
        return value.to_memory()
    return value.compute() if hasattr(value, "compute") else value


def column_of(table: Any, name: str) -> pd.Series:
    """One column of obs or var, without loading the others."""
    return table[name] if isinstance(table, pd.DataFrame) else in_memory(table[[name]])[name]
