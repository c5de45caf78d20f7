import numpy as np
import pytest
from scipy.signal import lfilter

from scsc._posterior.diagnostics import agreement, rhat_and_ess


def test_known_chains():
    noise = np.random.default_rng(0).normal(size=(4, 4000))
    sticky = lfilter([1], [1, -0.8], noise)
    apart = noise + np.arange(4)[:, None]
    rhat, ess = rhat_and_ess(np.stack([noise, sticky, apart], axis=-1))
    assert max(rhat[:2]) < 1.01
    assert rhat[2] > 1.3
    np.testing.assert_allclose(ess[:2], [16000, 16000 * (1 - 0.8) / (1 + 0.8)], rtol=0.15)


def test_traces_that_cannot_be_judged_give_nan_without_a_warning():
    traces = np.random.default_rng(0).normal(size=(2, 50, 3))
    traces[..., 0], traces[0, 7, 1] = 1, np.nan
    assert list(np.isnan(rhat_and_ess(traces)[0])) == [True, True, False]
    rhat, ess = rhat_and_ess(traces[:1])
    assert np.isnan(rhat[2])
    assert ess[2] > 10
    assert np.isnan(rhat_and_ess(traces[:, :2])).all()


def test_agreement_is_that_of_the_worst_pair():
    halves, crossed = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    assert agreement([halves, 1 - halves]) == 1
    assert agreement([halves, 1 - halves, crossed]) == pytest.approx(-0.5)
    assert np.isnan(agreement([halves]))
