import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from scsc._adata.modality import copy_of
from scsc._adata.schema import store
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.store import check_key, read_result, write_result
from tests.forms import (
    assert_same,
    cohort,
    in_form,
    opened,
    quiet_duplicates,
    quiet_zarr,
    snapshot,
    stored,
)

pytestmark = quiet_zarr


def result_for(adata, label="0", extra="old"):
    return Entries(
        obs={"cell_type": pd.Categorical([label] * adata.n_obs), extra: np.arange(adata.n_obs)},
        obsm={extra: np.ones((adata.n_obs, 2))},
        var={extra: pd.Series(np.arange(adata.n_vars))},
        varm={extra: np.ones((adata.n_vars, 2))},
        uns={"params": {"tool": "wdmp"}, extra: pd.DataFrame({"a": [1.5]})},
        beside={extra: {"a": 1}},
    )


@pytest.fixture
def adata():
    adata = cohort()
    write_result(adata, "fit", result_for(adata))
    adata.uns["fit_cell_type_colors"] = ["red"]
    adata.uns["dendrogram_fit_cell_type"] = {"linkage": 1}
    return adata


def test_a_second_write_leaves_nothing_of_the_first(adata):
    fresh = cohort()
    for target in (adata, fresh):
        write_result(target, "fit", result_for(target, "1", "new"))
    assert_same(snapshot(adata), snapshot(fresh))


def test_colours_stay_with_a_column_that_is_written_back(adata):
    before = snapshot(adata)
    result = read_result(adata, "fit")
    write_result(adata, "fit", result)
    assert_same(snapshot(adata), before)
    result.obs["cell_type"] = pd.Categorical(["0"] * adata.n_obs)
    write_result(adata, "fit", result)
    assert set(adata.uns) == {"fit", "fit_old"}


def test_two_keys_coexist(adata):
    before = stored(adata, "fit")
    write_result(adata, "fit2", result_for(adata, "1", "new"))
    assert_same(stored(adata, "fit"), before)
    assert "fit_cell_type_colors" in adata.uns


@pytest.mark.parametrize("as_view", [False, True])
def test_ctrl_c_at_any_line_changes_nothing(adata, as_view):
    target = adata[::2] if as_view else adata
    before, parent, result = snapshot(target), snapshot(adata), result_for(target, "1", "new")

    def interrupt(frame, event, _):
        nonlocal lines_left
        if frame.f_code.co_filename != store.__file__:
            return None
        lines_left -= event == "line"
        if lines_left < 0:
            raise KeyboardInterrupt
        return interrupt

    tracer = sys.gettrace()
    for n_lines in range(1000):
        lines_left = n_lines
        sys.settrace(interrupt)
        try:
            write_result(target, "fit", result)
            break
        except KeyboardInterrupt:
            assert_same(snapshot(target), before)
        finally:
            sys.settrace(tracer)
    assert 30 < n_lines < 999
    assert "fit_new" in target.obsm
    if as_view:
        assert_same(snapshot(adata), parent)


def test_an_entry_of_the_wrong_shape_changes_nothing(adata):
    before, result = snapshot(adata), result_for(adata, "1", "new")
    result.varm["new"] = np.ones((1, 1))
    with pytest.raises(ValueError, match="shape"):
        write_result(adata, "fit", result)
    assert_same(snapshot(adata), before)


@pytest.mark.parametrize(
    "form", ["view", "backed dense", "backed view", "lazy_zarr csr_matrix", "lazy_zarr view"]
)
def test_writing_to_views_and_files(adata, form, tmp_path):
    with in_form(cohort(), form, tmp_path) as target:
        for written in (copy_of(target), target):
            assert "fit" not in target.uns
            write_result(written, "fit", result_for(written))
            assert_same(stored(written, "fit"), stored(adata, "fit"))


@quiet_duplicates
def test_entries_are_placed_by_position():
    adata = cohort()
    adata.obs_names, adata.var_names = ["cell"] * 96, ["gene"] * 30
    write_result(adata, "fit", result_for(adata))
    write_result(adata, "fit", read_result(adata, "fit"))
    assert list(adata.var["fit_old"]) == list(range(30))
    assert list(adata.obs["fit_old"]) == list(range(96))


@pytest.mark.parametrize("where", ["h5ad", "zarr", "backed", "lazy_h5ad", "lazy_zarr"])
def test_results_survive_the_disk(adata, where, tmp_path):
    with opened(adata, where, tmp_path) as loaded:
        assert_same(stored(loaded, "fit"), stored(adata, "fit"))
        write_result(loaded, "fit", result_for(loaded, "1", "new"))
        assert list(loaded.obsm) == ["fit_new"]


@pytest.mark.parametrize("key", ["", "a/b", "a\\b", "..", 3, None])
def test_keys_that_cannot_be_saved(key):
    with pytest.raises(ValueError, match="cannot be saved"):
        check_key(cohort(), key, {})


@pytest.mark.parametrize("entry", [{"params": {}}, np.arange(3), "format_version"])
def test_the_users_entries_are_not_overwritten(adata, entry):
    adata.uns["mine"] = entry
    with pytest.raises(ValueError, match="another key_added"):
        check_key(adata, "mine", {})
    with pytest.raises(KeyError, match=r"one of \['fit'\]"):
        read_result(adata, "mine")


def test_results_that_cannot_be_used_say_why(adata):
    with pytest.raises(ValueError, match=r"holds one of scsc\.tl\.wdmp"):
        read_result(adata, "fit", "two_level_cluster")
    del adata.obsm["fit_old"]
    with pytest.raises(KeyError, match=r"fit_old.* is missing"):
        read_result(adata, "fit").obsm["old"]
    adata.uns["fit"]["format_version"] += 1
    with pytest.raises(ValueError, match="Upgrade"):
        read_result(adata, "fit")


def test_a_lazy_entry_is_loaded_only_when_it_is_read(adata):
    adata.uns["fit"]["large"] = {"sums": da.ones(3).map_blocks(pytest.fail, meta=np.ones(0))}
    adata.uns["fit"]["small"] = {"codes": da.ones(3)}
    assert isinstance(read_result(adata, "fit").find("small", "codes"), np.ndarray)
