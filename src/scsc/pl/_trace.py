"""Traces of the monitored quantities, by chain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from scsc import get
from scsc._adata.columns import not_found
from scsc._adata.modality import Data, modality
from scsc._adata.symbols import symbols_of
from scsc._arguments import listed
from scsc._posterior.rhat import LARGEST_RHAT
from scsc.pl._colours import default_palette
from scsc.pl._figure import finish, literal
from scsc.pl._labels import FONT_SIZE, add_footnote, open_frame
from scsc.pl._legends import add_legend
from scsc.pl._panels import COLUMNS, panels_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCALARS = (
    "log_likelihood",
    "n_cell_types",
    "n_states",
    "n_subgroups",
    "n_clusters",
    "n_components",
    "psi",
)
_OF_GENE = r"^(?!share\[)(\w+\[)([^,]+)(,.*\]|\])$"


def trace(
    adata: Data,
    quantities: str | Sequence[str] | None = None,
    *,
    gene_symbols: str | None = None,
    key: str = "scsc",
    mod: str | None = None,
    show: bool | None = None,
    ax: Axes | None = None,
) -> Axes | list[Axes] | None:
    """Plot the kept draws of each chain, with R-hat and the effective sample size.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` or :func:`scsc.tl.wdmp`.
    quantities
        Columns of :func:`scsc.get.trace`. By default: the log likelihood, the numbers of clusters,
        and of each family of parameters, such as ``mu``, the one with the worst R-hat. Those with
        the median R-hat fill the last row.
    gene_symbols
        The column of var with the genes' symbols. ``quantities`` may then use either name.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.
    show
        Show the figure rather than return its axes. The default is to show it unless ``ax`` is
        given.
    ax
        Draw one quantity, by default the log likelihood, on these axes.

    Returns
    -------
    If the figure is not shown, a list of axes; or the axes alone, for one name or with ``ax``.
    """
    draws = get.trace(adata, key=key, mod=mod)
    diagnostics = get.diagnostics(adata, key=key, mod=mod).set_index("quantity")
    diagnostics = diagnostics[diagnostics.index.isin(draws.columns)]
    shown = _with_symbols(diagnostics.index, modality(adata, mod), gene_symbols)
    if quantities is None and ax is not None:
        titles = _titles(["log_likelihood"], shown)
    elif quantities is None:
        titles = _default_titles(diagnostics, shown)
    else:
        titles = _titles(listed(quantities), shown)

    panels = panels_for(ax, len(titles), (3.8, 2.2), "quantities")
    palette = default_palette(draws["chain"].unique())
    for panel, (name, title) in zip(panels, titles.items(), strict=True):
        for chain, values in draws[name].groupby(draws["chain"]):
            panel.plot(values.to_numpy(), color=palette[str(chain)], linewidth=0.8, alpha=0.8)
        _mark_counts(panel, draws[name])
        verdict = _verdict(draws[name], diagnostics.loc[name])
        panel.set_title(f"{literal(title)}\n{verdict}", fontsize=FONT_SIZE + 1)
        panel.locator_params(axis="x", integer=True, nbins=5)
        panel.ticklabel_format(axis="y", style="plain", useOffset=False)
        open_frame(panel)
    for panel in panels[-COLUMNS:]:
        panel.set_xlabel("Draw")
    if quantities is None and len(rhat := diagnostics["rhat"].dropna()):
        settled = np.count_nonzero(rhat <= LARGEST_RHAT)
        note = f"R-hat is at most {LARGEST_RHAT} for {settled} of {len(rhat)} traces."
        add_footnote(panels[-1], note)
    add_legend(panels[:COLUMNS][-1], {"Chain": palette})
    return finish(panels[0] if ax is not None or isinstance(quantities, str) else panels, show, ax)


def _with_symbols(names: pd.Index, adata: AnnData, gene_symbols: str | None) -> pd.Series:
    """By quantity, what to call it. A gene comes first in the brackets, as in "mu[gene,type]"."""
    parts = names.to_series().str.extract(_OF_GENE).dropna()
    symbols = symbols_of(adata, parts[1], gene_symbols)
    renamed = parts[0] + pd.Series(symbols, parts.index, dtype=parts[0].dtype) + parts[2]
    return renamed.reindex(names).fillna(names.to_series())


def _titles(wanted: list[str], shown: pd.Series) -> dict[str, str]:
    titles = {}
    for name in wanted:
        found = shown[(shown == name) | (shown.index == name)]
        if found.empty:
            # Hundreds of names would hide the message: one of each family shows their form.
            examples = shown[~_families(shown).duplicated()]
            raise not_found(name, "the columns of scsc.get.trace", examples)
        titles[found.index[0]] = found.iloc[0]
    return titles


def _default_titles(diagnostics: pd.DataFrame, shown: pd.Series) -> dict[str, str]:
    titles = {name: name for name in _SCALARS if name in shown}
    rhat = diagnostics.loc[diagnostics.index.str.contains("[", regex=False), "rhat"].fillna(0)
    families = [family for _, family in rhat.groupby(_families(rhat), sort=False)]
    for family in families:
        worst = family.idxmax()
        titles[worst] = shown[worst] + (f", worst of {len(family)}" if family.any() else "")
    # The worst of many looks worse than most, so typical ones fill the last row.
    for family in families[: -len(titles) % COLUMNS]:
        typical = family.sort_values(kind="stable").index[(len(family) - 1) // 2]
        titles.setdefault(typical, f"{shown[typical]}, median of {len(family)}")
    return titles


def _families(quantities: pd.Series) -> pd.Index:
    return quantities.index.str.split("[").str[0]


def _mark_counts(ax: Axes, values: pd.Series) -> None:
    """Keep the ticks of a count on whole numbers, even if it never moves."""
    if str(values.name).startswith("n_"):
        ax.set_ylim(values.min() - 1.2, values.max() + 1.2)
        ax.locator_params(axis="y", integer=True, nbins=5)


def _verdict(values: pd.Series, diagnostics: pd.Series) -> str:
    if values.nunique() == 1:
        return "constant"
    rhat, ess = diagnostics["rhat"], diagnostics["ess"]
    # Chains that each stay on a value of their own have an R-hat without bound.
    parts = {"R-hat > 10" if rhat > 10 else f"R-hat {rhat:.2f}": rhat, f"ESS {ess:,.0f}": ess}
    return ", ".join(text for text, number in parts.items() if not np.isnan(number))
