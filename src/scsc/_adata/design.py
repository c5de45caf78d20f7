"""From a user's names of columns to the design of a test."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.labels import find_labels
from scsc._adata.schema.differential import FITTED, stored_credible
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.variables import Variables
from scsc._differential.result import REST, Design


def fitted_design(result: TwoLevelResult, groupby: str, included: NDArray) -> Design:
    """The default comparison of the fit's own types or subgroups, among some subjects."""
    if groupby == "subgroup":
        group = np.where(included, result.subgroup_of_subject, -1)
        return Design(groupby, group, _first(result.subgroups.order, group))
    is_credible = stored_credible(result) is not None and result.types_as_fitted is not None
    reference = int(result.cell_types.order[0]) if is_credible else REST
    return Design(groupby, np.where(included, 0, -1), reference)


def read_design(
    result: TwoLevelResult,
    groupby: str,
    reference: object,
    covariates: Sequence[str],
    donor_key: str | None,
) -> Design:
    """Subjects that have no cells left are left out."""
    variables = Variables(result)
    if groupby in FITTED:
        design = fitted_design(result, groupby, result.cells_at_hand > 0)
        if reference is not None:
            labels = result.labels(groupby)
            is_rest = groupby == "cell_type" and reference == "rest"
            design = replace(design, reference=REST if is_rest else _code(reference, labels.names))
    else:
        names = variables.factors(groupby.removeprefix("obs:"))
        named = reference if len(names) == 1 else None
        columns = [variables.read(name, is_tested=True, reference=named) for name in names]
        if len(columns) == 1 and _is_labels(columns[0]):
            design = _groups(variables, groupby, columns[0], reference)
        else:
            design = _terms(variables, groupby, columns, reference)
    if design.terms is None and len(np.unique(design.group[design.group >= 0])) > 2:
        design = replace(design, any_of=design.group)
    adjusted = {str(i): _covariate(variables, name) for i, name in enumerate(covariates)}
    donor = None if donor_key is None else _codes(variables, variables.labels(donor_key))
    return replace(design, covariates=adjusted, donor=donor)


def _groups(variables: Variables, groupby: str, column: pd.Series, reference: object) -> Design:
    names = column.cat.categories
    group = variables.spread(column.cat.codes.to_numpy(np.intp), -1)
    code = 0 if reference is None else _code(reference, names)
    return Design(groupby, group, code, tuple(names))


def _terms(
    variables: Variables, groupby: str, columns: list[pd.Series], reference: object
) -> Design:
    """A slope, or the highest terms of an interaction, adjusted for all that are below them."""
    for column in columns:
        if column.nunique() < 2:
            raise ValueError(
                f"obs[{column.name!r}] is the same in all subjects, so it has no effect to test."
            )
    columns = _with_references(columns, reference)
    lower, highest = _expand(columns)
    # formulaic varies the first factor fastest.
    levels = [c.cat.categories[1:] if _is_labels(c) else [c.name] for c in reversed(columns)]
    baselines = [c.cat.categories[0] if _is_labels(c) else "per unit" for c in columns]
    any_of = None
    if highest.shape[1] > 1 and all(map(_is_labels, columns)):
        cells = np.column_stack([column.cat.codes for column in columns])
        any_of = variables.spread(np.unique(cells, axis=0, return_inverse=True)[1].ravel())
    return Design(
        groupby,
        variables.spread(np.zeros(len(highest), np.intp), -1),
        names=tuple(":".join(map(str, reversed(name))) for name in product(*levels)),
        terms=variables.spread(highest),
        main_effects=variables.spread(lower) if lower.size else None,
        any_of=any_of,
        baseline=":".join(baselines),
    )


def _expand(columns: list[pd.Series]) -> tuple[NDArray, NDArray]:
    """The model matrix of ``a * b`` without its intercept: the lower terms, and the highest."""
    from formulaic import model_matrix

    # Centred, or the product with a year would be all but a copy of the other factor.
    frame = pd.DataFrame(
        {f"x{i}": c.array if _is_labels(c) else (c - c.mean()).array for i, c in enumerate(columns)}
    )
    matrix = model_matrix(" * ".join(frame), frame, output="numpy", context={})
    highest = list(matrix.model_spec.term_slices.values())[-1]
    values = np.asarray(matrix, dtype=float)
    return values[:, 1 : highest.start], values[:, highest]


def _with_references(columns: list[pd.Series], reference: object) -> list[pd.Series]:
    """Each level that ``reference`` names comes first in its column."""
    if reference is None:
        return columns
    places = [i for i, column in enumerate(columns) if _is_labels(column)]
    if not places:
        raise ValueError(
            f"A quantity has a slope, and no reference. To compare each value of "
            f"obs[{columns[0].name!r}] with {reference!r}, store it as a category, or pass "
            f"'C({columns[0].name})'."
        )
    wanted = str(reference).split(":") if len(places) > 1 else [reference]
    if len(wanted) != len(places):
        wanted = [reference]
        has_it = [i for i in places if find_labels(wanted, columns[i].cat.categories)[0] >= 0]
        places = (has_it or places)[:1]
    columns = list(columns)
    for place, level in zip(places, wanted, strict=True):
        names = columns[place].cat.categories
        first = _code(level, names)
        columns[place] = columns[place].cat.reorder_categories([names[first], *names.delete(first)])
    return columns


def _covariate(variables: Variables, term: str) -> NDArray:
    columns = [variables.read(name) for name in variables.factors(term)]
    if len(columns) > 1:
        return variables.spread(np.hstack(_expand(columns)))
    if _is_labels(columns[0]):
        return _codes(variables, columns[0])
    return variables.spread(columns[0].to_numpy()[:, None])


def _codes(variables: Variables, labels: pd.Series) -> NDArray:
    """By first appearance, so that the spelling of the labels cannot matter."""
    return variables.spread(pd.factorize(labels)[0])


def _code(reference: object, names: Iterable[str]) -> int:
    (code,) = find_labels([reference], names)
    if code < 0:
        raise ValueError(f"reference must be one of {list(names)}, not {reference!r}.")
    return int(code)


def _first(order: NDArray, group: NDArray) -> int:
    """The first code in ``order`` that has subjects."""
    return int(order[np.isin(order, group).argmax()])


def _is_labels(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)
