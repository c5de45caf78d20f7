import numpy as np
import pytest
from arviz_stats.base import array_stats

from scsc._posterior.rhat import rhat


@pytest.mark.parametrize("n_draws", [20, 21])
def test_rhat_is_that_of_arviz(n_draws):
    noise = np.random.default_rng(0).normal(size=(4, n_draws))
    chain, gappy = np.arange(4)[:, None], np.where(noise > 2, np.nan, noise)
    drifting = noise + np.linspace(0, 3, n_draws)
    traces = np.dstack([noise, noise + chain, noise * 4**chain, drifting, noise.round(), gappy])
    expected = array_stats.rhat(np.moveaxis(traces[..., :-1], -1, 0))
    np.testing.assert_allclose(rhat(traces), [*expected, np.nan], rtol=1e-9)
    assert (rhat(traces)[1:4] > 1.1).all()
    assert np.isnan(rhat(np.ones((2, n_draws, 1)))).all()
