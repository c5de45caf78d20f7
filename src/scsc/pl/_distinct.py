"""Colours for several variables in one plot, such that no two variables share any."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from scsc.pl._colours import MISSING, Colouring, brightness

_QUALITATIVE = ("Dark2", "Set1", "tab20b", "Paired", "Set2", "Accent")
_SEQUENTIAL = ("Oranges", "RdPu", "Greens", "Purples", "copper_r", "Greys")
_PALEST = 0.2  # Sequential maps all start at white.
_BRIGHTEST, _MOST_VIVID = 0.85, 0.9
_ALIKE = 0.1
"""Colours closer than this are easily taken for each other."""


def distinct(colourings: Sequence[Colouring]) -> list[Colouring]:
    """Each keeps its colours, unless an earlier one has taken any of them."""
    from matplotlib.colors import to_rgba_array

    found = _with_own_scales(colourings)
    scales = [each.scale.cmap(np.linspace(0, 1, 30)) for each in found if each.palette is None]
    reserved, taken = np.vstack([to_rgba_array(["white", MISSING]), *scales]), np.zeros((0, 4))
    for index, colouring in enumerate(found):
        if colouring.palette is None:
            continue
        legend = colouring.legend
        used = [name for name in colouring.palette if name in legend]
        own = to_rgba_array([legend[name] for name in used])
        if (_distances(own, taken) < _ALIKE).any():
            own = _spare(len(used), np.vstack([reserved, taken]))
            palette = colouring.palette | dict(zip(used, map(tuple, own), strict=True))
            found[index] = colouring._replace(palette=palette)
        taken = np.vstack([taken, own])
    return found


def _with_own_scales(colourings: Sequence[Colouring]) -> list[Colouring]:
    """The first quantity keeps the default colour map."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    found = list(colourings)
    later = [index for index, each in enumerate(found) if each.palette is None][1:]
    for index, name in zip(later, cycle(_SEQUENTIAL)):
        part = ListedColormap(colormaps[name](np.linspace(_PALEST, 1, 256)))
        found[index] = found[index]._replace(colour_map=part)
    return found


def _spare(n: int, taken: NDArray) -> NDArray:
    """Each is the first on offer that is far from all before it, or else the farthest."""
    from matplotlib import colormaps
    from matplotlib.colors import XKCD_COLORS, to_rgba_array

    designed = [colormaps[name](range(colormaps[name].N)) for name in _QUALITATIVE]
    offered = np.vstack([*designed, to_rgba_array(list(XKCD_COLORS.values()))])
    # The survey's colours are many but garish, so they serve only once the others run short.
    appeal = np.where(np.arange(len(offered)) < sum(map(len, designed)), 1, 0.5)
    appeal *= (brightness(offered) < _BRIGHTEST) & (np.ptp(offered[:, :3], axis=1) < _MOST_VIVID)
    room, chosen = _distances(offered, taken).min(axis=1), []
    for _ in range(n):
        chosen.append(offered[np.minimum(appeal * room, 2 * _ALIKE).argmax()])
        room = np.minimum(room, _distances(offered, chosen[-1][None])[:, 0])
    return np.array(chosen)


def _distances(first: NDArray, second: NDArray) -> NDArray:
    """With the channels weighted roughly as the eye does; black and white are 1 apart."""
    return np.sqrt(np.square(first[:, None, :3] - second[:, :3]) @ np.array([3, 4, 2]) / 9)
