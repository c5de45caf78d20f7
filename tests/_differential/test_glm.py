import numpy as np
import pytest
from scipy import optimize, stats

from scsc._differential.compare import _samples
from scsc._differential.glm import Columns, fit_genes
from scsc._differential.matrix import model_matrix, widest_matrix
from scsc._differential.mixture import moderate
from scsc._differential.scoring import PRIOR_SD


def fit(counts, offsets, matrix, dispersion):
    rows = np.arange(len(counts))
    samples = _samples(matrix, rows)
    samples.dispersion[:] = dispersion
    data = Columns(counts.astype("f4"), offsets.astype("f4"), rows, np.arange(counts.shape[1]))
    return fit_genes(data, samples)[0], samples.columns.T


@pytest.mark.parametrize(("level", "is_slope"), [(5.0, False), (1e6, False), (50.0, True)])
def test_fit_agrees_with_a_general_optimiser(level, is_slope):
    rng = np.random.default_rng(0)
    donor, age = np.arange(24) // 4, rng.normal(size=(24, 1))
    tested = rng.random(24) if is_slope else np.arange(24) % 2.0
    offsets, shape = rng.lognormal(0, 0.5, (24, 1)), rng.uniform(5, 20, 24)
    log_means = rng.normal(0, 0.5, (6, 4))[donor] + 0.3 * age + np.outer(tested, [0, 0.5, -1, 5])
    counts = rng.poisson(level * offsets * np.exp(log_means) * rng.gamma(10, 0.1, (24, 4)))
    fits, columns = fit(counts, offsets, model_matrix(tested, [donor, age]), 1 / shape)

    def best(y, columns):
        matrix = np.column_stack([np.eye(6)[donor], columns])
        precision = (np.arange(matrix.shape[1]) >= 6) / PRIOR_SD**2

        def means(b):
            return level * offsets[:, 0] * np.exp(matrix @ b)

        def gradient(b):
            return matrix.T @ ((y - means(b)) / (1 + means(b) / shape)) - precision * b

        start = np.linalg.lstsq(matrix, np.log((y + 0.5) / means(0 * precision)))[0]
        b = optimize.root(gradient, start).x
        return b[-1], stats.nbinom.logpmf(y, shape, shape / (shape + means(b))).sum()

    for gene, y in enumerate(counts.T):
        (effect, full), (_, null) = best(y, columns), best(y, columns[:, :-1])
        assert fits.effect[gene] == pytest.approx(effect, abs=0.02)
        assert fits.deviance[gene] == pytest.approx(2 * (full - null), abs=0.05, rel=0.005)


@pytest.mark.parametrize("covariates", [[], [np.arange(12) // 2]])
def test_scatter_is_one_when_the_dispersion_is_right(covariates):
    rng = np.random.default_rng(0)
    offsets = rng.lognormal(3, 1, (12, 1))
    counts = rng.poisson(offsets * rng.gamma(50, 0.02, (12, 4000)))
    fits, _ = fit(counts, offsets, model_matrix(np.arange(12) % 2.0, covariates), 0.02)
    assert fits.scatter.mean() == pytest.approx(1, abs=0.05)
    assert fits.deviance.mean() == pytest.approx(1, abs=0.07)


def test_deletion_formula_matches_leaving_each_sample_out():
    rng = np.random.default_rng(0)
    tested, offsets = np.arange(12) % 3 // 2 * 1.0, np.ones((12, 1))
    counts = rng.poisson(1e5 * np.exp(0.04 * tested[:, None] + rng.normal(0, 0.02, (12, 20))))
    covariates = [np.arange(12) // 6, rng.normal(size=(12, 1))]

    def scores(rows):
        matrix = model_matrix(tested[rows], [values[rows] for values in covariates])
        fits, _ = fit(counts[rows], offsets[rows], matrix, 4e-4)
        return np.sign(fits.effect) * np.sqrt(fits.deviance), fits.without_one

    whole, without_one = scores(np.arange(12))
    least = np.min([scores(np.arange(12) != i)[0] / whole for i in range(12)], axis=0)
    np.testing.assert_allclose(without_one, least, atol=0.03)


def test_scores_have_no_ceiling():
    fits, _ = fit(np.ones((4, 5)), np.ones((4, 1)), model_matrix(np.arange(4) % 2.0, []), 0.1)
    roots, ones = np.array([0.5, 2, 8, 40, 300], "f4"), np.ones(5, "f4")
    only_counting = {"poisson_share": ones, "null_poisson_share": ones, "null_variance": 0 * ones}
    found = moderate(fits._replace(deviance=roots**2, **only_counting), 0.1, np.array([0, 5]))
    np.testing.assert_allclose(found.score, roots, rtol=1e-3)


def test_nested_covariates_cost_nothing_and_confounded_ones_are_named():
    side = np.arange(12) % 2
    optional = {"site": np.arange(12) // 4, "run": side}
    matrix, left_out = widest_matrix(side * 1.0, [np.arange(12) // 2], optional)
    assert (matrix.residual_df, left_out) == (5, ["run"])
    assert model_matrix(side * 1.0, [side]).is_confounded
