"""Fit the units' own factors and proportions to tiles whose rates are given."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.model import Tiling
from scsc._cohort.cells.sampler import Sampler
from scsc._priors import TwoLevelPriors

_SWEEPS = 2
_PRIOR_CELLS = 20  # Weight of the tiling's own proportions in a unit's.


def best_tiles(cells: Cells, tiling: Tiling, factors: NDArray) -> NDArray:
    log_weights = np.tile(np.log(tiling.weights), (cells.n_units, 1))
    return Scorer.of(tiling.rates, factors, log_weights).log_odds(cells).argmax(axis=1)


def learn_factors(
    cells: Cells, tiling: Tiling, priors: TwoLevelPriors, rng: np.random.Generator
) -> NDArray:
    """Units x genes."""
    tiles = best_tiles(cells, tiling, np.ones_like(cells.unit_sums))
    sampler = Sampler(cells, tiles, len(tiling.rates), priors, False, rng)
    sampler.rates = tiling.rates
    sampler.update_factors()
    for _ in range(_SWEEPS):
        sampler.update_proportions()
        sampler.update_states()
        sampler.update_factors()
    return sampler.factors


def adapted_scorers(cells: Cells, tilings: Sequence[Tiling], factors: NDArray) -> list[Scorer]:
    scorers = []
    for tiling in tilings:
        held = cells.by_unit(best_tiles(cells, tiling, factors), len(tiling.rates))
        scorers.append(
            Scorer.of(tiling.rates, factors, np.log(held + _PRIOR_CELLS * tiling.weights))
        )
    return scorers
