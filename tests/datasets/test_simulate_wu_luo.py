import numpy as np
import pytest

from scsc.datasets import simulate_wu_luo


def log_nonzero(adata, cells, genes):
    counts = adata.X[np.asarray(cells)][:, genes].toarray().astype(float)
    return np.log(np.where(counts > 0, counts, np.nan))


@pytest.mark.parametrize(
    ("scenario", "n_subjects", "n_types", "n_subgroups", "n_markers", "n_effects"),
    [
        ("main", 50, 4, 3, 150, 150),
        ("markers_50", 50, 4, 3, 50, 150),
        ("markers_100", 50, 4, 3, 100, 150),
        ("composition_only", 50, 4, 3, 150, 0),
        ("effect_in_one_type", 50, 4, 3, 150, 402),
        ("correlated_genes", 20, 20, 2, 500, 75),
        ("negative_binomial", 50, 4, 3, 150, 150),
    ],
)
def test_sizes(scenario, n_subjects, n_types, n_subgroups, n_markers, n_effects):
    adata = simulate_wu_luo(scenario)
    assert (adata.X.format, adata.X.dtype, adata.n_vars) == ("csr", np.int32, 1000)
    assert adata.obs.nunique().tolist() == [n_subjects, n_types, n_subgroups]
    assert adata.var["true_marker"].sum() == n_markers
    assert np.array_equal(np.ptp(adata.varm["true_mu"], axis=1) > 0, adata.var["true_marker"])
    assert adata.varm["true_beta"].shape == (1000, n_subgroups)
    assert np.count_nonzero(adata.varm["true_beta"]) == n_effects


@pytest.mark.parametrize("scenario", ["main", "negative_binomial"])
def test_counts_follow_the_stored_effects(scenario):
    adata = simulate_wu_luo(scenario)
    mu = adata.varm["true_mu"]
    assert np.array_equal(mu[:75, 0], mu[:75, 2])
    high = log_nonzero(adata, adata.obs["cell_type"] == "cell_type_2", slice(75))
    np.testing.assert_allclose(np.nanmean(high, axis=0), mu[:75, 1], atol=0.04)
    assert np.nanvar(high, axis=0).mean() == pytest.approx(0.1**2 + np.exp(-5), rel=0.1)
    # A count near 20 drops out with probability near Phi(3 - log2(21)) = 0.08.
    assert (
        0.08 < np.isnan(log_nonzero(adata, adata.obs_names != "", slice(600, None))).mean() < 0.13
    )


def test_effect_in_one_type_is_the_same_in_both_later_subgroups():
    adata = simulate_wu_luo("effect_in_one_type")
    for (cell_type, subgroup), cells in adata.obs.groupby(["cell_type", "subgroup"], observed=True):
        raised = cell_type == "cell_type_1" and subgroup != "subgroup_1"
        logs = log_nonzero(adata, adata.obs_names.isin(cells.index), slice(390, 610))
        expected = 3 + 2 * raised * np.isin(np.arange(391, 611), np.arange(400, 601))
        np.testing.assert_allclose(np.nanmean(logs, axis=0), expected, atol=0.6)


def test_genes_are_correlated_within_blocks():
    correlation = np.corrcoef(simulate_wu_luo("correlated_genes").X[:, 900:].toarray().T)
    assert np.median(correlation[:50, :50]) > 0.2
    assert abs(np.median(correlation[:50, 50:])) < 0.03


def test_seed_decides_the_result():
    first = simulate_wu_luo(rng=1)
    assert (first.X != simulate_wu_luo(rng=1).X).nnz == 0
    assert not np.allclose(first.varm["true_mu"], simulate_wu_luo(rng=2).varm["true_mu"])


def test_unknown_scenario_lists_the_known():
    with pytest.raises(ValueError, match="markers_50"):
        simulate_wu_luo("markers")
