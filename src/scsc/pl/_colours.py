"""The colours that scanpy gives to columns of obs, found without writing to the object."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray

from scsc._adata.by_subject import varying_groups
from scsc._adata.columns import has_column, obs_column
from scsc._adata.labels import find_labels, is_quantity, numbers_of
from scsc._adata.lazy import in_memory
from scsc._adata.modality import Data, modality
from scsc._adata.schema.labels import Labels
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.slots import colours_name

if TYPE_CHECKING:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Colormap

MISSING = "lightgray"
DOWN, UP = "#2166ac", "#b2182b"


class Colouring(NamedTuple):
    """Some items, coloured by one variable."""

    title: str
    values: NDArray
    """Per item, its place in the palette or -1; without a palette, a number or NaN."""
    palette: dict[str, Any] | None = None
    colour_map: Colormap | None = None

    def take(self, items: NDArray) -> Colouring:
        return self._replace(values=self.values[items])

    @property
    def colours(self) -> NDArray:
        """Items x RGBA."""
        from matplotlib.colors import to_rgba_array

        if self.palette is None:
            return self.scale.to_rgba(self.values)
        return to_rgba_array([*self.palette.values(), MISSING])[self.values]

    @property
    def legend(self) -> dict[str, Any]:
        """The colour of each label in use. Numbers have a scale instead."""
        if self.palette is None:
            return {}
        entries = [*self.palette.items(), ("NA", MISSING)]
        return dict(entries[code] for code in np.unique(self.values % len(entries)))

    @property
    def scale(self) -> ScalarMappable:
        from matplotlib import colormaps, rcParams
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        low, high = np.nanmin(self.values), np.nanmax(self.values)
        limits = (low, high) if low < high else (low - 0.5, high + 0.5)
        colour_map = (self.colour_map or colormaps[rcParams["image.cmap"]]).with_extremes(
            bad=MISSING
        )
        return ScalarMappable(Normalize(*limits), colour_map)


def of_labels(title: str, codes: NDArray, palette: dict[str, Any]) -> Colouring:
    """Colour by position in the palette; -1 is missing."""
    return Colouring(title, np.asarray(codes, np.intp), palette)


def of_numbers(title: str, values: NDArray) -> Colouring:
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return of_labels(title, np.full(len(values), -1), {})
    return Colouring(title, np.where(is_finite, values, np.nan))


def of_fitted(data: Data, mod: str | None, title: str, labels: Labels, codes: NDArray) -> Colouring:
    """Colour by a fit's codes, with the legend in the user's order."""
    palette = palette_of(data, mod, labels.column, labels.names[labels.order])
    return of_labels(title, labels.rank[codes], palette)


def colour_by(
    data: Data, mod: str | None, name: str, rows: NDArray, title: str | None = None
) -> Colouring:
    """Colour some cells by a column of obs; a row of -1 is a missing value."""
    column = obs_column(data, mod, name)
    if is_quantity(column):
        return of_numbers(title or name, np.append(numbers_of(column), np.nan)[rows])
    labels = _as_categorical(column)
    codes = np.append(labels.codes, -1)[rows]
    return of_labels(title or name, codes, _palette(data, mod, name, labels.categories))


def colour_groups_by(data: Data, mod: str | None, name: str, groups: NDArray) -> Colouring:
    """Colour the groups 0, 1, ... of cells. Numbers are averaged."""
    column = obs_column(data, mod, name)
    if is_quantity(column):
        means = pd.Series(numbers_of(column)).groupby(groups).mean()
        return of_numbers(name, means.reindex(range(groups.max() + 1)).to_numpy())
    if len(varying_groups(column, groups)):
        raise ValueError(
            f"obs[{name!r}] varies within a subject or group, so it cannot colour one. Choose a "
            "column that is constant within each, or a numeric one."
        )
    a_cell = np.full(groups.max() + 1, -1)
    a_cell[groups] = np.arange(len(groups))
    return colour_by(data, mod, name, a_cell)


def subject_colours(
    result: TwoLevelResult, subjects: Iterable[str], columns: Iterable[str]
) -> list[Colouring]:
    """Colour some subjects at hand by their subgroup, and then by each column."""
    data, mod, codes = result.data, result.mod, find_labels(subjects, result.subjects.names)
    return [
        of_fitted(data, mod, "Subgroup", result.subgroups, result.subgroup_of_subject[codes]),
        *(
            colour_groups_by(data, mod, name, result.subject_of_cell).take(codes)
            for name in columns
        ),
    ]


def palette_of(data: Data, mod: str | None, name: str, labels: Iterable[str]) -> dict[str, Any]:
    """The colours of labels that belong to the column ``name``, which a subset may lack."""
    labels = [str(label) for label in labels]
    if has_column(data, mod, name):
        categories = _as_categorical(obs_column(data, mod, name)).categories
        places = find_labels(labels, categories)
        if np.count_nonzero(places >= 0) == min(len(labels), len(categories)):
            colours = [*_colours(data, mod, name, len(categories)), MISSING]
            return {label: colours[place] for label, place in zip(labels, places, strict=True)}
    return _palette(data, mod, name, labels)


def default_palette(labels: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(map(str, labels), _default_colours(len(labels)), strict=True))


def brightness(colours: NDArray) -> NDArray:
    """Of RGBA along the last axis, from 0 to 1."""
    return colours @ np.array([0.3, 0.59, 0.11, 0])


def _default_colours(n: int) -> list[Any]:
    """What scanpy chooses when nothing is stored; it has no public function for this."""
    from matplotlib import rcParams

    colours = rcParams["axes.prop_cycle"].by_key()["color"]
    if n > len(colours):
        from scanpy import plotting

        palettes = getattr(plotting, "legacy", plotting).palettes  # They moved in scanpy 1.13.
        choices = palettes.default_20, palettes.default_28, palettes.default_102
        colours = next((choice for choice in choices if len(choice) >= n), ["grey"] * n)
    return colours[:n]


def _as_categorical(column: pd.Series) -> pd.Categorical:
    """With the categories in the order that scanpy would give them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    labels = pd.Categorical(column)
    return labels.reorder_categories(natsorted(labels.categories))


def _colours(data: Data, mod: str | None, name: str, n: int) -> list[Any]:
    from matplotlib.colors import is_color_like

    # These entries are scanpy's and the user's, and no part of a result.
    for uns in (modality(data, mod).uns, data.uns):
        stored = list(in_memory(uns.get(colours_name(name), ())))
        if len(stored) >= n and all(map(is_color_like, stored)):
            return stored[:n]
    return _default_colours(n)


def _palette(data: Data, mod: str | None, name: str, labels: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(map(str, labels), _colours(data, mod, name, len(labels)), strict=True))
