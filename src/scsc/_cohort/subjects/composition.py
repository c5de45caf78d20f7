"""The subjects' proportions of cell types, as centred log ratios."""

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.subjects.deviations import Deviations, fit_blocks, fit_shapes, shrink
from scsc._cohort.subjects.outliers import Profiles
from scsc._cohort.subjects.result import Proportions

_MIN_CELLS = 3  # In some subject. Stray cells would part those who have one from those who do not.
_HALF_WEIGHT_CELLS = 20  # Subjects with many cells weigh alike in the mean proportions.
_MAX_SHAPE = 10.0  # Few cells cannot show that a type is steady, and must not silence it.


def describe_composition(cells: NDArray, blocks: list[NDArray]) -> tuple[Deviations, Proportions]:
    """The deviations of a cohort from its own mean."""
    cells = cells * (cells.max(axis=0) >= _MIN_CELLS)
    n_cells = cells.sum(axis=1, keepdims=True)
    share = (cells / (n_cells + _HALF_WEIGHT_CELLS)).sum(axis=0)
    share /= share.sum() + 1e-12
    observed, expected = cells.astype(float), n_cells * share
    shape = fit_shapes(observed, expected, fit_blocks(observed, expected, blocks))
    proportions = Proportions(share=share, shape=np.minimum(shape, _MAX_SHAPE))
    return _log_ratios(observed, expected, proportions.shape), proportions


def measure_composition(cells: NDArray, proportions: Proportions) -> Deviations:
    """The deviations of new subjects from a reference."""
    return _log_ratios(*_predict(cells, proportions), proportions.shape)


def composition_profiles(cells: NDArray, proportions: Proportions) -> Profiles:
    return Profiles.of(*_predict(cells, proportions))


def _predict(cells: NDArray, proportions: Proportions) -> tuple[NDArray, NDArray]:
    """The cells of the types that count, and how many are expected."""
    cells = cells * (proportions.share > 0)
    return cells, np.outer(cells.sum(axis=1), proportions.share)


def _log_ratios(observed: NDArray, expected: NDArray, shape: NDArray) -> Deviations:
    """Without the shift that all types share, which only says how many cells were taken.

    Types are scaled halfway to equal variance, so that a few erratic ones do not hide the rest.
    """
    found = shrink(observed, expected, shape)
    shift = found.values.sum(axis=1) / (found.gain.sum(axis=1) + 1e-12)
    return found._replace(values=found.values - shift[:, None] * found.gain).scaled(shape**0.25)
