"""A greedy fit of the level of dropout, with the variances and effects refitted."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._posterior.subsets import evenly_spaced
from scsc._priors import TwoLevelPriors
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.moves.noise import log_level_prior
from scsc._wu_luo.position import Position
from scsc._wu_luo.search.variances import fit_variances

_VANISHED = -1.0  # Below this intercept there is too little dropout to refine.
_DROPOUT_GENES = 96
_DROPOUT_CELLS = 1500
# Heavy and light, steep and flat: the likelihood is level where dropout has vanished.
DROPOUT_STARTS = ((1.0, -2.0), (0.0, -0.5), (3.0, -1.0))


def fit_dropout_level(
    position: Position,
    likelihood: CountLikelihood,
    priors: TwoLevelPriors,
    other_starts: tuple[tuple[float, float], ...] = (),
) -> None:
    """Give all genes the level of dropout that best fits a spread of them."""
    from scipy.optimize import minimize

    has_vanished = position.dropout_level[0] <= _VANISHED and not other_starts
    if priors.dropout_level_variance is None or has_vanished:
        return
    best, small = _thin_out(position, likelihood)
    least = np.inf

    def loss(level: NDArray, n_rounds: int = 2) -> float:
        """Each trial starts from the best variances and effects so far."""
        nonlocal best, least
        if level[1] > -3 * np.sqrt(priors.dropout_slope_variance):
            return np.inf
        trial = replace(best, genes=best.genes.copy(), dropout_level=level.copy())
        trial.genes.dropout[:] = level
        evidence = [fit_variances(trial, small, priors) for _ in range(n_rounds)][-1]
        value = -evidence - log_level_prior(level, priors)
        if value < least:
            best, least = trial, value
        return value

    for level in np.array([position.dropout_level, *other_starts]):
        loss(level, 3)
    if best.dropout_level[0] > _VANISHED:
        corners = best.dropout_level + np.array([[0, 0], [0.5, 0], [0.5, -0.2]])
        options = {"initial_simplex": corners, "maxfev": 30, "xatol": 0.05, "fatol": 1.0}
        minimize(loss, corners[0], method="Nelder-Mead", options=options)
    position.genes.dropout[:] = position.dropout_level = best.dropout_level.copy()


def _thin_out(position: Position, likelihood: CountLikelihood) -> tuple[Position, CountLikelihood]:
    """Some cells, and genes from the rarest to the most common."""
    counts = likelihood.counts
    genes = np.argsort(np.diff(counts.gene_start), kind="stable")
    genes = genes[evenly_spaced(len(genes), _DROPOUT_GENES)]
    cells = evenly_spaced(counts.n_cells, _DROPOUT_CELLS)
    small = CountLikelihood(counts.subset(cells, genes), replace(likelihood.chain, pool=None))
    return replace(position, states=position.states[cells], genes=position.genes.take(genes)), small
