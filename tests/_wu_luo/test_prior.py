"""The sampler's prior of the labels against the paper's Proposition 1 and Theorem 1."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from scsc._mcmc.nested_weights import log_label_prior, log_stick_prior
from tests._wu_luo import reference
from tests._wu_luo.truncation import truncation_bound


def test_prior_ties_follow_proposition_1():
    """Two cells' effects correlate as often as they share a state."""
    alpha, gamma, nu, rng = 1.5, 0.7, 0.5, np.random.default_rng(0)
    n_states = 25
    weights = np.maximum(reference.stick_weights(np.full(400, alpha), n_states, rng), 1e-200)
    both = np.eye(n_states, dtype=int)

    def tie(tables):
        return np.mean(
            [sum(np.exp(log_label_prior(t, xi, gamma)) for t in tables) for xi in weights]
        )

    within, across = tie(2 * both[:, None]), tie(np.stack([both, both], axis=1))
    together = np.exp(logsumexp([log_stick_prior(2 * row, nu) for row in both]))
    scale = (alpha + 1) * (gamma + 1)
    assert within == pytest.approx((alpha + gamma + 1) / scale, abs=0.02)
    assert together * within + (1 - together) * across == pytest.approx(
        (nu * gamma + alpha + gamma + nu + 1) / (scale * (nu + 1)), abs=0.02
    )


def chance_of_a_last_stick(max_states, max_subgroups, nu, alpha, gamma):
    """For two subjects of two cells. Short of that event, the two models are the same."""
    sticks = reference.stick_weights(np.full(100, alpha), max_states, np.random.default_rng(0))
    weights, within = np.maximum(sticks, 1e-200), {}
    for rows in ([0, 0, 0, 0], [0, 0, 1, 1]):
        chances = 0
        for states in product(range(max_states - 1), repeat=4):
            table = np.zeros((2, max_states), int)
            np.add.at(table, (rows, states), 1)
            chances += np.exp([log_label_prior(table, xi, gamma) for xi in weights])
        within[rows[-1] == 0] = chances.mean()
    return 1 - sum(
        np.exp(log_stick_prior(np.bincount(pair, minlength=max_subgroups), nu))
        * within[pair[0] == pair[1]]
        for pair in product(range(max_subgroups - 1), repeat=2)
    )


def test_truncation_stays_within_the_bound_of_theorem_1():
    bound = truncation_bound(2, 4, 4, 4, nu=0.5, concentration=0.5)
    assert 0.4 * bound < 4 * chance_of_a_last_stick(4, 4, 0.5, alpha=0.5, gamma=0.5) < bound


def test_alpha_and_not_gamma_governs_the_truncation_of_states():
    reached = 4 * chance_of_a_last_stick(4, 4, 0.5, alpha=2.0, gamma=0.1)
    assert truncation_bound(2, 4, 4, 4, 0.5, 0.1) < reached < truncation_bound(2, 4, 4, 4, 0.5, 2.0)
