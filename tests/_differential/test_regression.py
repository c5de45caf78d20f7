import numpy as np
import pytest
from scipy import optimize, stats

from scsc._differential.design import Covariate, build_design, choose_design
from scsc._differential.regression import PRIOR_SD, fit_genes
from scsc._differential.shrinkage import _normal_tail


@pytest.mark.parametrize("level", [5.0, 1e6])
def test_fit_agrees_with_a_general_optimiser(level):
    rng = np.random.default_rng(0)
    donor, side, age = np.arange(24) // 4, np.arange(24) % 2 == 1, rng.normal(size=(24, 1))
    design = build_design(side, [Covariate("donor", donor), Covariate("age", age)])
    offsets = rng.lognormal(0, 0.5, (24, 1)).astype(np.float32)
    log_means = rng.normal(0, 0.5, (6, 4))[donor] + 0.3 * age + np.outer(side, [0, 0.5, -1, 2])
    counts = rng.poisson(level * offsets * np.exp(log_means) * rng.gamma(10, 0.1, (24, 4)))
    fits = fit_genes(counts.astype(np.float32), offsets, design, 0.1)

    def best(y, columns):
        matrix = np.column_stack([np.eye(6)[donor], columns])

        def log_likelihood(b):
            means = level * offsets[:, 0] * np.exp(matrix @ b)
            return stats.nbinom.logpmf(y, 10, 10 / (10 + means)).sum()

        b = optimize.minimize(
            lambda b: (b[6:] ** 2).sum() / (2 * PRIOR_SD**2) - log_likelihood(b),
            np.zeros(matrix.shape[1]),
            options={"finite_diff_rel_step": 1e-4},
            jac="3-point",
        ).x
        return b[-1], log_likelihood(b)

    for gene, y in enumerate(counts.T):
        effect, full = best(y, design.columns)
        _, null = best(y, design.columns[:, :-1])
        assert fits.effect[gene] == pytest.approx(effect, abs=0.01)
        assert fits.deviance[gene] == pytest.approx(2 * (full - null), abs=0.05, rel=0.005)


def test_scatter_is_one_when_the_dispersion_is_right():
    rng = np.random.default_rng(0)
    offsets = rng.lognormal(3, 1, (12, 1)).astype(np.float32)
    counts = rng.poisson(offsets * rng.gamma(50, 0.02, (12, 4000))).astype(np.float32)
    for covariates in ([], [Covariate("donor", np.arange(12) // 2)]):
        fits = fit_genes(counts, offsets, build_design(np.arange(12) % 2 == 1, covariates), 0.02)
        assert fits.scatter.mean() == pytest.approx(1, abs=0.04)
        assert fits.deviance.mean() == pytest.approx(1, abs=0.07)


def test_nested_covariates_cost_nothing_and_confounded_ones_are_named():
    side, donor = np.arange(12) % 2 == 1, Covariate("donor", np.arange(12) // 2)
    nested = Covariate("site", np.arange(12) // 4, is_required=False)
    confounded = Covariate("run", side.astype(int), is_required=False)
    design, left_out = choose_design(side, [donor, nested, confounded])
    assert (design.residual_df, left_out) == (5, ["run"])
    assert build_design(side, [confounded]) is None


def test_normal_tail():
    z = np.linspace(0, 7.5, 200, dtype=np.float32)
    np.testing.assert_allclose(_normal_tail(z), stats.norm.sf(z), rtol=0.003)
