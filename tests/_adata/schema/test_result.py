"""Whose slots a fit may replace, and what is left of it after anndata.concat."""

import warnings
from functools import partial

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scsc
from scsc._adata.schema.labels import as_names, follow
from scsc._mcmc.chains import Runner
from tests import forms
from tests.forms import assert_same, cohort, snapshot, stored

fit = partial(forms.fit, n_chains=2)
GETTERS = {
    "subjects": scsc.get.subjects,
    "cell_types": scsc.get.cell_types,
    "composition": scsc.get.composition,
    "similarity": lambda adata: scsc.get.similarity(adata, "subject"),
    "trace": scsc.get.trace,
    "genes": lambda adata: scsc.get.differential_expression(adata, "subgroup"),
}


@pytest.fixture(scope="module")
def fitted():
    return fit(cohort(), select_genes=True, copy=True)


@pytest.fixture(scope="module")
def other():
    adata = fit(cohort(seed=1), copy=True)
    adata.obs_names = "other " + adata.obs_names
    return adata


def written_slots(adata):
    for slot in ("obs", "var", "obsm", "varm", "uns"):
        yield from ((slot, name) for name in getattr(adata, slot) if "scsc" in name)


def test_no_slot_of_the_user_is_replaced(fitted, monkeypatch):
    monkeypatch.setattr(Runner, "run", lambda *_: pytest.fail("Sampling has started."))
    for slot, name in written_slots(fitted):
        adata = cohort()
        values = np.ones(adata.n_vars if "var" in slot else adata.n_obs)
        getattr(adata, slot)[name] = values[:, None] if slot.endswith("m") else values
        before = snapshot(adata)
        with pytest.raises(ValueError, match=rf"{slot}\['{name}'\].*key_added"):
            fit(adata, select_genes=True)
        assert_same(snapshot(adata), before)


def test_keys_whose_slots_overlap_are_refused():
    adata, short = cohort(), {"features": "gene0", "n_warmup": 2, "n_draws": 4, "progress": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scsc.ConvergenceWarning)
        scsc.tl.wdmp(adata, "subject", **short)
    with pytest.raises(ValueError, match=r"obs\['wdmp_raw_cluster'\]"):
        scsc.tl.wdmp(adata, "subject", key_added="wdmp_raw", **short)


def test_what_the_fit_does_not_write_stays():
    adata = cohort()
    adata.obs["scsc_lineage"], adata.uns["scsc_cell_type_colors"] = "mine", ["red", "blue"]
    fit(adata, cell_type_key="truth")
    assert set(adata.obs["scsc_lineage"]) == {"mine"}
    assert adata.uns["scsc_cell_type_colors"] == ["red", "blue"]


def halves(adata):
    second = adata.obs["scsc_cell_type"] == "0"
    return [adata[~second].copy(), adata[second].copy()]


def test_subsets_of_one_fit_join_to_that_fit(fitted):
    joined = ad.concat(halves(fitted), merge="same", uns_merge="same")
    joined.obs["scsc_cell_type"] = pd.Categorical(joined.obs["scsc_cell_type"], ["0", "1"])
    for getter in GETTERS.values():
        assert_same(getter(joined), getter(fitted))
    scsc.tl.merge_states(joined, 1e-3)


@pytest.mark.parametrize("join", ["inner", "outer"])
@pytest.mark.parametrize("uns_merge", [None, "same", "unique", "first", "only"])
def test_different_fits_never_pass_for_one(fitted, other, uns_merge, join):
    joined = ad.concat([fitted[:50], other[50:]], join=join, merge="first", uns_merge=uns_merge)
    for getter in GETTERS.values():
        with pytest.raises((KeyError, ValueError), match=r"anndata\.concat"):
            getter(joined)


def test_cells_that_were_never_fitted_are_noticed(fitted):
    joined = ad.concat([fitted, cohort()[:9]], join="outer", uns_merge="first", index_unique="-")
    with pytest.raises(ValueError, match="not from the fit"):
        scsc.get.subjects(joined)


def test_lost_gene_slots_say_how_to_keep_them(fitted):
    joined = ad.concat(halves(fitted), uns_merge="same")
    assert_same(scsc.get.subjects(joined), scsc.get.subjects(fitted))
    with pytest.raises(KeyError, match="merge='same'"):
        scsc.tl.merge_states(joined, 2)


def test_a_joined_object_can_be_fitted_again(fitted):
    joined = ad.concat([fitted[:50], fitted[50:]], merge="same")
    fit(joined, cell_type_key="truth")
    fresh = fit(cohort(), cell_type_key="truth", copy=True)
    assert set(written_slots(joined)) == set(written_slots(fresh))
    assert_same(stored(joined), stored(fresh))


@pytest.mark.parametrize(
    ("values", "categories", "names", "order"),
    [
        ("ba", "ab", ["b", "1", "a"], [2, 1, 0]),
        ("ac", "abc", ["a", "b", "c"], [0, 1, 2]),
        ("12", "12", ["1", "1 (absent)", "2"], [0, 1, 2]),
        ("02", "120", ["0", "1", "2"], [1, 2, 0]),
    ],
)
def test_a_label_without_cells_keeps_a_name_of_its_own(values, categories, names, order):
    column = pd.Series(pd.Categorical(list(values), list(categories)))
    labels = follow(column, np.array([0, 2]), as_names("012"), "column")
    assert (list(labels.names), list(labels.order)) == (names, order)
