import numpy as np
import pytest

import scsc


@pytest.mark.parametrize("key", ["scsc", "wdmp"])
def test_a_trace_has_a_line_per_chain_and_its_rhat(adata, key):
    ax = scsc.pl.trace(adata, "log_likelihood", key=key, show=False)
    draws = scsc.get.trace(adata, key=key).pivot(index="chain", columns="draw")["log_likelihood"]
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], draws)
    rhat = scsc.get.diagnostics(adata, key=key).set_index("quantity")["rhat"]["log_likelihood"]
    assert f"R-hat {rhat:.2f}" in ax.get_title()


def test_default_traces_are_what_is_reported_with_the_worst_effect(adata):
    rhat = scsc.get.diagnostics(adata).set_index("quantity")["rhat"].filter(like="mu[")
    panels = scsc.pl.trace(adata, gene_symbols="symbol", show=False)
    titles = [ax.get_title().split("\n")[0] for ax in panels]
    assert f"{rhat.idxmax().replace('gene', 'SYM')}, worst of {len(rhat)}" in titles
    assert {"log_likelihood", "n_subgroups"} < set(titles)
    assert any(title.startswith("share[") for title in titles)


def test_an_effect_is_found_by_its_symbol_and_its_types_new_name(adata):
    draws = scsc.get.trace(adata).filter(like=",0]").iloc[:, 0]
    adata.rename_categories("scsc_cell_type", ["T, naive", "B"])
    name = draws.name.replace("gene", "SYM").replace(",0]", ",T, naive]")
    ax = scsc.pl.trace(adata, name, gene_symbols="symbol", show=False)
    np.testing.assert_array_equal(np.ravel([line.get_ydata() for line in ax.lines]), draws)
