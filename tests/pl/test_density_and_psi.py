import numpy as np
import pytest
from matplotlib import pyplot as plt
from scipy import stats

import scsc
from tests import wdmp_checks as checks

pytestmark = pytest.mark.filterwarnings("ignore::scsc.ConvergenceWarning")


def fitted(n_groups, **options):
    adata = scsc.datasets.simulate_grouped(10, n_groups=n_groups)
    adata.obs["subject"] = adata.obs["subject"].cat.rename_categories(lambda name: f"_${name}^$")
    options = {"features": "value", "n_warmup": 16, "n_draws": 10, "progress": False} | options
    return scsc.tl.wdmp(adata, "subject", copy=True, **options)


def test_densities_integrate_to_one_and_ignore_subsetting():
    adata, grid = fitted(6), np.linspace(-40, 40, 801)
    table = scsc.get.density(adata, grid)
    assert list(table.columns) == list(adata.obs["subject"].unique())
    np.testing.assert_allclose(np.trapezoid(table, grid, axis=0), 1, atol=1e-3)
    assert scsc.get.density(adata[:5], grid).equals(table)


def test_the_distribution_function_is_the_integral_of_the_density():
    adata, grid = fitted(3), np.linspace(-40, 1, 2001)
    integral = np.trapezoid(scsc.get.density(adata, grid), grid, axis=0)
    np.testing.assert_allclose(
        scsc.get.density(adata, 1, cumulative=True).iloc[0], integral, atol=1e-3
    )


def test_quantiles_are_those_of_the_draws():
    adata = fitted(3)
    atoms = adata.uns["wdmp"]["atoms"]
    below = np.nan_to_num(stats.norm.cdf(0.5, atoms["means"], np.sqrt(atoms["variances"])))
    expected = np.quantile((below * atoms["weights"]).sum(axis=1), 0.1, axis=0)
    found = scsc.get.density(adata, [0.5], cumulative=True, quantile=0.1)
    np.testing.assert_allclose(found.iloc[0], expected, 1e-6)
    with pytest.raises(ValueError, match="quantile must be one number from 0 to 1"):
        scsc.get.density(adata, [0.5], quantile=95)


def test_densities_need_one_dimension_and_a_flat_grid():
    adata = fitted(3)
    with pytest.raises(ValueError, match="flat sequence"):
        scsc.get.density(adata, [[0, 1]])
    with pytest.raises(KeyError, match="not in the fitted groups"):
        scsc.pl.density(adata, "nobody")
    adata.obs["other"] = np.arange(adata.n_obs)
    scsc.tl.wdmp(adata, "subject", features=["value", "other"], n_draws=5, progress=False)
    with pytest.raises(ValueError, match="one dimension"):
        scsc.pl.density(adata)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_groups", "psi_key", "n_entries"), [(4, None, 4), (63, "subgroup", 3), (63, None, 1)]
)
def test_the_density_plot_draws_every_group_with_a_short_legend(n_groups, psi_key, n_entries):
    adata = fitted(n_groups, psi_key=psi_key)
    axes = scsc.pl.density(adata, show=False)
    axes.figure.canvas.draw()  # Fails on a name that is read as a formula.
    assert (len(axes.lines), len(axes.get_legend().get_texts())) == (n_groups, n_entries)
    grid, curve = axes.lines[-1].get_data()
    np.testing.assert_allclose(curve, scsc.get.density(adata, grid).iloc[:, -1])


def test_chosen_groups_are_drawn_on_the_users_axes():
    adata, (_, ax) = fitted(4), plt.subplots()
    assert scsc.pl.density(adata, adata.uns["wdmp"]["groups"][2], ax=ax) is ax
    (line,), (band,) = ax.lines, ax.collections
    upper = scsc.get.density(adata, line.get_xdata(), quantile=0.975).iloc[:, 2]
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(upper.max())


@pytest.mark.slow
@pytest.mark.parametrize("features", [["value"], ["value", "other"]])
def test_the_overview_of_one_cluster_shows_its_components(features):
    adata = scsc.datasets.simulate_grouped(10, n_groups=6)
    adata.obs["other"] = np.random.default_rng(0).normal(size=adata.n_obs) + 3 * adata.X[:, 0]
    scsc.tl.wdmp(adata, "subject", features=features, min_separation=50, n_draws=20, progress=False)
    _, weights, atoms, *_ = scsc.pl.wdmp(adata, show=False)
    assert len(weights.patches) > 1
    n_drawn = len(atoms.lines) - 1 if len(features) == 1 else len(atoms.images[0].get_array())
    assert n_drawn == len(weights.patches)


def test_expression_by_cluster_has_a_panel_per_sex():
    adata = checks.arrays()
    adata.var["symbol"] = ["U", "XIST", "UTY"]
    options = {"psi_key": "sex", "n_warmup": 16, "n_draws": 5, "progress": False}
    scsc.tl.wdmp(adata, "subject", cluster="genes", features=["x", "y"], **options)
    women, men = scsc.pl.gene_clusters(adata, genes="XIST", gene_symbols="symbol", show=False)
    assert (women.get_title(), men.get_title()) == ("f", "m")
    assert [text.get_text() for text in men.get_legend().get_texts()] == ["Gene", "XIST"]
    x, y = women.collections[0].get_offsets().T
    np.testing.assert_array_equal(x.round(), adata.varm["wdmp_cluster"][1, 1::2])
    np.testing.assert_allclose(y, adata.varm["wdmp_expression"][1, 1::2])
    with pytest.raises(ValueError, match="varies within"):
        scsc.pl.gene_clusters(adata, "lab")
    with pytest.raises(ValueError, match="not among the features"):
        scsc.pl.gene_clusters(adata, genes="unused")
    with pytest.raises(ValueError, match="holds clusters of rows"):
        scsc.pl.gene_clusters(fitted(3))


@pytest.mark.parametrize(("n_groups", "n_labels"), [(6, 6), (120, 3)])
def test_the_psi_plot_shows_psi_below_and_its_effect_above(n_groups, n_labels):
    adata = fitted(n_groups, psi=0.9, psi_key="subgroup")
    axes = scsc.pl.psi(adata, show=False)
    axes.figure.canvas.draw()
    shown = axes.images[0].get_array()
    assert (shown[1, 0], shown[-1, 0], shown[0, -1]) == (0.9, 0, 0)
    assert 0.7 < shown[0, 1] == scsc.get.psi(adata, implied=True).iat[0, 1] < 0.81
    assert len(axes.get_xticklabels()) == n_labels
