"""Tell apart, for new cells, the parts into which a user has split the model's states."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.result import CellLabels
from scsc._posterior.subsets import evenly_spaced
from scsc._sums import means_by

_CELLS_FOR_COVARIANCE = 20_000
_RIDGE = 0.01


def choose_parts(
    cells: CellLabels, origin: NDArray, points: NDArray, parts: NDArray, rng: np.random.Generator
) -> CellLabels:
    """Recode the model's states as parts, by linear discriminants in the embedding.

    ``origin`` gives each part's state. ``points`` and ``parts`` describe the fitted cells; a part
    without any is never chosen, unless it is a state's first.
    """
    sizes, centres = np.bincount(parts, minlength=len(origin)), means_by(parts, points)
    some = evenly_spaced(len(points), _CELLS_FOR_COVARIANCE)
    errors = (points[some] - centres[parts[some]]).astype(float)
    within = errors.T @ errors / len(errors)
    within += (_RIDGE * within.diagonal().mean() + 1e-9) * np.eye(len(within))

    first = np.unique(origin, return_index=True)[1].astype(np.min_scalar_type(len(origin)))
    states, draws = first[cells.state], first[cells.draws]
    for state in np.flatnonzero(np.bincount(origin) > 1):
        rivals = np.flatnonzero((origin == state) & (sizes > 0))
        if not len(rivals):
            continue
        rows = np.flatnonzero((cells.draws == state).any(axis=1) | (cells.state == state))
        weights = np.linalg.solve(within, centres[rivals].T)
        scores = cells.embedding[rows] @ weights - np.vecdot(centres[rivals], weights.T) / 2
        scores += np.log(sizes[rivals])
        won = cells.state[rows] == state
        states[rows[won]] = rivals[scores[won].argmax(axis=1)]
        for own, drawn in zip(cells.draws.T, draws.T, strict=True):
            here = own[rows] == state
            noisy = scores[here] + rng.gumbel(size=(here.sum(), len(rivals)))
            drawn[rows[here]] = rivals[noisy.argmax(axis=1)]
    return replace(cells, state=states, draws=draws)
