import numpy as np
import pytest
from scipy.special import logsumexp

from scsc._two_level.moves.weights import log_label_prior, log_stick_prior
from tests._two_level import exactness, recovery, reference

CASES = [(v, move) for v in ("original_vs", "cohort") for move in exactness.moves_of(v)]


@pytest.mark.parametrize(("variant", "move"), [*CASES, ("cohort_vs", "hierarchy")])
def test_move_keeps_the_joint_law(variant, move):
    # The stand-in likelihood of the subgroups is close, so a missing correction shows slowly.
    assert exactness.geweke(variant, move, 3000 if move == "subgroups" else 1000) < 4


@pytest.mark.parametrize("variant", reference.VARIANTS)
def test_labels_match_enumeration(variant):
    expected = exactness.enumerated(variant, 30_000)
    np.testing.assert_allclose(exactness.sampled(variant, 4000), expected, atol=0.045)


def test_agrees_with_the_blocked_gibbs_sampler():
    scores, spread_ratios = recovery.compare_with_oracle(2000, 6000)
    assert np.abs(scores).max() < 4.5
    assert np.sqrt(np.mean(scores**2)) < 1.4
    assert np.median(spread_ratios) == pytest.approx(1, abs=0.05)


def test_credible_intervals_cover():
    assert recovery.coverage(8, 400) == pytest.approx(0.9, abs=0.045)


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
