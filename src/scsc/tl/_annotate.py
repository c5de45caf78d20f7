"""Name, merge and split the cell types of a fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from scsc._adata.columns import obs_column
from scsc._adata.labels import find_labels
from scsc._adata.modality import Data
from scsc._adata.schema.columns import column_at, stored_labels
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._adata.schema.slots import LEVELS
from scsc._arguments import check_choice
from scsc.tl._annotation import Edit, with_edited_subgroups, with_edited_types
from scsc.tl._cell_types import refreshed


def annotate(
    adata: Data,
    labels: Mapping[Any, Any] | str | pd.Series,
    *,
    level: str = "cell_type",
    layer: str | None = None,
    use_raw: bool = False,
    key: str = "scsc",
    mod: str | None = None,
) -> None:
    """Name, merge and split cell types, and bring all results up to date, without sampling.

    Equal names merge, and cells that are not named keep their type. What you have changed by hand
    in ``obs["scsc_cell_type"]`` or ``obs["scsc_subgroup"]`` is adopted too.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit, or a subset of its cells.
    labels
        A mapping from categories of ``level`` to names of types; the name of a column of obs with
        each cell's type; or such a column itself, of all cells or some. Missing values name
        nothing.
    level
        What the mapping's keys are: ``"lineage"``, ``"cell_type"``, ``"subtype"`` or
        ``"cell_state"``. With ``"subgroup"``, the mapping or column names the subgroups instead.
    layer, use_raw
        Where the raw counts are, if they have moved since the fit. They are read only if a column
        gives different types to the cells of one state, which is then split.
    key
        The ``key_added`` of the fit.
    mod
        The modality of a MuData.

    Returns
    -------
    ``None``. Rewrites ``obs["scsc_cell_type"]`` and all that depends on it: probabilities, effects,
    markers and every stored test. Lineages, subtypes and states stay nested with the types.

    Examples
    --------
    >>> scsc.tl.annotate(adata, {"0": "T", "3": "T", "1": "B"})
    >>> scsc.tl.annotate(adata, {"7": "Treg"}, level="subtype")
    >>> scsc.tl.annotate(adata, "my_labels")
    """
    check_choice("level", level, (*LEVELS, "subgroup"))
    result = read_two_level(adata, mod, key)
    if isinstance(labels, str):
        if level not in ("cell_type", "subgroup"):
            raise ValueError(
                f"level={level!r} says what a mapping's keys are, and has no effect on a column, "
                "which gives each cell's type. Leave it out."
            )
        edit = Edit(level, column=obs_column(adata, mod, labels))
    elif isinstance(labels, pd.Series) and _is_by_cell(labels.index, result, level):
        cells = result.adata.obs_names
        column = labels if labels.index.equals(cells) else labels.reindex(cells)
        edit = Edit("subgroup" if level == "subgroup" else "cell_type", column=column)
    elif isinstance(labels, Mapping | pd.Series):
        edit = Edit(level, mapping=dict(labels))
    else:
        raise TypeError(
            "labels must map categories to names, as {'0': 'T cell'} does, or name a column of "
            f"obs, but is a {type(labels).__name__}."
        )
    of_subgroups, of_types = (edit, Edit()) if level == "subgroup" else (Edit("subgroup"), edit)
    result = with_edited_subgroups(result, of_subgroups)
    refreshed(with_edited_types(result, of_types, layer, use_raw)).save()


def _is_by_cell(index: pd.Index, result: TwoLevelResult, level: str) -> bool:
    """Whether a Series is indexed by cells rather than by categories. Both may be numbered."""
    cells = result.adata.obs_names
    if index.equals(cells):
        return True
    if not index.isin(cells).any():
        return False
    column = column_at(result, level)[1]
    categories = [] if column is None else [*column.unique()]
    if result.has_level(level):
        categories += [*stored_labels(result, level).names]
    if (find_labels(index, categories) >= 0).all():
        return False
    if not (index.is_unique and cells.is_unique):
        raise ValueError(
            "labels cannot be matched to the cells, as their names repeat. Put the labels in a "
            "column of obs, and pass its name."
        )
    return True
