"""A two-level fit at a glance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from scsc._adata.modality import Data
from scsc._adata.old_view import read_old_view
from scsc.pl._differential_expression import differential_expression
from scsc.pl._effects import effects
from scsc.pl._embedding import embedding
from scsc.pl._figure import finish
from scsc.pl._overview import draw_composition, draw_counts, overview_panels
from scsc.pl._similarity import similarity
from scsc.pl._trace import trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def two_level_cluster(
    adata: Data,
    *,
    color: str | Sequence[str] = (),
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw an overview of a fit of :func:`scsc.tl.two_level_cluster`.

    The panels, by row: the cell types in the :func:`embedding` and their :func:`effects`; the
    :func:`similarity` of the subjects and the :func:`composition` of the subgroups; the
    :func:`differential_expression` between the first two subgroups, the posteriors of the numbers
    of types and subgroups, and the :func:`trace` of the log likelihood.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit, or a subset of it.
    color
        Columns of obs to show above the similarity of the subjects.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it.

    Returns
    -------
    The seven axes in that order, if the figure is not shown.
    """
    stored = read_old_view(adata, mod, key, "two_level_cluster").uns
    panels = overview_panels([(2, 3), (2, 3), (6, 4, 5)])
    embedding(adata, key=key, mod=mod, ax=panels[0])
    effects(adata, key=key, mod=mod, ax=panels[1])
    similarity(adata, "subject", color=color, key=key, mod=mod, ax=panels[2])
    draw_composition(panels[3], adata, key, mod)
    differential_expression(adata, key=key, mod=mod, ax=panels[4])
    draw_counts(
        panels[5], {"Cell types": stored["n_cell_types"], "Subgroups": stored["n_subgroups"]}
    )
    trace(adata, key=key, mod=mod, ax=panels[6])
    return finish(panels, show)
