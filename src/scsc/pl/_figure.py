"""What all plots share: their axes, literal text, and showing or returning."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Panels = TypeVar("Panels")


def axes_for(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The user's axes, or those of a new figure of this many inches."""
    from matplotlib import pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def literal(name: object) -> str:
    """A name that matplotlib draws as typed, rather than as a formula."""
    return str(name).replace("$", r"\$")


def finish(panels: Panels, show: bool | None, ax: Axes | None = None) -> Panels | None:
    """Show the figure, or return its axes. By default, a figure of the user's is not shown."""
    from matplotlib import pyplot as plt

    if show is None:
        show = ax is None
    if not show:
        return panels
    plt.show()
    return None
