import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scsc


@pytest.fixture(scope="module")
def fitted():
    """Three types in an object whose var_names are ids."""
    adata = scsc.datasets.simulate_cohort(
        600, 150, 8, 3, 1, density=0.5, rarest_ratio=0.5, marker_fraction=0.05
    )
    adata.var["symbol"] = [f"SYM{number}" for number in range(adata.n_vars)]
    scsc.tl.two_level_cluster(adata, "subject", cell_type_key="cell_type", progress=False)
    return adata


@pytest.fixture(scope="module")
def tested(fitted):
    return scsc.get.differential_expression(fitted, "cell_type").dropna(subset="lfsr")


@pytest.fixture(scope="module")
def sets(tested):
    called = tested["gene"][tested["significant"]].unique()
    quiet = tested["gene"][~tested["gene"].isin(called)].unique()
    return {"markers": [*called[::2], *quiet[:3]], "quiet": list(quiet[:20])}


def test_each_list_gets_fishers_test(fitted, tested, sets):
    table = scsc.tl.enrichment(fitted, sets, "cell_type")
    assert set(table["direction"]) == {"up", "down"}
    assert set(table["gene_set"]) == {"markers"}
    for row in table.itertuples():
        genes = tested[tested["group"] == row.group]
        is_up = genes["log2_fold_change"] > 0
        in_list = genes["significant"] & (is_up == (row.direction == "up"))
        in_set = genes["gene"].isin(sets["markers"])
        expected = stats.fisher_exact(pd.crosstab(in_list, in_set), alternative="greater").pvalue
        assert row.p_value == pytest.approx(expected)
        assert row.adjusted_p_value == pytest.approx(min(2 * expected, 1))
        assert row.genes.split(";") == sorted(genes["gene"][in_list & in_set])


def test_pooling_counts_each_gene_once(fitted, tested, sets):
    (row,) = scsc.tl.enrichment(fitted, sets, "cell_type", pool=True).itertuples()
    n_called, n_tested = tested["gene"][tested["significant"]].nunique(), tested["gene"].nunique()
    size = len(sets["markers"])
    assert n_called < tested["significant"].sum()
    assert (row.group, row.direction, row.gene_set) == ("any", "any", "markers")
    assert (row.overlap, row.set_size) == (size - 3, size)
    assert (row.n_called, row.n_tested) == (n_called, n_tested)
    assert row.p_value == pytest.approx(stats.hypergeom.sf(size - 4, n_tested, size, n_called))


def test_sets_of_symbols_for_an_object_of_ids(fitted, sets):
    symbols = {name: fitted.var["symbol"][genes] for name, genes in sets.items()}
    with pytest.raises(ValueError, match="Pass gene_symbols='symbol'"):
        scsc.tl.enrichment(fitted, symbols, "cell_type")
    table = scsc.tl.enrichment(fitted, symbols, "cell_type", gene_symbols="symbol")
    by_id = scsc.tl.enrichment(fitted, sets, "cell_type")
    pd.testing.assert_frame_equal(table.drop(columns="genes"), by_id.drop(columns="genes"))
    assert np.isin(table["genes"][0].split(";"), symbols["markers"]).all()
