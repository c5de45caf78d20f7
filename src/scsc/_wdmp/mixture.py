"""Keep a partition and its sufficient statistics in step."""

import numpy as np
from numpy.typing import NDArray

from scsc._mcmc.jit import inline, kernel, lean_kernel
from scsc._wdmp.atoms import add_item
from scsc._wdmp.state import MAX_COMPONENTS, Items, MixtureState


def new_mixture(items: Items, n_groups: int, labels: NDArray) -> MixtureState:
    """The mixture with these labels, and as many components as they need."""
    order = items.values.shape[1] + 1
    mixture = MixtureState(
        labels.astype(np.uint8),
        np.zeros((MAX_COMPONENTS, n_groups)),
        np.zeros((MAX_COMPONENTS, order, order)),
        np.array([int(labels.max()) + 1]),
    )
    recount(mixture, items)
    return mixture


def recount(mixture: MixtureState, items: Items) -> None:
    """Compute the statistics afresh."""
    mixture.counts[: mixture.size[0]] = mixture.moments[: mixture.size[0]] = 0
    _add_items(mixture, items)


@lean_kernel
def _add_items(mixture: MixtureState, items: Items) -> None:
    for item in range(len(mixture.labels)):
        mixture.counts[mixture.labels[item], items.group[item]] += 1
        add_item(mixture.moments, mixture.labels[item], items, item, 1.0)


@lean_kernel
def move_items(mixture: MixtureState, items: Items, labels: NDArray) -> None:
    """Take on new labels; only the items that change cost time."""
    for item in range(len(labels)):
        old, new = mixture.labels[item], labels[item]
        if old != new:
            mixture.labels[item] = new
            for component, sign in ((old, -1.0), (new, 1.0)):
                mixture.counts[component, items.group[item]] += sign
                add_item(mixture.moments, component, items, item, sign)


@inline
def is_empty(mixture: MixtureState, component: int) -> bool:
    """Whether no item has this label. Numbers of replicates are whole, so this is exact."""
    return mixture.moments[component, 0, 0] == 0


@kernel
def absorb(mixture: MixtureState, keeper: int, leaver: int, parameters: NDArray) -> None:
    """Hand a component's items to another, and let the last component take its place.

    ``parameters`` has a row per component and is kept in step. A component that is its own
    keeper must be empty.
    """
    last = mixture.size[0] - 1
    mixture.size[0] = last
    if not (is_empty(mixture, leaver) and is_empty(mixture, last)):
        labels = mixture.labels
        for item in range(len(labels)):
            label = np.uint8(keeper) if labels[item] == leaver else labels[item]
            labels[item] = np.uint8(leaver) if label == last else label
    for table in (mixture.counts, mixture.moments.reshape(MAX_COMPONENTS, -1)):
        for column in range(table.shape[1]):
            table[keeper, column] += table[leaver, column]
            table[leaver, column] = table[last, column]
            table[last, column] = 0
    for column in range(parameters.shape[1]):
        parameters[leaver, column] = parameters[last, column]
