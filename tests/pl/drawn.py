"""Reading back what a figure shows."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text


def figure_of(panels):
    return np.ravel(panels)[0].get_figure().figure


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def legend_of(ax):
    """The colour beside each label."""
    legend = ax.get_legend()
    entries = zip(legend.get_texts(), legend.get_patches(), strict=True)
    return {text.get_text(): patch.get_facecolor() for text, patch in entries}


def layer(ax, label):
    """The one collection of marks that has this label."""
    (found,) = (marks for marks in ax.collections if marks.get_label() == label)
    return found


def scales_of(ax):
    """The limits of each colour scale, by its label."""
    across = {inner.get_xlabel(): inner.get_xlim() for inner in ax.child_axes if inner.get_xlabel()}
    return across | {inner.get_ylabel(): inner.get_ylim() for inner in ax.child_axes}


def title_of(ax):
    return ax.get_title().replace("\n", " ")


def rename_and_reverse(adata, column, names):
    """Name the categories "0", "1", ..., and then reverse their order."""
    renamed = adata.obs[column].cat.rename_categories(names)
    adata.obs[column] = renamed.cat.reorder_categories(names[::-1])


def strips_of(ax):
    """Per colour bar above a heatmap, its items x RGBA."""
    strips = ax.child_axes[0]
    return dict(zip(ticks(strips.yaxis), strips.images[0].get_array(), strict=True))


def rendered_texts(figure):
    """The texts that drawing really paints; axes also keep ticks that lie out of view."""
    painted, draw = {}, Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            painted[id(text)] = text
        draw(text, renderer)

    Text.draw = record
    try:
        figure.canvas.draw()
    finally:
        Text.draw = draw
    return list(painted.values())


def collisions(figure):
    """Texts that overlap each other or leave the figure. Slanted ones have boxes far too wide."""
    texts = rendered_texts(figure)
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts]
    square = [box for box, text in zip(boxes, texts, strict=True) if text.get_rotation() % 90 == 0]
    found = [(a, b) for (a, one), (b, other) in combinations(square, 2) if one.overlaps(other)]
    page = figure.bbox.padded(1)
    return found + [text for text, box in boxes if page.count_contains(box.corners()) < 4]
