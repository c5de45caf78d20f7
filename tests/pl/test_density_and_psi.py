import numpy as np
import pytest
from matplotlib import pyplot as plt

import scsc

pytestmark = pytest.mark.filterwarnings("ignore::scsc.ConvergenceWarning")


def fitted(n_groups, **options):
    adata = scsc.datasets.simulate_grouped(10, n_groups=n_groups)
    adata.obs["subject"] = adata.obs["subject"].cat.rename_categories(lambda name: f"_${name}^$")
    options = {"features": "value", "n_warmup": 30, "n_draws": 20, "progress": False} | options
    return scsc.tl.wdmp(adata, "subject", copy=True, **options)


def test_densities_integrate_to_one_and_ignore_subsetting():
    adata, grid = fitted(6), np.linspace(-40, 40, 801)
    table = scsc.get.density(adata, grid)
    assert list(table.columns) == list(adata.obs["subject"].unique())
    np.testing.assert_allclose(np.trapezoid(table, grid, axis=0), 1, atol=1e-3)
    assert scsc.get.density(adata[:5], grid).equals(table)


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
    assert len(ax.lines) == 1


@pytest.mark.parametrize(("n_groups", "n_labels"), [(6, 6), (120, 3)])
def test_the_psi_plot_shows_psi_below_and_its_effect_above(n_groups, n_labels):
    adata = fitted(n_groups, psi=0.9, psi_key="subgroup")
    axes = scsc.pl.psi(adata, show=False)
    axes.figure.canvas.draw()
    shown = axes.images[0].get_array()
    assert (shown[1, 0], shown[-1, 0], shown[0, -1]) == (0.9, 0, 0)
    assert 0.7 < shown[0, 1] == scsc.get.psi(adata, implied=True).iat[0, 1] < 0.81
    assert len(axes.get_xticklabels()) == n_labels
