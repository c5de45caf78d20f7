"""A file written by the first release opens whole."""

from pathlib import Path

import anndata
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt

import scsc

matplotlib.use("agg")

TWO_LEVEL = {
    "subjects": [()],
    "composition": [()],
    "similarity": [("subject",), ("cell",)],
    "differential_expression": [("subgroup",), ("cell_type",)],
    "differential_composition": [("subgroup",)],
    **{name: [()] for name in ("trace", "diagnostics", "effects", "embedding", "state_tree")},
    "two_level_cluster": [()],
}
WDMP = {name: [()] for name in ("composition", "trace", "diagnostics", "psi", "wdmp")}
CALLS = {
    "scsc": TWO_LEVEL | {"differential_expression": [("subgroup",), ("cell_type",), ("arm",)]},
    "original": TWO_LEVEL,
    "wdmp": WDMP | {"similarity": [("cell",)], "density": [(np.linspace(-3, 13, 9),)]},
    "genes": WDMP | {"similarity": [("gene",)]},
}


@pytest.fixture
def adata():
    return anndata.read_h5ad(Path(__file__).parent / "data" / "format_1.h5ad")


def test_every_getter_and_plot_is_covered():
    assert {*scsc.get.__all__, *scsc.pl.__all__} == set().union(*CALLS.values())


@pytest.mark.parametrize("key", CALLS)
def test_getters_and_plots(adata, key):
    assert adata.uns[key]["format_version"] == 1
    for name, calls in CALLS[key].items():
        for arguments in calls:
            if name in scsc.get.__all__:
                assert len(getattr(scsc.get, name)(adata, *arguments, key=key))
            if name in scsc.pl.__all__:
                getattr(scsc.pl, name)(adata, *arguments * (name != "density"), key=key, show=False)
                assert any(axes.has_data() for axes in plt.gcf().axes)
                plt.close("all")


def test_the_types_can_be_recut(adata):
    assert adata.obs["scsc_cell_type"].nunique() == 2
    scsc.tl.merge_states(adata, 0.01)
    assert adata.obs["scsc_cell_type"].nunique() == 1
    assert len(scsc.get.differential_expression(adata, "arm"))
