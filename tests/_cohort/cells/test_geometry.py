from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from scsc._cohort.cells.alignment import correct, unit_shifts
from scsc._cohort.cells.neighbours import nearest_neighbours

CENTRES = np.eye(12, dtype=np.float32)
NO_BATCH = np.zeros((4, 0), int)


def cloud(types, rng):
    return CENTRES[types] + rng.normal(0, 0.08, (len(types), 12)).astype(np.float32)


@pytest.mark.parametrize("n", [4, 700])
def test_neighbours_are_exact(n):
    points = np.random.default_rng(0).normal(size=(n, 5)).astype(np.float32)
    with ThreadPoolExecutor(2) as pool:
        found = nearest_neighbours(points, pool)
    np.testing.assert_array_equal(found, np.argsort(cdist(points, points))[:, 1:11])


def test_a_shift_that_all_of_a_subjects_types_share_is_found():
    rng, (unit, types) = np.random.default_rng(0), np.divmod(np.arange(1600) % 16, 4)
    true = 0.5 * (CENTRES[4:8] - CENTRES[4:8].mean(axis=0))
    shifts, mixed = unit_shifts(cloud(types, rng) + true[unit], unit, NO_BATCH, rng)
    assert mixed == 1
    np.testing.assert_allclose(shifts - shifts.mean(axis=0), true, atol=0.08)


def test_a_shift_larger_than_the_first_split_of_the_types_is_found():
    rng, (unit, types) = np.random.default_rng(0), np.divmod(np.arange(1600) % 16, 4)
    true = 0.55 * np.outer(unit % 2 - 0.5, CENTRES[4:].sum(axis=0)).astype(np.float32)
    shifts, _ = unit_shifts(cloud(types, rng) + true, unit, NO_BATCH, rng)
    assert np.abs(shifts[unit] - true).max() < 0.1


def test_sorted_samples_are_not_shifted():
    rng, unit = np.random.default_rng(0), np.arange(1600) % 4
    shifts, mixed = unit_shifts(cloud(unit, rng), unit, NO_BATCH, rng)
    assert mixed == 0
    assert not shifts.any()


def test_a_private_type_does_not_move_its_subject():
    rng, (unit, types) = np.random.default_rng(0), np.divmod(np.arange(1600) % 16, 4)
    types[(unit == 0) & (types > 1)] = 5
    assert np.abs(unit_shifts(cloud(types, rng), unit, NO_BATCH, rng)[0]).max() < 0.08


def test_a_response_of_one_type_is_corrected_in_that_type_alone():
    unit, types = np.divmod(np.arange(2000) % 4, 2)
    points = CENTRES[types] + CENTRES[5] * ((unit == 1) & (types == 1))[:, None]
    correct(points, unit, types, CENTRES[:2])
    np.testing.assert_allclose(points, CENTRES[types], atol=0.01)
