import numpy as np
from numba.core import caching

from scsc._mcmc.jit import kernel


def accept(log_ratio):
    return np.log(0.5) < log_ratio and np.isfinite(log_ratio)


def test_kernels_run_without_a_cache_folder_and_respect_nan(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    compiled = kernel(accept)
    assert [compiled(value) for value in (0.0, np.nan, np.inf, -np.inf)] == [1, 0, 0, 0]
    assert compiled.stats.cache_path is None
