"""Expression by cluster, after W-DMP has clustered (group, gene) pairs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scsc._adata.by_subject import per_subject
from scsc._adata.columns import obs_column
from scsc._adata.labels import Groups, categories_of, find_labels, read_groups
from scsc._adata.modality import Data, modality
from scsc._adata.schema.wdmp import WdmpResult, read_gene_pairs, read_wdmp
from scsc._adata.symbols import gene_named, symbols_of
from scsc._arguments import listed_names
from scsc.pl._colours import default_palette, of_labels
from scsc.pl._density import value_label
from scsc.pl._figure import finish, literal
from scsc.pl._labels import name_ticks, open_frame
from scsc.pl._legends import add_legend
from scsc.pl._panels import COLUMNS, panels_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS, _MOST_COLOURS = 24, 28


def gene_clusters(
    adata: Data,
    groupby: str | None = None,
    *,
    genes: str | Sequence[str] | None = None,
    gene_symbols: str | None = None,
    key: str = "wdmp",
    mod: str | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Plot expression by cluster, with one panel for each sex, arm or other kind of group.

    A dot is a (group, gene) pair: the mean of its replicates, as z-scores at average covariates.
    Up to 28 genes get a colour each, and a line marks each cluster's mean.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.wdmp` with ``cluster="genes"``, or a subset.
    groupby
        A column of obs that is constant within each group. The default is the fit's ``psi_key``,
        and without one a single panel.
    genes
        The genes to draw; by default, all that were fitted.
    gene_symbols
        The column of var with the genes' symbols, for ``genes`` and the legend.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it.

    Returns
    -------
    A list of axes, if the figure is not shown.
    """
    result, pairs = read_wdmp(adata, mod, key), read_gene_pairs(adata, mod, key)
    if pairs.expression is None:
        raise ValueError("A fit by scsc 0.1 lacks the pairs' expression. Run scsc.tl.wdmp again.")
    fitted = modality(adata, mod)
    rows = np.flatnonzero(pairs.cluster[:, 0] >= 0)
    if genes is not None:
        wanted = [gene_named(fitted, gene, gene_symbols) for gene in listed_names("genes", genes)]
        if unfitted := [gene for gene in wanted if gene not in fitted.var_names[rows]]:
            raise ValueError(f"genes: {unfitted} were not among the features of the fit.")
        rows = rows[fitted.var_names[rows].isin(wanted)]
    if not len(rows):
        raise ValueError("There are no fitted genes to draw. Check genes, or the subset.")
    names = symbols_of(fitted, fitted.var_names[rows], gene_symbols)
    palette = default_palette(list(dict.fromkeys(names)))
    if len(palette) > _MOST_COLOURS:
        names = [f"{len(rows):,} genes"] * len(rows)
        palette = {names[0]: "C0"}
    gene = find_labels(names, palette)
    levels = _levels(adata, mod, result, groupby or result.params.psi_key)

    n_clusters, rng = len(result.clusters), np.random.default_rng(0)
    panels = panels_for(None, len(levels.names), (2.8 + 0.3 * n_clusters, 3.6), "groupby")
    for level, panel in enumerate(panels):
        cluster = pairs.cluster[rows][:, levels.codes == level]
        values = pairs.expression[rows][:, levels.codes == level]
        # Within a cluster the genes stand side by side.
        x = cluster + 0.8 * (gene[:, None] + rng.uniform(0.2, 0.8, cluster.shape)) / len(palette)
        colours = of_labels("", gene.repeat(cluster.shape[1]), palette).colours
        size = np.clip(4000 / values.size, 3, 20)
        panel.scatter(x.ravel() - 0.4, values.ravel(), size, colours, alpha=0.8, linewidths=0)
        centres = np.arange(n_clusters)
        panel.hlines(result.cluster_means[:, 0], centres - 0.42, centres + 0.42, "0.4", lw=0.8)
        panel.set(
            title=literal(levels.names[level]), xlabel="Cluster", xlim=(-0.5, n_clusters - 0.5)
        )
        name_ticks(panel, "x", result.clusters, "clusters")
        open_frame(panel)
        if level:
            panel.sharey(panels[0])
    panels[0].autoscale(axis="y")
    for panel in panels[::COLUMNS]:
        panel.set_ylabel(value_label(result, ""))
    add_legend(panels[:COLUMNS][-1], {"Gene": palette})
    return finish(panels, show)


def _levels(data: Data, mod: str | None, result: WdmpResult, column: str | None) -> Groups:
    """Per fitted group, its panel; -1 if the object lacks the group or its label."""
    groups = read_groups(data, mod, result.params.group_key)
    position: NDArray = find_labels(result.groups, groups.names)
    if (position < 0).all():
        raise ValueError(f"obs[{result.params.group_key!r}] holds none of the fitted groups.")
    if column is None:
        return Groups(np.where(position < 0, -1, 0), np.array([""], object))
    labels = per_subject(obs_column(data, mod, column), groups)
    codes, names = categories_of(labels, allow_missing=True, warn=False)
    if len(names) > _MOST_PANELS:
        raise ValueError(
            f"obs[{column!r}] has {len(names):,} levels, and each would get a panel. Choose a "
            f"groupby with at most {_MOST_PANELS}."
        )
    return Groups(np.append(codes, -1)[position], names)
