"""One gene's expression in each subject and cell type, from the stored sums."""

from __future__ import annotations

from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.store import Result
from scsc.pl._labels import add_legend, name_ticks, open_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def expression_by_subject(
    result: Result, var_names: pd.Index, gene: str, subject_group: NDArray
) -> pd.DataFrame:
    """Per ``type`` and ``subject`` with a ``group``: its ``n_cells`` and its ``expression``."""
    columns = np.asarray(result.var["sums_column"])[var_names == gene]
    if len(columns) > 1:
        raise ValueError(f"{len(columns)} genes are named {gene!r}. Call var_names_make_unique().")
    if len(columns) == 0:
        guesses = get_close_matches(str(gene), var_names)
        raise KeyError(f"{gene!r} is not in var_names. The closest names are {guesses}.")
    sums = result.uns["sums"]
    rows = pd.DataFrame({name: sums[name] for name in ("subject", "n_cells", "size")})
    rows["type"] = result.uns["state_tree"]["state_type"][sums["state"]]
    # A gene that has no column has no counts.
    rows["counts"] = sums["counts"][:, columns].toarray().ravel() if columns[0] >= 0 else 0
    table = rows.groupby(["type", "subject"], as_index=False).sum()
    table["group"] = subject_group[table["subject"]]
    return table.assign(expression=table["counts"] / table["size"]).query("group >= 0")


def draw_gene(
    ax: Axes, table: pd.DataFrame, types: list[str], legend: dict[str, dict[str, Any]]
) -> None:
    """Draw that table, which has gained a ``colour``, with the groups side by side in each type."""
    group = np.unique(table["group"], return_inverse=True)[1]
    width = 0.8 / (group.max(initial=0) + 1)
    centres = table["type"] + width * (group + 0.5) - 0.4
    x = centres + width * np.random.default_rng(0).uniform(-0.3, 0.3, len(table))
    largest = np.clip(2500 / max(table["subject"].nunique(), 1), 8, 45)
    sizes = largest * (0.15 + 0.85 * np.sqrt(table["n_cells"] / table["n_cells"].max()))
    colours, expression = list(table["colour"]), table["expression"]
    ax.scatter(x, expression, sizes, colours, alpha=0.8, linewidths=0, clip_on=False)
    medians = expression.groupby(centres).median()
    ax.hlines(medians, medians.index - 0.4 * width, medians.index + 0.4 * width, "black", lw=1)

    # Logarithmic over the top few decades, and linear below them so that zeros show.
    top = expression.max() if expression.any() else 1
    linear_below = 10 ** np.floor(np.log10(top) - 1.5)
    ax.set_yscale("symlog", linthresh=linear_below, linscale=0.5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlim=(-0.5, len(types) - 0.5), ylim=(0, 1.3 * top))
    ax.set(xlabel="Cell type", ylabel="Counts per cell, over size factor")
    open_frame(ax)
    name_ticks(ax, "x", types, "cell types")
    if legend:
        add_legend(ax, legend)
