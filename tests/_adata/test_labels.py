import anndata as ad
import numpy as np
import pandas as pd
import pytest

from scsc._adata.by_subject import constant_columns, per_subject, varying_groups
from scsc._adata.labels import categories_of, check_subjects, find_labels, groups_of, numbers_of

R_MISSING = -(2**31)


def column(labels):
    return pd.Series(labels, name="id")


@pytest.mark.parametrize(
    "labels",
    [
        [7, 3, 7, 5],
        [7.0, 3.0, 7.0, 5.0],
        ["7", "3", "7", "5"],
        [b"7", b"3", b"7", b"5"],
        [7, "3", "7", 5],
        ["7.0", 3.0, "7", 5],
        pd.array([7, 3, 7, 5], "Int64"),
        pd.array(["7", "3", "7", "5"], "string"),
        pd.Categorical([7, 3, 7, 5], categories=[1, 3, 5, 7], ordered=True),
    ],
)
def test_the_type_of_ids_does_not_matter(labels):
    assert [list(part) for part in groups_of(column(labels))] == [[0, 1, 0, 2], ["7", "3", "5"]]
    assert [list(part) for part in categories_of(column(labels))] == [[2, 0, 2, 1], ["3", "5", "7"]]


def test_text_that_only_resembles_a_number_or_a_gap_is_kept():
    labels = ["1.0", "1.10", "1.1", "01", "none", "Na", "nano"]
    assert list(groups_of(column(labels)).names) == labels


@pytest.mark.parametrize("gap", ["nan", "NA", "None", "", " ", "<NA>", R_MISSING, float(R_MISSING)])
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("read", [groups_of, categories_of])
def test_a_gap_that_became_a_value_is_no_label(gap, dtype, read):
    labels = column([gap, "a", None, "b"]).astype(dtype)
    with pytest.raises(ValueError, match=r"written as.*2 of 4 rows.*rename"):
        read(labels)
    with pytest.warns(UserWarning, match="read as a missing label"):
        codes, names = read(labels, allow_missing=True)
    assert (list(codes), list(names)) == ([-1, 0, -1, 1], ["a", "b"])


@pytest.mark.parametrize("read", [groups_of, categories_of])
def test_missing_ids(read):
    with pytest.raises(ValueError, match="2 of 4 rows"):
        read(column([None, "a", np.nan, "b"]))
    assert list(read(column([None, 1, np.nan, 2]), allow_missing=True).names) == ["1", "2"]
    assert list(read(column([None, None]), allow_missing=True).codes) == [-1, -1]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["day10", "day2", "Day3", "day2"], ["Day3", "day2", "day10"]),
        (["1", "01", "1", "-2"], ["01", "1", "-2"]),
        ([10, -2, -1, 0.5], ["-2", "-1", "0.5", "10"]),
        ([True, False, True, True], ["False", "True"]),
        (pd.Categorical(list("abab"), list("cba")), ["b", "a"]),
    ],
)
def test_the_order_is_the_same_after_saving(labels, expected):
    adata = ad.AnnData(obs=pd.DataFrame({"id": labels}, index=list("wxyz")))
    for _ in range(2):
        assert list(categories_of(adata.obs["id"]).names) == expected
        adata.strings_to_categoricals()


def test_labels_are_found_in_any_type():
    assert list(find_labels([2, "1", 3.0, "x"], ["1.0", "2", "3"])) == [1, 0, 2, -1]


@pytest.mark.parametrize("dtype", ["int32", "Int64", float, str, "category"])
def test_the_missing_integer_of_r_is_no_number(dtype):
    ages = column([40, R_MISSING, -3]).astype(dtype)
    np.testing.assert_array_equal(numbers_of(ages), [40, np.nan, -3])


def test_one_value_per_cell_is_no_subject_column():
    check_subjects(groups_of(column([1, 2, 2])), "id")
    with pytest.raises(ValueError, match="every cell"):
        check_subjects(groups_of(column([1, 2, 3])), "id")


def test_columns_that_are_constant_within_subjects():
    subjects = groups_of(column(list("bab") * 1000 + ["a"]))
    is_a = subjects.codes == 1
    frame = pd.DataFrame({"age": np.where(is_a, np.nan, 3), "late": [0] * 3000 + [1]})
    frame["mixed"] = [1, "x", "1"] * 1000 + ["x"]
    frame["gap"] = ["y", None, "y"] * 1000 + ["z"]
    table = constant_columns(frame, subjects)
    assert (list(table), list(table.index)) == (["age", "mixed"], ["b", "a"])
    assert list(varying_groups(frame["late"], subjects.codes)) == [1]
    assert per_subject(frame["mixed"], subjects).to_dict() == {"b": 1, "a": "x"}
    with pytest.raises(ValueError, match=r"'gap'\] varies within subject 'a'.*Do this\.$"):
        per_subject(frame["gap"], subjects, "Do this.")
