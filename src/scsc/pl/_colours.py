"""The colours that scanpy gives to columns of obs, found without writing to the object."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.typing import NDArray

from scsc._adata.columns import obs_column
from scsc._adata.lazy import in_memory
from scsc._adata.modality import Data, modality

MISSING = "lightgray"
_NUMBERS_IN_LEGEND = 4


class Colouring(NamedTuple):
    """Some items, coloured by one variable."""

    title: str
    colours: NDArray
    """Items x RGBA."""
    legend: dict[str, Any]
    """The colour of each label."""


def colour_by(
    data: Data, mod: str | None, name: str, rows: NDArray, title: str | None = None
) -> Colouring:
    """Colour some cells by a column of obs; a row of -1 is a missing value."""
    column = obs_column(data, mod, name)
    if is_quantity(column):
        values = column.to_numpy(float, na_value=np.nan)
        return of_numbers(title or name, np.append(values, np.nan)[rows])
    labels = _as_categorical(column)
    codes = np.append(labels.codes, -1)[rows]
    return of_labels(title or name, codes, _palette(data, mod, name, labels.categories))


def palette_of(data: Data, mod: str | None, name: str, labels: Iterable[str]) -> dict[str, Any]:
    """The colours of stored labels, which the column ``name`` held when they were fitted."""
    labels = [str(label) for label in labels]
    if name in modality(data, mod).obs.columns or name in data.obs.columns:
        palette = _palette(data, mod, name, _as_categorical(obs_column(data, mod, name)).categories)
        if set(palette) <= set(labels):  # A subset may have lost some.
            return {label: palette.get(label, MISSING) for label in labels}
    # The user has renamed the categories, or the labels never were a column.
    return _palette(data, mod, name, labels)


def of_labels(title: str, codes: NDArray, palette: dict[str, Any]) -> Colouring:
    """Colour by position in the palette; -1 is missing. The legend has the labels in use."""
    from matplotlib.colors import to_rgba_array

    entries = [*palette.items(), ("NA", MISSING)]
    in_use = np.unique(np.asarray(codes, int) % len(entries))
    colours = to_rgba_array([colour for _, colour in entries])[codes]
    return Colouring(title, colours, dict(entries[code] for code in in_use))


def of_numbers(title: str, values: NDArray) -> Colouring:
    """Colour on the default colour map. The legend has a few evenly spaced values."""
    from matplotlib import colormaps, rcParams
    from matplotlib.colors import Normalize

    finite = values[np.isfinite(values)]
    if not len(finite):
        return of_labels(title, np.full(len(values), -1), {})
    colour_map = colormaps[rcParams["image.cmap"]].with_extremes(bad=MISSING)
    scale = Normalize(finite.min(), finite.max())
    steps = np.linspace(finite.min(), finite.max(), _NUMBERS_IN_LEGEND)
    legend = {f"{step:.4g}": colour_map(scale(step)) for step in steps}
    return Colouring(title, colour_map(scale(np.ma.masked_invalid(values))), legend)


def default_palette(labels: Sequence[Any]) -> dict[str, Any]:
    """What scanpy chooses when nothing is stored; it has no public function for this."""
    from matplotlib import rcParams

    colours = rcParams["axes.prop_cycle"].by_key()["color"]
    if len(labels) > len(colours):
        from scanpy.plotting import palettes

        choices = palettes.default_20, palettes.default_28, palettes.default_102
        colours = next((c for c in choices if len(c) >= len(labels)), ["grey"] * len(labels))
    return dict(zip(map(str, labels), colours, strict=False))


def is_quantity(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _as_categorical(column: pd.Series) -> pd.Categorical:
    """With the categories in the order that scanpy would give them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    labels = pd.Categorical(column)
    return labels.reorder_categories(natsorted(labels.categories))


def _palette(data: Data, mod: str | None, name: str, labels: Sequence[Any]) -> dict[str, Any]:
    from matplotlib.colors import is_color_like

    for uns in (modality(data, mod).uns, data.uns):
        stored = list(in_memory(uns.get(f"{name}_colors", ())))
        if len(stored) >= len(labels) and all(map(is_color_like, stored)):
            return dict(zip(map(str, labels), stored, strict=False))
    return default_palette(labels)
