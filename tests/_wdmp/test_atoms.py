from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from scsc._mcmc.chains import Chain
from scsc._wdmp.allocation import allocate
from scsc._wdmp.atoms import draw_atoms, log_evidence, means_and_covariances, prior_moments
from scsc._wdmp.joining import join_needless, join_overlapping
from scsc._wdmp.mixture import new_mixture
from scsc._wdmp.state import Model, Units


def arrange(values, labels):
    n, n_dims = values.shape
    ones = np.ones(n, np.float32)
    units = Units(values.astype(np.float32), np.zeros(n, np.intp), ones, 0 * ones)
    base = prior_moments(np.full(n_dims, 0.3), 0.5, np.full(n_dims, 2.0))
    return (
        Model(base, n_dims + 5.0, 1.0, 2.0, np.zeros(1, np.intp)),
        units,
        new_mixture(units, 1, labels),
    )


def posterior(values):
    """Weight, mean, degrees of freedom and scale matrix, as in the textbooks."""
    n, n_dims = values.shape
    mean = (0.5 * 0.3 + values.sum(axis=0)) / (0.5 + n)
    scale = 2 * np.eye(n_dims) + values.T @ values + 0.5 * 0.3**2 - (0.5 + n) * np.outer(mean, mean)
    return 0.5 + n, mean, n_dims + 5.0 + n, scale


def test_evidence_is_the_product_of_student_predictives():
    values = np.random.default_rng(0).normal(size=(7, 3))
    model, _, mixture = arrange(values, np.zeros(7, int))
    expected = 0
    for n, value in enumerate(values):
        weight, mean, dof, scale = posterior(values[:n])
        shape = scale * (weight + 1) / (weight * (dof - 2))
        expected += stats.multivariate_t(mean, shape, dof - 2).logpdf(value)
    found = log_evidence(model, mixture.moments[0]) - log_evidence(model, mixture.moments[1])
    assert found == pytest.approx(expected, abs=1e-5)


def test_atoms_have_the_moments_of_the_posterior():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 3)) @ rng.normal(size=(3, 3))
    model, _, mixture = arrange(values, np.zeros(6, int))
    means, covariances = means_and_covariances(
        draw_atoms(model, mixture.moments[[0] * 40_000], rng)
    )
    weight, mean, dof, scale = posterior(values)
    expected, tolerance = scale / (dof - 4), 0.02 * scale.max() / (dof - 4)
    np.testing.assert_allclose(means.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(covariances.mean(axis=0), expected, atol=tolerance)
    np.testing.assert_allclose(np.cov(means.T) * weight, expected, atol=2 * tolerance)


@pytest.mark.parametrize("n_dims", [1, 2, 3, 4, 30])
def test_allocation_inverts_the_exact_probabilities(n_dims):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(1001, n_dims)), np.array([[0.2], [0.3], [0.5]])
    model, units, mixture = arrange(values, np.arange(1001) % 3)
    atoms = draw_atoms(model, mixture.moments[:3], rng)
    pairs = zip(*means_and_covariances(atoms), strict=True)
    scores = np.log(weights) + [stats.multivariate_normal(*pair).logpdf(values) for pair in pairs]

    log_likelihood = allocate(mixture, units, weights, atoms, Chain(0, np.random.default_rng(1)))

    log_likelihood -= values.size * np.log(2 * np.pi) / 2
    assert log_likelihood == pytest.approx(special.logsumexp(scores, axis=0).sum(), rel=1e-6)
    below = special.softmax(scores, axis=0).cumsum(axis=0) < np.random.default_rng(1).random(1001)
    np.testing.assert_array_equal(mixture.labels, below.sum(axis=0))
    afresh = new_mixture(units, 1, mixture.labels)
    np.testing.assert_array_equal(mixture.counts, afresh.counts)
    np.testing.assert_allclose(mixture.moments, afresh.moments, atol=1e-9)


@pytest.mark.parametrize("join", [partial(join_overlapping, separation=2), join_needless])
@pytest.mark.parametrize("n_dims", [1, 30])
def test_duplicates_are_joined_and_distinct_atoms_are_not(join, n_dims):
    labels = np.arange(4000) % 4
    values = np.random.default_rng(0).normal(size=(4000, n_dims))
    values[:, 0] += np.array([0, 12, 0.2, 12])[labels]
    model, _, mixture = arrange(values, labels)
    assert join(model, mixture).tolist() == [0, 1, 0, 1]


def test_a_thin_bridge_does_not_join_two_clusters():
    labels = np.repeat([0, 1, 2], [1000, 20, 1000])
    model, _, mixture = arrange(np.random.default_rng(0).normal(1.6 * labels)[:, None], labels)
    joined = join_overlapping(model, mixture, 2)
    assert joined[0] != joined[2]
    assert joined[1] in (joined[0], joined[2])


def test_a_row_of_components_under_one_broad_peak_is_one_cluster():
    rng = np.random.default_rng(0)
    labels = rng.binomial(7, 0.5, 5000)
    model, _, mixture = arrange(rng.normal(1.5 * labels)[:, None], labels)
    assert len(set(join_overlapping(model, mixture, 2))) == 1
    assert len(set(join_overlapping(model, mixture, 1))) == 8
