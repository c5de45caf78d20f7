"""Fold changes against their certainty."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scsc.pl._colours import DOWN, UP
from scsc.pl._comparisons import least_change, sentence
from scsc.pl._figure import literal
from scsc.pl._labels import FONT_SIZE, add_footnote, add_note, open_frame, points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALLEST_LFSR = 1e-30  # Stored rates underflow to zero not far below.
_SIDES = {"down": (-1, DOWN), "up": (1, UP)}
_LABEL_POINTS = 14


def draw_volcano(ax: Axes, table: pd.DataFrame, n_labels: int) -> None:
    """Draw the rows of ``get.differential_expression`` for one comparison."""
    tested, note = table[table["lfsr"].notna()].set_index("gene"), table["note"].iloc[0]
    if tested.empty:
        add_note(ax, sentence(note) or "This subset holds no tested gene")
        return
    if tested["p_value"].notna().any():
        doubt, measure = tested["p_value"], "p-value"
    else:
        doubt, measure = tested["lfsr"].clip(lower=_SMALLEST_LFSR), "local false sign rate"
    genes = pd.DataFrame(
        {
            "x": tested["log2_fold_change"],
            "y": -np.log10(doubt.astype(float)),
            "least_change": least_change(tested),
            "side": np.sign(tested["log2_fold_change"]) * tested["significant"],
        }
    )
    # A slope is per unit, so it has no natural size.
    reach, top = genes["x"].abs().max() or 1, max(genes["y"].max(), 2)
    # The names go in the margins, beyond the farthest dot.
    ax.set(xlim=(-1.6 * reach, 1.6 * reach), ylim=(-0.02 * top, 1.13 * top))
    style: dict[str, Any] = {"linewidths": 0, "rasterized": True}
    uncalled = genes[genes["side"] == 0]
    ax.scatter(uncalled["x"], uncalled["y"], 6, "0.75", **style)
    n_labels = min(n_labels, int(0.85 * points(ax, "y") / _LABEL_POINTS))
    for direction, (sign, colour) in _SIDES.items():
        called = genes[genes["side"] == sign]
        ax.scatter(called["x"], called["y"], 9, colour, label=direction, **style)
        ax.annotate(
            f"{len(called):,} {direction}",
            (0.5 + 0.48 * sign, 0.99),
            xycoords="axes fraction",
            ha="right" if sign > 0 else "left",
            va="top",
            color=colour,
            fontsize=FONT_SIZE + 1,
            fontweight="bold",
        )
        best = called.nlargest(n_labels, "least_change").sort_values("y", ascending=False)
        _name_genes(ax, best, sign * 1.1 * reach, top)
    ax.set_xlabel("Log2 fold change")
    add_footnote(ax, sentence(note))
    ax.set_ylabel(f"\N{MINUS SIGN}Log10 {measure}")
    open_frame(ax)


def _name_genes(ax: Axes, genes: pd.DataFrame, x: float, top: float) -> None:
    """Write a column of names, each as near to its dot's height as the others allow."""
    step = _LABEL_POINTS / points(ax, "y") * np.ptp(ax.get_ylim())
    y = top + step
    for rank, (name, gene) in enumerate(genes.iterrows()):
        y = min(y - step, max(gene["y"], (len(genes) - rank) * step))
        ax.plot([gene["x"], x], [gene["y"], y], color="0.7", linewidth=0.4, zorder=0)
        align = "left" if x > 0 else "right"
        ax.text(x, y, literal(name), ha=align, va="center", fontsize=FONT_SIZE - 1)
