import numpy as np
import pytest
from scipy import sparse

from scsc._cohort.cells.genes import variable_genes
from scsc._cohort.cells.sparse import (
    WIDE,
    move_rows,
    multiply,
    multiply_transposed,
    pack,
    select_genes,
    sum_rows,
    tally_rows,
)

RNG = np.random.default_rng(0)
DENSE = RNG.poisson(0.6, (50, 30)) * (np.arange(50) != 7)[:, None]
COUNTS = sparse.csr_array(DENSE.astype(np.uint32))
ROWS = select_genes(COUNTS, np.arange(30))


def dense(rows):
    return multiply(rows, pack(np.eye(rows.n_genes)))[:, : rows.n_genes]


@pytest.mark.parametrize("width", [1, 16, 33, 64, 70, 130])
def test_products_of_any_width(width):
    table, cells = np.random.default_rng(width).normal(size=(30, width)), np.array([9, 7, 0])
    found = multiply(ROWS, pack(table), cells)[:, :width]
    np.testing.assert_allclose(found, DENSE[cells] @ table, atol=1e-4)


def test_the_transposed_product():
    by_cell = np.random.default_rng(1).normal(size=(50, WIDE))
    np.testing.assert_allclose(multiply_transposed(ROWS, by_cell), DENSE.T @ by_cell, atol=1e-4)


def test_genes_in_another_order_and_rows_taken_from_them():
    rows = select_genes(COUNTS, np.array([5, -1, 2])).take(np.array([3, 7, 1]))
    np.testing.assert_array_equal(dense(rows), DENSE[[3, 7, 1]][:, [5, 0, 2]] * [1, 0, 1])
    np.testing.assert_array_equal(rows.totals(), dense(rows).sum(axis=1))


def test_sums_follow_the_cells_that_move():
    old, new = np.random.default_rng(2).integers(-1, 3, (2, 50))
    sums = sum_rows(ROWS, old, 3)
    move_rows(ROWS, old, new, sums)
    np.testing.assert_array_equal(sums, (new == np.arange(3)[:, None]) @ DENSE)


def test_tallies():
    labels = np.arange(50) % 4
    expected = [np.eye(4)[labels].T @ values for values in (DENSE, DENSE**2, DENSE > 0)]
    np.testing.assert_array_equal(tally_rows(ROWS, ROWS.value**2, labels, 4), expected)


def test_variable_genes_are_the_markers_at_any_mean():
    rng = np.random.default_rng(3)
    means = np.tile(np.geomspace(0.2, 30, 500), (600, 1))
    markers = np.arange(5, 500, 25)
    means[::2, markers] *= 5
    counts = rng.poisson(means * rng.lognormal(0, 0.2, (600, 1))).astype(np.uint32)
    assert np.isin(markers, variable_genes(sparse.csr_array(counts), 30)).all()
