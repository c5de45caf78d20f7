import numpy as np
import pytest

import scsc


@pytest.mark.parametrize("key", ["scsc", "wdmp"])
def test_a_trace_has_a_line_per_chain_and_its_rhat(adata, key):
    name = (
        "log_likelihood" if key == "wdmp" else scsc.get.trace(adata).filter(like="mu[").columns[0]
    )
    ax = scsc.pl.trace(adata, name, key=key, show=False)
    draws = scsc.get.trace(adata, key=key).pivot(index="chain", columns="draw")[name]
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], draws)
    rhat = scsc.get.diagnostics(adata, key=key).set_index("quantity")["rhat"][name]
    assert f"R-hat {rhat:.2f}" in ax.get_title()


def test_default_traces_are_what_is_reported_with_the_worst_effect(adata):
    rhat = scsc.get.diagnostics(adata).set_index("quantity")["rhat"].filter(like="mu[")
    panels = scsc.pl.trace(adata, gene_symbols="symbol", show=False)
    titles = [ax.get_title().split("\n")[0] for ax in panels]
    assert f"{rhat.idxmax().replace('gene', 'SYM')}, worst of {len(rhat)}" in titles
    assert any(title.startswith("share[") for title in titles)
    assert {"log_likelihood", "n_subgroups"} < set(titles)
    rhat = scsc.get.diagnostics(adata)["rhat"].dropna()
    assert f"{(rhat <= 1.1).sum()} of {len(rhat)} traces" in panels[-1].texts[0].get_text()


def test_an_effect_is_found_by_its_symbol_and_its_types_new_name(adata):
    draws = scsc.get.trace(adata).filter(like=",0]").iloc[:, 0]
    adata.obs["scsc_cell_type"] = adata.obs["scsc_cell_type"].cat.rename_categories(
        ["T, naive", "B"]
    )
    name = draws.name.replace("gene", "SYM").replace(",0]", ",T, naive]")
    ax = scsc.pl.trace(adata, name, gene_symbols="symbol", show=False)
    np.testing.assert_array_equal(np.ravel([line.get_ydata() for line in ax.lines]), draws)
