import numpy as np
import pytest

from scsc._posterior.diagnostics import rhat_and_ess
from scsc.tl._rhat import rhat


@pytest.mark.parametrize("n_draws", [20, 21])
def test_the_check_sees_the_numbers_that_the_user_is_shown(n_draws):
    noise = np.random.default_rng(0).normal(size=(4, n_draws))
    chain, gappy = np.arange(4)[:, None], np.where(noise > 2, np.nan, noise)
    drifting = noise + np.linspace(0, 3, n_draws)
    traces = np.dstack([noise, noise + chain, noise * 4**chain, drifting, noise.round(), gappy])
    np.testing.assert_allclose(rhat(traces), rhat_and_ess(traces)[0], rtol=1e-9)
    assert (rhat(traces)[1:4] > 1.1).all()
    assert np.isnan(rhat(np.ones((2, n_draws, 1)))).all()
