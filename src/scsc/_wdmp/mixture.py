"""Keep a partition and its sufficient statistics in step."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel, lean_kernel
from scsc._wdmp.atoms import add_unit
from scsc._wdmp.state import MAX_COMPONENTS, Mixture, Units


def new_mixture(units: Units, n_groups: int, labels: NDArray) -> Mixture:
    """The mixture with these labels, and as many components as they need."""
    order = units.values.shape[1] + 1
    mixture = Mixture(
        labels.astype(np.uint8),
        np.zeros((MAX_COMPONENTS, n_groups)),
        np.zeros((MAX_COMPONENTS, order, order)),
        np.array([int(labels.max()) + 1]),
    )
    recount(mixture, units)
    return mixture


def recount(mixture: Mixture, units: Units) -> None:
    """Compute the statistics afresh."""
    mixture.counts[: mixture.size[0]] = mixture.moments[: mixture.size[0]] = 0
    _add_units(mixture, units)


@lean_kernel
def _add_units(mixture: Mixture, units: Units) -> None:
    for unit in range(len(mixture.labels)):
        mixture.counts[mixture.labels[unit], units.group[unit]] += 1
        add_unit(mixture.moments, mixture.labels[unit], units, unit, 1.0)


@lean_kernel
def move_units(mixture: Mixture, units: Units, labels: NDArray) -> None:
    """Take on new labels; only the units that change cost time."""
    for unit in range(len(labels)):
        old, new = mixture.labels[unit], labels[unit]
        if old != new:
            mixture.labels[unit] = new
            for component, sign in ((old, -1.0), (new, 1.0)):
                mixture.counts[component, units.group[unit]] += sign
                add_unit(mixture.moments, component, units, unit, sign)


@inline
def is_empty(mixture: Mixture, component: int) -> bool:
    """Whether no unit has this label. Numbers of replicates are whole, so this is exact."""
    return mixture.moments[component, 0, 0] == 0


@kernel
def absorb(mixture: Mixture, keeper: int, leaver: int, parameters: NDArray) -> None:
    """Hand a component's units to another, and let the last component take its place.

    ``parameters`` has a row per component and is kept in step. A component that is its own
    keeper must be empty.
    """
    last = mixture.size[0] - 1
    mixture.size[0] = last
    if not (is_empty(mixture, leaver) and is_empty(mixture, last)):
        labels = mixture.labels
        for unit in range(len(labels)):
            label = np.uint8(keeper) if labels[unit] == leaver else labels[unit]
            labels[unit] = np.uint8(leaver) if label == last else label
    for table in (mixture.counts, mixture.moments.reshape(MAX_COMPONENTS, -1)):
        for column in range(table.shape[1]):
            table[keeper, column] += table[leaver, column]
            table[leaver, column] = table[last, column]
            table[last, column] = 0
    for column in range(parameters.shape[1]):
        parameters[leaver, column] = parameters[last, column]
