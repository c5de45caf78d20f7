"""A W-DMP fit at a glance."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scsc._adata.modality import Data, modality
from scsc._adata.schema.slots import full_name
from scsc._adata.schema.wdmp import read_wdmp
from scsc._adata.symbols import symbols_of
from scsc.pl._components import draw_components
from scsc.pl._density import density
from scsc.pl._embedding import embedding
from scsc.pl._figure import finish
from scsc.pl._overview import draw_composition, draw_counts, overview_panels
from scsc.pl._psi import psi
from scsc.pl._similarity import similarity
from scsc.pl._trace import trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def wdmp(
    adata: Data,
    *,
    gene_symbols: str | None = None,
    key: str = "wdmp",
    mod: str | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw an overview of a fit of :func:`scsc.tl.wdmp`.

    The panels, by row: the groups' :func:`density` (in more than one dimension, the clusters in
    the :func:`embedding`) and their :func:`composition`; the :func:`similarity` of what was
    clustered, and :func:`psi`; the posteriors of the numbers of clusters and components, and the
    :func:`trace` of the log likelihood. If one cluster is reported, the second and third show the
    components within it.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit, or a subset of it.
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
    The six axes in that order, if the figure is not shown.
    """
    result = read_wdmp(adata, mod, key)
    features = symbols_of(modality(adata, mod), result.features, gene_symbols)
    panels, is_one = overview_panels([(1, 1)] * 3), len(result.clusters) == 1
    if result.histogram is None:
        color = full_name(key, "raw_cluster") if is_one else None
        embedding(adata, color=color, gene_symbols=gene_symbols, key=key, mod=mod, ax=panels[0])
    else:
        density(adata, gene_symbols=gene_symbols, key=key, mod=mod, ax=panels[0])
    if is_one:
        draw_components(panels[1], panels[2], result, features)
    else:
        draw_composition(panels[1], adata, key, mod)
        level = "gene" if result.params.cluster == "genes" else "cell"
        similarity(adata, level, gene_symbols=gene_symbols, key=key, mod=mod, ax=panels[2])
    psi(adata, key=key, mod=mod, ax=panels[3])
    counts = {
        "Clusters": result.n_clusters,
        "Before joining": result.n_raw_clusters,
        "Components": result.n_components,
    }
    draw_counts(panels[4], counts)
    trace(adata, gene_symbols=gene_symbols, key=key, mod=mod, ax=panels[5])
    return finish(panels, show)
