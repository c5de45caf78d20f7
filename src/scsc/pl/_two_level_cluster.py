"""A two-level fit at a glance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from scsc import get
from scsc._adata.comparisons import SHARED_NAME
from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._adata.subsets import lacks_cells
from scsc._adata.symbols import symbols_of
from scsc._arguments import listed
from scsc.pl._colours import Colouring, subject_colours
from scsc.pl._composition import composition
from scsc.pl._differential_expression import differential_expression
from scsc.pl._distinct import distinct
from scsc.pl._effects import effects
from scsc.pl._embedding import embedding
from scsc.pl._figure import finish
from scsc.pl._overview import draw_counts, overview_panels
from scsc.pl._positions import NoEmbeddingError
from scsc.pl._similarity import similarity
from scsc.pl._state_tree import draw_sizes
from scsc.pl._subject_loadings import subject_loadings
from scsc.pl._subjects import default_axes, draw_map
from scsc.pl._trace import trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS = [
    {"cells": 2, "markers": 3},
    {"map": 5, "similarity": 5, "composition": 7},
    {"genes": 6, "first axis": 4, "second axis": 4, "counts": 4, "trace": 5},
]
"""Every panel that a fit can have, with its relative width."""


def two_level_cluster(
    adata: Data,
    *,
    color: str | Sequence[str] = (),
    gene_symbols: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw an overview of a fit of :func:`scsc.tl.two_level_cluster`.

    The panels, by row: the cell types in the :func:`embedding` and their :func:`effects`; the map
    of the :func:`subjects`, their :func:`similarity` and the :func:`composition` of the subgroups;
    the :func:`differential_expression` between the first two subgroups, the posteriors of the
    numbers of types and subgroups, and the :func:`trace` of the log likelihood.

    With one subgroup there is nothing to compare, so the figure shows each subject's composition
    and the :func:`subject_loadings` of the map's axes. A panel that a fit cannot fill is left out,
    such as the map under ``model="original"``.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit, or a subset of it.
    color
        Columns of obs to show above the similarity or the composition of the subjects. The first
        colours the map.
    gene_symbols
        The column of var with the genes' symbols.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it.

    Returns
    -------
    If the figure is not shown, its axes in that order, but for the map, which is last.
    """
    result, columns = read_two_level(adata, mod, key), listed(color)
    symbols_of(result.adata, (), gene_symbols)  # Bad arguments fail before a figure opens.
    subjects = get.subjects(adata, key=key, mod=mod)
    colourings = subject_colours(result, subjects.index, columns)
    has_subgroups = subjects["subgroup"].nunique() > 1
    axes = default_axes(result) if result.posterior.has_model else []
    filled = _filled(result, has_subgroups, len(axes))
    rows = [{name: width for name, width in row.items() if name in filled} for row in _ROWS]
    rows = [row for row in rows if row]
    names = [name for row in rows for name in row]
    panels = dict(zip(names, overview_panels([list(row.values()) for row in rows]), strict=True))

    fit: dict[str, Any] = {"key": key, "mod": mod}
    genes: dict[str, Any] = fit | {"gene_symbols": gene_symbols}
    for name, ax in panels.items():
        match name:
            case "cells":
                _draw_cells(ax, result)
            case "markers":
                effects(adata, ax=ax, **genes)
            case "map":
                table = get.subject_axes(adata, **fit).loc[subjects.index, axes]
                draw_map(ax, result, table, _map_colours(colourings, has_subgroups))
            case "similarity":
                similarity(adata, "subject", color=columns, ax=ax, **fit)
            case "composition" if has_subgroups:
                composition(adata, ax=ax, **fit)
            case "composition":
                composition(adata, "subject", kind="bars", color=columns, ax=ax, **fit)
            case "genes":
                differential_expression(adata, ax=ax, **genes)
            case "first axis" | "second axis":
                subject_loadings(adata, axes[name == "second axis"], ax=ax, **genes)
            case "counts":
                number_of = result.posterior.number_of
                draw_counts(
                    ax, {"Cell types": number_of("cell_type"), "Subgroups": number_of("subgroup")}
                )
            case "trace":
                trace(adata, ax=ax, **fit)
    return finish([panels[name] for name in sorted(panels, key="map".__eq__)], show)


def _filled(result: TwoLevelResult, has_subgroups: bool, n_axes: int) -> set[str]:
    """The panels that have something to show."""
    has_genes = has_subgroups and _first_is_tested(result)
    conditions = {
        "map": n_axes > 0,
        "similarity": has_subgroups,
        "composition": not lacks_cells(result).any(),
        "genes": has_genes,
        "first axis": n_axes > 0 and not has_genes,
        "second axis": n_axes > 1 and not has_genes,
        "trace": result.posterior.has_traces,
    }
    return {name for row in _ROWS for name in row if conditions.get(name, True)}


def _first_is_tested(result: TwoLevelResult) -> bool:
    table = get.differential_expression(result.data, "subgroup", key=result.key, mod=result.mod)
    first = table[(table["group"] == table["group"].iloc[0]) & (table["cell_type"] == SHARED_NAME)]
    return bool(first["lfsr"].notna().any())


def _draw_cells(ax: Axes, result: TwoLevelResult) -> None:
    try:
        embedding(result.data, key=result.key, mod=result.mod, ax=ax)
    except NoEmbeddingError:
        draw_sizes(ax, result)


def _map_colours(colourings: list[Colouring], has_subgroups: bool) -> Colouring:
    """The first of the user's columns, in the colours that it has above the similarity."""
    return (distinct(colourings) if has_subgroups else colourings)[min(len(colourings) - 1, 1)]
