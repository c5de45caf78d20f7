from dataclasses import replace

import numpy as np
import pytest

from scsc._cohort.subjects.place import place_subjects
from tests._cohort.subjects.cohorts import fit, only_subjects, simulate_sums

TRUTH = np.repeat([0, 1, 2, 0, 1, 2], [12, 10, 8, 4, 4, 4])
OLD = np.arange(42) < 30
GENES = np.arange(800)


@pytest.fixture(scope="module")
def cohort():
    shift = np.outer(np.arange(42) == 41, np.random.default_rng(0).normal(0, 2, 800))
    sums = simulate_sums(TRUTH, shift=shift)
    return fit(only_subjects(sums, OLD)), sums


def place(reference, sums, columns=GENES, cells=None):
    cells = sums.cells() if cells is None else cells
    return place_subjects(reference, sums, columns, cells, np.random.default_rng(0))


def test_the_reference_lands_on_itself(cohort):
    reference, sums = cohort
    placed = place(reference, only_subjects(sums, OLD))
    np.testing.assert_allclose(placed.axes, reference.axes, atol=0.02 * reference.axes.std())
    np.testing.assert_array_equal(placed.point, reference.point)


def test_new_subjects_with_other_genes(cohort):
    reference, sums = cohort
    new, kept = only_subjects(sums, ~OLD), np.random.default_rng(1).permutation(800)[:400]
    columns = np.full(800, -1)
    columns[kept] = np.arange(400)
    whole, part = (
        place(reference, new),
        place(reference, replace(new, counts=new.counts[:, kept]), columns),
    )
    for placed in (whole, part):
        np.testing.assert_array_equal(placed.point[:-1], TRUTH[~OLD][:-1])
        assert placed.confidence[:-1].min() > 0.9
    assert whole.outlier.tolist() == [False] * 11 + [True]
    assert np.corrcoef(whole.axes[:-1, 0], part.axes[:-1, 0])[0, 1] > 0.98
    np.testing.assert_array_equal(
        part.model.features.columns, columns[reference.model.features.columns]
    )


def test_a_wave_of_one_subgroup_is_not_centred(cohort):
    reference, sums = cohort
    assert (place(reference, only_subjects(sums, ~OLD & (TRUTH == 1))).point == 1).all()


@pytest.mark.parametrize("n_known", [0, 1])
def test_a_subject_without_known_cells_gets_the_prior(cohort, n_known):
    reference, sums = cohort
    kept = np.arange(42) == 35 if n_known else np.zeros(42, bool)
    cells = np.vstack([sums.cells()[kept], np.zeros(5, int)])
    placed = place(reference, only_subjects(sums, kept), cells=cells)
    assert placed.tiny.tolist() == [False] * n_known + [True]
    assert placed.confidence[-1] < 0.7
