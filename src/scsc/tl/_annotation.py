"""From the user's names to new types, levels and subgroups."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.by_subject import per_subject
from scsc._adata.labels import Groups, categories_of, find_labels
from scsc._adata.schema.columns import colours_of, column_at, followed, keep_colours, stored_labels
from scsc._adata.schema.labels import Labels, as_names, fresh_names
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.writing import with_subgroups, with_tree, with_types
from scsc._adata.variables import Variables
from scsc._posterior.partitions import match_share
from scsc.tl._split_states import split_states

_MOST_TYPES = 1000


class Edit(NamedTuple):
    """A mapping from the categories of ``level``, a column, or neither."""

    level: str = "cell_type"
    mapping: dict[Any, Any] | None = None
    column: pd.Series | None = None


def with_edited_types(
    result: TwoLevelResult, edit: Edit, layer: str | None, use_raw: bool
) -> TwoLevelResult:
    """The new types, with the other levels nested around them."""
    cells, of_state, names = _named(result, "cell_type", edit)
    states = _current(result, "cell_state")
    coarse_and_fine = {
        level: _current(result, level)
        for level in ("lineage", "subtype")
        if result.has_level(level)
    }
    colours = _colours(result, edit, cells, names)
    if (of_state[result.state_of_cell] != cells).any():
        result, of_state = split_states(result, cells, of_state, states.names, layer, use_raw)
    elif followed(result, "cell_state") is None:
        result = with_tree(result, result.tree, result.state_record, states.names)
    levels = {"cell_type": (of_state, names)}
    sizes = result.cells_by_state.sum(axis=0)
    for level, labels in coarse_and_fine.items():
        nest = _nested_lineages if level == "lineage" else _nested_subtypes
        codes = labels.rank[result.of_state(level)]
        levels[level] = nest(codes, labels.names[labels.order], of_state, sizes)
    result = with_types(result, levels)
    keep_colours(result, colours)
    return result


def with_edited_subgroups(result: TwoLevelResult, edit: Edit) -> TwoLevelResult:
    """The new subgroups. The draws stay, so confidence is how well they support the new ones."""
    if not edit.mapping and edit.column is None and followed(result, "subgroup") is not None:
        return result
    cells, point, names = _named(result, "subgroup", edit)
    name = column_at(result, "subgroup")[0] if edit.column is None else edit.column.name
    subjects = Variables(result).subjects
    per_subject(pd.Series(cells, name=name), subjects, "A subgroup holds whole subjects.")
    colours = _colours(result, edit, cells, names)
    record, order = result.subgroup_record, np.arange(len(names))
    pairs = np.unique(np.column_stack([record.point, point]), axis=0)
    if len(pairs) == len(names) == record.point.max() + 1:
        # Only the names have changed, so all that is stored by code still holds.
        names, order = names[pairs[:, 1]], np.argsort(pairs[:, 1])
    else:
        draws = result.subgroup_draws
        confidence = np.full(len(point), np.nan) if draws is None else match_share(draws, point)
        record = replace(record, point=point, confidence=confidence, as_fitted=False)
    result = with_subgroups(result, record, Labels(names, order, name))
    keep_colours(result, colours)
    return result


def _named(result: TwoLevelResult, level: str, edit: Edit) -> tuple[NDArray, NDArray, NDArray]:
    """The new codes of the cells and of their parts (states or subjects), and the codes' names."""
    is_type = level == "cell_type"
    part = result.state_of_cell if is_type else result.subject_of_cell
    old = result.state_type if is_type else result.subgroup_of_subject
    (own_name, own), labels = column_at(result, level), followed(result, level)
    if labels is not None:
        names, of_part = list(labels.names[labels.order]), labels.rank[old]
        cells = of_part[part]
    else:  # Edited by hand. What has no label there goes with most of its old type or subgroup.
        seen, stored = categories_of(own, allow_missing=True), stored_labels(result, level).names
        names = [*seen.names, *stored]
        of_part = _commonest(old[part], seen.codes, len(seen.names) + np.arange(len(stored)))[old]
        cells = np.where(seen.codes >= 0, seen.codes, of_part[part])

    if edit.column is not None:
        given = _column_labels(edit.column)
        cells = np.where(given.codes >= 0, given.codes, cells + len(given.names))
        names, of_part = [*given.names, *names], of_part + len(given.names)
    elif edit.mapping and edit.level == level:
        renamed = _mapped(edit.mapping, Labels(as_names(names), np.arange(len(names)), own_name))
        same = find_labels(names, names)  # A name may stand in both the column and the store.
        names = [renamed.get(code, name) for code, name in zip(same, names, strict=True)]
    elif edit.mapping:
        for code, name in _mapped(edit.mapping, result.labels(edit.level)).items():
            named = result.of_state(edit.level) == code
            of_part[named], cells[named[part]] = len(names), len(names)
            names.append(name)

    first = len(names) - 1 - find_labels(names, names[::-1])
    cells, of_part = first[cells], first[of_part]
    if edit.column is not None:  # Parts without cells at hand follow a unanimous type or subgroup.
        agreed = _commonest(old[part], cells, np.full(old.max() + 1, -1))
        agreed[old[part][agreed[old[part]] != cells]] = -1
        of_part = np.where(agreed[old] >= 0, agreed[old], of_part)
    of_part = _commonest(part, cells, of_part)
    used = np.union1d(cells, of_part)
    return np.searchsorted(used, cells), np.searchsorted(used, of_part), as_names(names)[used]


def _column_labels(column: pd.Series) -> Groups:
    given = categories_of(column, allow_missing=True)
    if len(given.names) > min(_MOST_TYPES, max(len(column) / 2, 1)):
        raise ValueError(
            f"obs[{column.name!r}] has {len(given.names):,} different values, too many for names "
            "of types or subgroups. Pass a column of labels."
        )
    return given


def _mapped(mapping: dict[Any, Any], labels: Labels) -> dict[int, str]:
    """The new names by code."""
    given = {labels.code(old): new for old, new in mapping.items()}
    if odd := [new for new in given.values() if not pd.api.types.is_scalar(new)]:
        raise TypeError(f"labels must map each category to one name, not to {odd[0]!r}.")
    given = {code: new for code, new in given.items() if not pd.isna(new)}
    column = pd.Series(list(given.values()), dtype=object)
    codes, names = categories_of(column, allow_missing=True, warn=False)
    if (codes < 0).any():
        raise ValueError(
            f"The name {column[codes.argmin()]!r} would be read as a missing label. Choose "
            "another, such as 'unknown'."
        )
    return dict(zip(given, names[codes], strict=True))


def _commonest(
    groups: NDArray, values: NDArray, default: NDArray, weights: NDArray | None = None
) -> NDArray:
    """Per group, its most frequent value that is not -1; ``default`` if it has none."""
    table = np.zeros((len(default), values.max(initial=0) + 2))
    np.add.at(table, (groups, values), 1 if weights is None else weights + 1e-9)
    return np.where(table[:, :-1].any(axis=1), table[:, :-1].argmax(axis=1), default)


def _current(result: TwoLevelResult, level: str) -> Labels:
    return followed(result, level) or stored_labels(result, level)


def _nested_lineages(
    lineage: NDArray, names: NDArray, state_type: NDArray, sizes: NDArray
) -> tuple[NDArray, NDArray]:
    """Each type goes to the lineage of most of its cells."""
    of_type = _commonest(state_type, lineage, np.zeros(state_type.max() + 1, int), sizes)
    used, codes = np.unique(of_type[state_type], return_inverse=True)
    return codes, names[used]


def _nested_subtypes(
    subtype: NDArray, names: NDArray, state_type: NDArray, sizes: NDArray
) -> tuple[NDArray, NDArray]:
    """A subtype stays with most of its cells, and its other parts become new subtypes."""
    main_type = _commonest(subtype, state_type, np.zeros(len(names), int), sizes)
    moved = main_type[subtype] != state_type
    pairs, new = np.unique((subtype * len(subtype) + state_type)[moved], return_inverse=True)
    codes = subtype.copy()
    codes[moved] = len(names) + new
    return codes, np.concatenate([names, fresh_names(names, len(pairs))])


def _colours(
    result: TwoLevelResult, edit: Edit, new: NDArray, names: NDArray
) -> dict[str, list[str]]:
    """Those of the user's column, or else each new label's main source's, if no two are alike."""
    level = "subgroup" if edit.level == "subgroup" else "cell_type"
    column_name, column = column_at(result, level)
    if edit.column is not None:
        given = colours_of(result, str(edit.column.name), edit.column)
        if all(name in given for name in names):
            return {level: [given[name] for name in names]}
    if column is None or not (palette := colours_of(result, column_name, column)):
        return {}
    sources = _commonest(new, column.cat.codes.to_numpy(int), np.full(len(names), -1))
    if sources.min() < 0 or len(set(sources)) < len(sources):
        return {}
    return {level: [palette[name] for name in as_names(column.cat.categories)[sources]]}
