import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from scsc._adata.symbols import gene_named, symbols_of

IDS = [f"ENSG{number}" for number in range(6)]


@pytest.fixture
def adata():
    var = {
        "symbol": pd.Categorical(["MX1", "TBCE", "TBCE", None, "nan", "CD3E"]),
        "entrez": [4599, 6905, 6905, np.nan, np.nan, 916],
    }
    whole = AnnData(np.zeros((1, 6)), var=pd.DataFrame(var, IDS))
    whole.raw = whole
    return whole[:, :5].copy()


def test_symbols_come_from_var_or_raw_and_fall_back_on_the_id(adata):
    assert symbols_of(adata, IDS, "symbol") == ["MX1", "TBCE", "TBCE", "ENSG3", "ENSG4", "CD3E"]
    assert symbols_of(adata, ["ENSG5", "ENSG0"], "entrez") == ["916", "4599"]
    assert symbols_of(adata, IDS, None) == IDS
    with pytest.raises(KeyError, match="Did you mean 'symbol'"):
        symbols_of(adata, IDS, "symbols")


def test_a_gene_is_found_by_symbol_or_id(adata):
    assert gene_named(adata, "MX1", "symbol") == "ENSG0"
    assert gene_named(adata, "ENSG2", "symbol") == gene_named(adata, "ENSG2", None) == "ENSG2"
    with pytest.raises(ValueError, match=r"symbol of \['ENSG1', 'ENSG2'\]"):
        gene_named(adata, "TBCE", "symbol")
    with pytest.raises(KeyError, match="Pass gene_symbols='symbol'"):
        gene_named(adata, "MX1", None)
    with pytest.raises(KeyError, match="Did you mean 'CD3E'"):
        gene_named(adata, "CD3", "symbol")
