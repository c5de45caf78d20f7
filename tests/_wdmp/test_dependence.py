import numpy as np
import pytest

from scsc._wdmp.dependence import LEAST_EIGENVALUE, as_correlation, from_blocks, from_matrix
from scsc.get._psi import weight_correlation


def test_prior_correlations_have_their_reference_values():
    found = weight_correlation(np.array([0, 0.5, 0.9, -0.9, 1]), 3)
    np.testing.assert_allclose(found, [0, 0.1978, 0.7489, 0.7489, 1], atol=1e-4)


@pytest.mark.parametrize(("n_components", "alpha"), [(3, 1), (2, 0.5), (8, 2)])
def test_prior_correlations_match_the_definition(n_components, alpha):
    rng, shape = np.random.default_rng(0), (40_000, n_components)
    factors = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (*shape, round(2 * alpha)))
    weights = np.square(factors).sum(axis=2)
    weights /= weights.sum(axis=1, keepdims=True)
    (expected,) = weight_correlation(np.array([0.8]), n_components * alpha)
    assert np.corrcoef(weights[:, 0].T)[0, 1] == pytest.approx(expected, abs=0.015)
    # The mass of a set of atoms is correlated even if the weights are not.
    masses = (weights * (rng.random(shape) < 0.3)[:, :, None]).sum(axis=1)
    least = (n_components * alpha + 1) / (n_components * alpha + n_components)
    assert np.corrcoef(masses.T)[0, 1] == pytest.approx(least + (1 - least) * expected, abs=0.01)


def test_blocks_are_found_despite_scales_signs_and_order():
    block, scales = np.array([0, 1, 0, 2, 1, 0]), np.array([1, 2, -3, 4, 5, 6])
    matrix = np.where(block[:, None] == block, np.array([0.7, 0.2, 0])[block], 0)
    np.fill_diagonal(matrix, 1)
    found = from_matrix(as_correlation(matrix * np.outer(scales, scales)))
    np.testing.assert_array_equal(found.block, block)
    np.testing.assert_allclose(found.psi, [0.7, 0.2, 0])


def test_negative_correlations_that_no_flip_removes_are_kept():
    found = from_matrix(1.4 * np.eye(3) - 0.4)
    assert found.psi[0, 1] == pytest.approx(-0.4)


def test_a_singular_matrix_is_shrunk_just_enough():
    found = from_matrix(np.cos(np.subtract.outer(np.arange(5), np.arange(5))))
    assert found.shrinkage == pytest.approx(LEAST_EIGENVALUE)
    assert np.linalg.eigvalsh(found.psi)[0] == pytest.approx(LEAST_EIGENVALUE)


def test_psi_is_not_learnt_without_a_pair_of_groups():
    assert from_blocks(np.array([0, 1, 1]), None).is_learnt
    assert not from_blocks(np.arange(3), None).is_learnt
