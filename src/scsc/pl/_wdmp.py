"""A W-DMP fit at a glance."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scsc._adata.modality import Data, modality
from scsc._adata.store import read_result
from scsc.pl._density import density
from scsc.pl._embedding import embedding
from scsc.pl._figure import finish
from scsc.pl._overview import draw_composition, draw_counts, overview_panels
from scsc.pl._psi import psi
from scsc.pl._similarity import similarity
from scsc.pl._trace import trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COUNTS = {
    "Clusters": "n_clusters",
    "Before joining": "n_raw_clusters",
    "Components": "n_components",
}


def wdmp(
    adata: Data, *, key: str = "wdmp", mod: str | None = None, show: bool | None = None
) -> list[Axes] | None:
    """Draw an overview of a fit of :func:`scsc.tl.wdmp`.

    The panels, by row: the groups' :func:`density` (in more than one dimension, the clusters in
    the :func:`embedding`) and their :func:`composition`; the :func:`similarity` of what was
    clustered, and :func:`psi`; the posteriors of the numbers of clusters and components, and the
    :func:`trace` of the log likelihood.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit, or a subset of it.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it.

    Returns
    -------
    The six axes in that order, if the figure is not shown.
    """
    stored = read_result(modality(adata, mod), key, "wdmp").uns
    panels = overview_panels([(1, 1)] * 3)
    (density if "histogram" in stored else embedding)(adata, key=key, mod=mod, ax=panels[0])
    draw_composition(panels[1], adata, key, mod)
    level = "gene" if stored["params"]["cluster"] == "genes" else "cell"
    similarity(adata, level, key=key, mod=mod, ax=panels[2])
    psi(adata, key=key, mod=mod, ax=panels[3])
    draw_counts(panels[4], {title: stored[name] for title, name in _COUNTS.items()})
    trace(adata, key=key, mod=mod, ax=panels[5])
    return finish(panels, show)
