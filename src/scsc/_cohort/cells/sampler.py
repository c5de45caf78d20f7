"""The Gibbs sampler of the cohort model.

For gene g and cell i of size s, state k and unit u, the damped count is treated as

    Poisson(s * rate[k, g] * unit_factor[u, g] * the factors of u's batches for g).

Rates and factors have gamma priors, so every update needs only sums by state and by unit. Each
unit draws its states from proportions of its own, which lie around weights that all units share.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, gammaln

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.sparse import move_rows, sum_rows
from scsc._mcmc.categorical import draw_states
from scsc._mcmc.nested_weights import StateWeights, log_gamma_draws, update_weights
from scsc._priors import TwoLevelPriors
from scsc._sums import sum_by

_LEAST = np.float32(1e-15)  # Keeps the log of a gamma draw finite in single precision.


class Sampler:
    """One chain's position, and the moves that advance it."""

    def __init__(
        self,
        cells: Cells,
        states: NDArray,
        n_states: int,
        priors: TwoLevelPriors,
        select_genes: bool,
        rng: np.random.Generator,
    ) -> None:
        self.cells, self.priors, self.select_genes, self.rng = cells, priors, select_genes, rng
        self.states, self.n_states = states.astype(np.int64), n_states
        self.sums = sum_rows(cells.damped, self.states, n_states)
        totals = cells.unit_sums.sum(axis=0) + np.float32(0.5)
        self.prior_exposure = max(cells.size.sum(), np.float32(1)) / totals
        """A rate is exponential around its gene's mean, which is like this much exposure."""
        self.rates = np.tile(1 / self.prior_exposure, (n_states, 1))
        self.unit_factors = np.ones_like(cells.unit_sums)
        self.batch_factors = [
            np.ones((codes.max() + 1, len(totals)), np.float32) for codes in cells.unit_batch.T
        ]
        self.factors = self.unit_factors
        """Units x genes: the product of the unit's and its batches' factors."""
        self.is_marker = np.ones(len(totals), bool)
        self.marker_probability = np.ones(len(totals))
        self.marker_share = priors.marker_share or 0.5
        concentration = priors.composition_concentration or 10.0
        shares = (np.bincount(self.states, minlength=n_states) + 1) / (len(cells) + n_states)
        self.weights = StateWeights(shares, np.argsort(-shares, kind="stable"), 1.0, concentration)
        self.log_proportions = np.tile(np.log(shares), (cells.n_units, 1))

    def update_parameters(self) -> None:
        """Draw all but the cells' states."""
        self.update_rates()
        self.update_factors()
        self.update_shared_weights()
        self.update_proportions()

    def update_rates(self) -> None:
        """With ``select_genes``, first whether each gene's rate differs between the states."""
        sums = self.sums.astype(np.float32)
        exposure = self.exposure()
        self.rates = self._gamma(1 + sums, self.prior_exposure + exposure)
        if not self.select_genes:
            return
        pooled = sums.sum(axis=0), exposure.sum(axis=0)
        log_odds = self._log_evidence(sums, exposure).sum(axis=0) - self._log_evidence(*pooled)
        prior_odds = np.log(self.marker_share) - np.log1p(-self.marker_share)
        self.marker_probability = expit(log_odds + prior_odds)
        self.is_marker = self.rng.random(len(log_odds)) < self.marker_probability
        common = self._gamma(1 + pooled[0], self.prior_exposure + pooled[1])
        self.rates = np.where(self.is_marker, self.rates, common)
        if self.priors.marker_share is None:
            n_markers = np.count_nonzero(self.is_marker)
            self.marker_share = self.rng.beta(1 + n_markers, 1 + len(log_odds) - n_markers)

    def update_factors(self) -> None:
        """Batches come first, so that a chain's start does not leave their part to the units."""
        cells = self.cells
        observed, expected = cells.unit_sums, self._sizes() @ self.rates
        shape = np.float32(1 / self.priors.batch_variance)
        for column, codes in enumerate(cells.unit_batch.T):
            others = self.factors / self.batch_factors[column][codes]
            drawn = self._gamma(
                shape + sum_by(codes, observed), shape + sum_by(codes, expected * others)
            )
            self.batch_factors[column], self.factors = drawn, others * drawn[codes]
        shape = np.float32(1 / self.priors.subject_variance)
        of_batches = self.factors / self.unit_factors
        self.unit_factors = self._gamma(shape + observed, shape + expected * of_batches)
        self.factors = of_batches * self.unit_factors

    def update_shared_weights(self) -> None:
        """The units' proportions are integrated out, so they must be drawn next."""
        update_weights(self.weights, self._composition(), self.priors, self.rng)

    def update_proportions(self) -> None:
        shape = self.weights.concentration * self.weights.shared + self._composition()
        logs = log_gamma_draws(shape, self.rng)
        self.log_proportions = logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)

    def update_states(self, free: NDArray | None = None, allowed: NDArray | None = None) -> None:
        """Draw the states of all cells, or of the ``free`` ones among those ``allowed`` to each."""
        log_odds = self.scorer().log_odds(self.cells, free)
        if allowed is not None:
            log_odds = np.where(allowed, log_odds, np.float32(-np.inf))
        drawn = draw_states(log_odds, self.rng.random((len(log_odds), 1)))
        self.move(slice(None) if free is None else free, drawn[:, 0])

    def move(self, cells: NDArray | slice, new_states: NDArray) -> None:
        states = self.states.copy()
        states[cells] = new_states
        move_rows(self.cells.damped, self.states, states, self.sums)
        self.states = states

    def exposure(self) -> NDArray:
        """States x genes: the cells' sizes times their factors."""
        return self._sizes().T @ self.factors

    def scorer(self) -> Scorer:
        return Scorer.of(self.rates, self.factors, self.log_proportions)

    def _composition(self) -> NDArray:
        return self.cells.by_unit(self.states, self.n_states)

    def _sizes(self) -> NDArray:
        return self.cells.by_unit(self.states, self.n_states, self.cells.size).astype(np.float32)

    def _log_evidence(self, sums: NDArray, exposure: NDArray) -> NDArray:
        """With the rate integrated out."""
        shape, prior = 1 + sums.astype(float), self.prior_exposure.astype(float)
        return np.log(prior) + gammaln(shape) - shape * np.log(prior + exposure)

    def _gamma(self, shape: NDArray, rate: NDArray) -> NDArray:
        return np.maximum(self.rng.standard_gamma(shape, dtype=np.float32) / rate, _LEAST)
