"""The columns of obs that a two-level fit wrote, as the user may since have edited them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scsc._adata.columns import has_column, obs_column
from scsc._adata.lazy import in_memory
from scsc._adata.schema.labels import Labels, as_names, follow, stored_names
from scsc._adata.schema.slots import colours_name, full_name

if TYPE_CHECKING:
    from scsc._adata.schema.result import TwoLevelResult


def column_at(result: TwoLevelResult, level: str) -> tuple[str, pd.Series | None]:
    """The name of a level's column of obs, and the column unless it has been removed."""
    if level != "subject":
        column = result.entries.obs.get(level)
        return full_name(result.key, level), None if column is None else pd.Series(column)
    name = result.params["subject_key"]
    is_there = has_column(result.data, result.mod, name)
    return name, obs_column(result.data, result.mod, name) if is_there else None


def colours_of(result: TwoLevelResult, name: str, column: pd.Series) -> dict[str, str]:
    """By category, the colours that scanpy has stored for a column, if they fit it."""
    categories = as_names(getattr(column.dtype, "categories", ()))
    colours = list(in_memory(result.adata.uns.get(colours_name(name), ())))
    return dict(zip(categories, colours, strict=False)) if len(colours) >= len(categories) else {}


def keep_colours(result: TwoLevelResult, by_level: dict[str, list[str]]) -> None:
    """Have these written with the columns, in the order of their categories."""
    result.entries.colours |= by_level


def stored_labels(result: TwoLevelResult, level: str) -> Labels:
    names = stored_names(result.entries, level)
    return Labels(names, np.arange(len(names)), column_at(result, level)[0])


def followed(result: TwoLevelResult, level: str) -> Labels | None:
    """A level's names in obs, or None if the user has also moved cells there."""
    stored, column = stored_labels(result, level), column_at(result, level)[1]
    if column is None:
        return stored
    return follow(column, result.codes(level), stored.names, stored.column)


def read_labels(result: TwoLevelResult, level: str) -> Labels:
    """As ``followed``, but refuses such edits."""
    if (labels := followed(result, level)) is not None:
        return labels
    name = column_at(result, level)[0]
    key = "" if result.key == "scsc" else f", key={result.key!r}"
    cure = {
        "subject": "Restore it, or run scsc.tl.two_level_cluster again.",
        "subgroup": f"Adopt it with scsc.tl.annotate(adata, {name!r}, level='subgroup'{key}).",
        "cell_type": f"Adopt it with scsc.tl.annotate(adata, {name!r}{key}).",
    }.get(
        level,
        f"Make its labels the cell types with scsc.tl.annotate(adata, {name!r}{key}), or restore "
        f"it with scsc.tl.annotate(adata, {{}}{key}).",
    )
    raise ValueError(
        f"obs[{name!r}] no longer matches the stored result: labels were merged, moved or removed "
        f"since the fit. {cure}"
    )
