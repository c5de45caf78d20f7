from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pytest
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.schema.entries import Entries
from scsc._adata.schema.packing import narrow, pack, unpack
from scsc._adata.schema.store import read_result, write_result
from tests.forms import assert_same, cohort, opened, quiet_zarr

pytestmark = quiet_zarr


@dataclass(frozen=True)
class Inner:
    codes: NDArray


@dataclass(frozen=True)
class Outer:
    counts: sparse.csr_array
    inner: Inner
    several: tuple[Inner, ...]
    by_name: dict[str, NDArray]
    names: tuple[str, ...]
    no_names: tuple[str, ...]
    flag: bool
    number: int
    absent: NDArray | None
    empty: dict[str, NDArray] = field(default_factory=dict)


RECORD = Outer(
    counts=sparse.csr_array(np.array([[0, 255, 256], [2**40, 0, 1]])),
    inner=Inner(np.array([-1, 128])),
    several=tuple(Inner(np.array([index])) for index in range(11)),
    by_name={"a": np.array([200, 100]), "b": np.zeros((2, 0))},
    names=("a/b", "é"),
    no_names=(),
    flag=True,
    number=3,
    absent=None,
)


def written(record=RECORD):
    adata, result = cohort(), Entries(uns={"params": {"tool": "wdmp"}})
    pack(result, record, "some", "place")
    result.varm["per_gene"] = np.arange(60.0).reshape(30, 2)
    write_result(adata, "fit", result)
    return adata


def read(adata):
    return unpack(read_result(adata, "fit"), Outer, "some", "place")


@pytest.mark.parametrize("where", ["h5ad", "zarr", "lazy_zarr"])
def test_a_record_survives_the_disk(where, tmp_path):
    with opened(written(), where, tmp_path) as adata:
        record = read(adata)
    assert [inner.codes[0] for inner in record.several] == list(range(11))
    assert_same(*(asdict(replace(each, several=())) for each in (record, RECORD)))
    assert (record.flag, record.names, record.no_names) == (True, RECORD.names, ())
    assert record.by_name["a"][0] + record.by_name["a"][1] == 300


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([], "u1"), ([255], "u1"), ([256], "u2"), ([-128, 127], "i1"), ([-1, 128], "i2")],
)
def test_integers_take_the_least_room(values, dtype):
    assert narrow(np.array(values, int)).dtype == dtype


def test_a_new_record_leaves_nothing_of_the_old_and_the_object_alone():
    adata = written()
    result = read_result(adata, "fit")
    pack(result, Inner(np.arange(2)), "some", "place")
    assert list(result.find("some", "place")) == ["codes"]
    assert read(adata).number == 3


def test_what_is_lost_is_named():
    adata = written()
    del adata.varm["fit_per_gene"]
    with pytest.raises(KeyError, match=r"varm\['fit_per_gene'\] is missing"):
        read_result(adata, "fit").varm["per_gene"]
    del adata.uns["fit"]["some"]["place"]["counts"]
    with pytest.raises(KeyError, match="lacks 'counts'"):
        read(adata)
