import numpy as np
import pytest
from scipy.special import softmax

from scsc._cohort.cells.labels import Scorer
from scsc._mcmc.categorical import draw_states
from tests._cohort.cells.exactness import (
    SIZE,
    UNIT,
    cells_with,
    enumeration_error,
    geweke_scores,
    start,
)

VALUES = np.array([[5, 0], [1, 3], [7, 1], [0, 2]])
CELLS = cells_with(VALUES, np.zeros((2, 0), int))


def test_log_odds_are_the_poisson_likelihood_and_the_weights():
    rng = np.random.default_rng(0)
    rates, factors, weights = (
        rng.gamma(2, size=(3, 2)),
        rng.gamma(2, size=(2, 2)),
        rng.random((2, 3)),
    )
    means = SIZE[:, None, None] * factors[UNIT, None] * rates
    expected = (VALUES[:, None] * np.log(means) - means).sum(axis=2) + np.log(weights[UNIT])
    found = Scorer.of(rates, factors, np.log(weights)).log_odds(CELLS)
    np.testing.assert_allclose(softmax(found, axis=1), softmax(expected, axis=1), atol=1e-5)


def test_states_are_drawn_in_proportion():
    log_odds = np.array([[np.log(0.2), -np.inf, np.log(0.5), np.log(0.3), -np.inf]], np.float32)
    states = draw_states(log_odds + 100, (np.arange(1000)[None] + 0.5) / 1000)
    assert np.bincount(states[0], minlength=5).tolist() == [200, 0, 500, 300, 0]


def test_only_free_cells_move_and_only_where_allowed():
    sampler = start(CELLS, 3, False, np.random.default_rng(0))
    sampler.update_states(np.array([1, 3]), np.array([[0, 0, 1], [0, 1, 0]], bool))
    assert sampler.states.tolist() == [0, 2, 0, 1]
    np.testing.assert_array_equal(sampler.sums, [[12, 1], [0, 2], [1, 3]])


@pytest.mark.slow
@pytest.mark.parametrize("select_genes", [False, True])
def test_partitions_match_enumeration(select_genes):
    assert enumeration_error(select_genes, 6000) < 0.035


@pytest.mark.slow
@pytest.mark.parametrize("select_genes", [False, True])
def test_geweke(select_genes):
    scores = geweke_scores(select_genes, 5000)
    assert max(map(abs, scores.values())) < 3.8, scores
