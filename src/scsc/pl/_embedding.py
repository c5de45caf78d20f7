"""A fit's labels on the user's embedding of the cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.columns import _for_modality, not_found, obs_column
from scsc._adata.lazy import in_memory
from scsc._adata.modality import Data, modality
from scsc._adata.old_view import read_old_view
from scsc._adata.store import Result
from scsc._posterior.partitions import stratified_sample
from scsc.pl._colours import colour_by, is_quantity
from scsc.pl._figure import finish, literal
from scsc.pl._labels import FONT_SIZE, add_legend
from scsc.pl._panels import panels_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BASES = ("X_umap", "X_tsne", "X_pca")
_TITLES = {"cell_type": "Cell type", "cluster": "Cluster", "subgroup": "Subgroup"}
_MOST_CELLS = 50_000


def embedding(
    adata: Data,
    basis: str | None = None,
    *,
    color: str | Sequence[str] | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | list[Axes] | None:
    """Plot the cell types, subgroups and confidence on a UMAP or another embedding.

    Over 50,000 cells are represented by a sample of that size that holds every type.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`, or a
        subset of it.
    basis
        A key of obsm, with or without its ``X_``. The default is the UMAP, or else the t-SNE or the
        PCA. With none of them, each type is a disc, and uncertain cells lie between the discs.
    color
        Columns of obs to show instead, one panel each.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it unless ``ax`` is
        given.
    ax
        Draw one column, by default the types, on these axes.

    Returns
    -------
    If the figure is not shown, a list of axes; or the axes alone, for one name or with ``ax``.
    """
    result = read_old_view(adata, mod, key)
    if not result.obs:
        raise ValueError(
            f"key={key!r} holds clusters of genes, so no cell has a label. Use scsc.pl.wdmp."
        )
    titles = {f"{key}_{slot}": title for slot, title in _TITLES.items() if slot in result.obs}
    labels = obs_column(adata, mod, next(iter(titles), f"{key}_cell_type"))
    titles[f"{key}_confidence"] = "Confidence"
    if color is None:
        color = list(titles) if ax is None else next(iter(titles))
    columns = [color] if isinstance(color, str) else list(color)
    values = [obs_column(adata, mod, name) for name in columns]

    rng = np.random.default_rng(0)
    codes = pd.factorize(labels, use_na_sentinel=False)[0]
    rows = rng.permutation(stratified_sample(codes, _MOST_CELLS, rng))  # No group lies on top.
    basis, positions = _find_basis(adata, mod, basis, rows)
    x, y = _discs(result, rows, rng) if positions is None else positions.T

    panels = panels_for(ax, len(columns), (4.8, 3.8), "color")
    style = {"s": np.clip(20_000 / len(rows), 1, 25), "linewidths": 0, "rasterized": True}
    for panel, name, column in zip(panels, columns, values, strict=True):
        if is_quantity(column):
            limits = (0, 1) if name == f"{key}_confidence" else (None, None)
            numbers = column.to_numpy(float, na_value=np.nan)[rows]
            dots = panel.scatter(x, y, c=numbers, clim=limits, **style)
            bar = panel.figure.colorbar(dots, panel.inset_axes((1.02, 0, 0.04, 1)))
            bar.ax.tick_params(labelsize=FONT_SIZE)
        else:
            colouring = colour_by(adata, mod, name, rows)
            panel.scatter(x, y, c=colouring.colours, **style)
            add_legend(panel, {"": colouring.legend})
        panel.set(title=literal(titles.get(name, name)), xticks=[], yticks=[])
        if basis is None:
            panel.set_aspect("equal", "datalim")
            panel.set_xlabel("Schematic from the fit: obsm has no UMAP", fontsize=FONT_SIZE)
        else:
            axis = literal(basis.removeprefix("X_").upper() if basis in _BASES else basis)
            panel.set(xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    return finish(panels[0] if ax is not None or isinstance(color, str) else panels, show, ax)


def _find_basis(
    data: Data, mod: str | None, basis: str | None, rows: NDArray
) -> tuple[str | None, NDArray | None]:
    """The key of obsm, in the modality or else the MuData, and its first two columns."""
    adata = modality(data, mod)
    for name in _BASES if basis is None else (basis, f"X_{basis}"):
        owner = adata if name in adata.obsm else data
        if name not in owner.obsm:
            continue
        if owner is not adata:
            places = pd.Series(np.arange(owner.n_obs), owner.obs_names)
            rows = _for_modality(places, data, mod).to_numpy()[rows]
        positions = np.asarray(in_memory(owner.obsm[name]))[rows]
        if positions.ndim != 2 or positions.shape[1] < 2:
            raise ValueError(f"obsm[{name!r}] has fewer than two columns. Choose another basis.")
        return name, positions[:, :2]
    if basis is not None:
        raise not_found(basis, "obsm", adata.obsm)
    return None, None


def _discs(result: Result, rows: NDArray, rng: np.random.Generator) -> NDArray:
    """A ring of discs with areas by size. A cell lies at the mean of its draws' discs."""
    draws = result.obsm["draws"][rows]
    if "state_tree" in result.uns:
        draws = result.uns["state_tree"]["state_type"].astype(draws.dtype)[draws]
    radii = np.sqrt(np.bincount(draws.ravel()) / draws.size)
    arcs = 2 * radii + 0.2
    centres = np.exp(2j * np.pi * (np.cumsum(arcs) - arcs / 2) / arcs.sum()) * arcs.sum() / 4
    spread = np.sqrt(rng.random(len(rows))) * np.exp(2j * np.pi * rng.random(len(rows)))
    positions = sum(centres[labels] + radii[labels] * spread for labels in draws.T) / draws.shape[1]
    return np.array([np.real(positions), np.imag(positions)])
