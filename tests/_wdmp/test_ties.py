import numpy as np
from scipy import stats

from scsc._wdmp.ties import exchange_identical, spread_ties


def test_rounded_values_are_spread_over_their_steps():
    rng = np.random.default_rng(0)
    values = np.c_[rng.integers(0, 5, 2000), rng.normal(size=2000)]
    spread = spread_ties(values, rng)
    assert stats.kstest(spread[:, 0] - values[:, 0], "uniform", (-0.5, 1)).pvalue > 0.01
    np.testing.assert_array_equal(spread[:, 1], values[:, 1])


def test_a_far_tie_is_not_spread_across_the_gap():
    values = np.r_[[-9999] * 20, 0, 1, 1, 2][:, None].astype(float)
    assert np.abs(spread_ties(values, np.random.default_rng(0)) - values).max() <= 1


def test_identical_rows_share_their_labels():
    rows = np.array([[1.0, 0], [2, 0], [1, 0], [1, 1]])
    labels = np.tile([0, 1, 2, 3], (400, 1))
    exchange_identical(labels, rows, np.random.default_rng(0))
    assert (labels[:, [1, 3]] == [1, 3]).all()
    assert (labels[:, 0] + labels[:, 2] == 2).all()
    assert 0.4 < (labels[:, 0] == 0).mean() < 0.6
