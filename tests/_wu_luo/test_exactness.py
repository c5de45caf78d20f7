import numpy as np
import pytest

from tests._wu_luo import exactness, recovery

pytestmark = pytest.mark.slow
# The surrogate of the subgroups is close, so a missing correction shows slowly.
REPLICATES = {"effects": 150, "noise": 100, "subgroups": 1000, "split-merge": 500}


@pytest.mark.parametrize("move", exactness.MOVES)
def test_move_keeps_the_joint_law(move):
    assert exactness.geweke("SCSC-vs", move, REPLICATES.get(move, 300)) < 4


def test_labels_match_enumeration():
    expected = exactness.enumerated("SCSC", 15_000)
    np.testing.assert_allclose(exactness.sampled("SCSC", 1200), expected, atol=0.07)


def test_agrees_with_the_blocked_gibbs_sampler():
    scores, spread_ratios = recovery.compare_with_oracle(1000, 4000)
    assert np.abs(scores).max() < 4.5
    assert np.sqrt(np.mean(scores**2)) < 1.4
    assert np.median(spread_ratios) == pytest.approx(1, abs=0.05)


def test_credible_intervals_cover():
    assert recovery.coverage(5, 250) == pytest.approx(0.9, abs=0.055)
