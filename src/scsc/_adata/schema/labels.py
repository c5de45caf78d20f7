"""Names for a fit's codes, which follow what the user does to the columns of obs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.columns import not_found
from scsc._adata.labels import categories_of, find_labels
from scsc._adata.schema.entries import Entries


@dataclass(frozen=True)
class Labels:
    """The types, states, subgroups or subjects of a fit."""

    names: NDArray
    """By code, as strings."""
    order: NDArray
    """The codes in the user's order."""
    column: str
    """Where they stand in obs."""

    def __len__(self) -> int:
        return len(self.names)

    @property
    def rank(self) -> NDArray:
        """By code, its place in the user's order."""
        return np.argsort(self.order)

    def categorical(self, codes: NDArray) -> pd.Categorical:
        """The names of some codes, with the categories in the user's order; -1 is missing."""
        return as_categorical(np.append(self.rank, -1)[codes], self.names[self.order])

    def code(self, name: object) -> int:
        (code,) = find_labels([name], self.names)
        if code < 0:
            raise not_found(name, f"obs[{self.column!r}]", self.names[self.order])
        return int(code)


def numbered(n: int) -> NDArray:
    """The names "0", "1", ..."""
    return np.arange(n).astype(str).astype(object)


def fresh_names(names: NDArray, n: int) -> NDArray:
    """The next ``n`` numbers that are not among the names."""
    offered = numbered(2 * len(names) + n)[len(names) :]
    return offered[find_labels(offered, names) < 0][:n]


def as_names(labels: Iterable[object]) -> NDArray:
    """Strings in a form that every version of anndata can save."""
    return np.array([str(label) for label in labels], dtype=object)


def as_categorical(codes: NDArray, names: NDArray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))


def follow(column: pd.Series, codes: NDArray, names: NDArray, name: str) -> Labels | None:
    """What the column called ``name`` has made of the stored ``names``, given its rows' codes.

    None if it has changed in more than its names and their order.
    """
    seen = categories_of(column, allow_missing=True, warn=False)
    place = np.full(len(names), -1)
    place[codes] = seen.codes
    present = np.flatnonzero(place >= 0)
    if (seen.codes < 0).any() or len(present) != len(seen.names):
        return None
    if (place[codes] != seen.codes).any():
        return None
    current = as_names(names)
    current[present] = seen.names[place[present]]
    listed = seen.names
    if len(present) < len(names):
        listed = as_names(getattr(column.dtype, "categories", listed))
        _name_absent(current, place < 0, listed)
    position = find_labels(current, listed)
    known = np.flatnonzero(position >= 0)
    # Labels that the column has lost keep their places, and the others fill the rest in order.
    order = np.arange(len(names))
    order[known] = known[np.argsort(position[known])]
    return Labels(current, order, name)


def _name_absent(names: NDArray, absent: NDArray, categories: NDArray) -> None:
    """Labels without cells take the unused categories, or else keep their stored names."""
    unused = categories[find_labels(categories, names[~absent]) < 0]
    lost = np.flatnonzero(absent & (find_labels(names, unused) < 0))
    new = unused[find_labels(unused, names[absent]) < 0]
    if len(new) == len(lost):
        names[lost] = new
        return
    for code in lost:
        while np.count_nonzero(names == names[code]) > 1:
            names[code] += " (absent)"


def stored_names(entries: Entries, level: str) -> NDArray:
    """The names by code, as they were last written."""
    path = ("cell_types",) if level == "cell_type" else ("names", level)
    return np.asarray(entries.find(*path), dtype=object)


def store_names(entries: Entries, level: str, names: NDArray | pd.Index) -> None:
    if level == "cell_type":
        entries.uns["cell_types"] = as_names(names)
    else:
        entries.uns["names"] = {**entries.uns.get("names", {}), level: as_names(names)}
