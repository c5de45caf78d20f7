"""The subjects' proportions of cell types, as centred log ratios."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.deviations import Deviations, fit_blocks, fit_shapes, shrink

_MAX_SHAPE = 10.0  # Few cells cannot show that a type is steady, and must not silence it.


def describe_composition(cells: NDArray, blocks: list[NDArray]) -> tuple[Deviations, NDArray]:
    """The deviations, and the types' shapes."""
    observed, expected = cells.astype(float), _expected(cells, cells)
    shape = fit_shapes(observed, expected, fit_blocks(observed, expected, blocks))
    shape = np.minimum(shape, _MAX_SHAPE)
    return _centred(shrink(observed, expected, shape)), shape


def measure_composition(cells: NDArray, reference: NDArray, shape: NDArray) -> Deviations:
    """The deviations of new subjects from a reference."""
    return _centred(shrink(cells, _expected(cells, reference), shape))


def _expected(cells: NDArray, reference: NDArray) -> NDArray:
    shares = (reference / (reference.sum(axis=1, keepdims=True) + 20)).sum(axis=0)
    return np.outer(cells.sum(axis=1), shares / shares.sum())


def _centred(found: Deviations) -> Deviations:
    """Remove the shift that all types share, which only says how many cells were taken."""
    shift = found.values.sum(axis=1) / (found.gain.sum(axis=1) + 1e-12)
    return found._replace(values=found.values - shift[:, None] * found.gain)
