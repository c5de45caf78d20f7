import dask.array as da
import numpy as np

import scsc
from scsc._adata.counts import read_counts, read_size_factors
from scsc._adata.units import read_units
from scsc._cohort import sample


def sampled_rows(adata):
    counts = read_counts(adata, None, n_jobs=1)
    sizes = read_size_factors(adata, None, "library", counts)
    cohort = sample.Cohort(counts, sizes, read_units(adata, None, "subject", None)[0])
    return sample.draw_sample(cohort, 300, None, np.random.default_rng(0)).rows


def test_a_type_that_an_even_sample_would_miss_is_drawn_in_any_chunks(monkeypatch):
    monkeypatch.setattr(sample, "_LEAST_SAMPLE", 1200)
    clear = {"density": 0.3, "marker_fraction": 0.1, "composition_noise": 0}
    adata = scsc.datasets.simulate_cohort(12_000, 300, 6, 3, rarest_ratio=0.003, rng=2, **clear)
    rows, rare = sampled_rows(adata), np.flatnonzero(adata.obs["cell_type"] == "cell_type_3")
    assert len(rows) < 0.17 * adata.n_obs
    assert np.isin(rare, rows).mean() > 0.5
    adata.X = da.from_array(adata.X.toarray(), (1777, 200))
    np.testing.assert_array_equal(sampled_rows(adata), rows)
