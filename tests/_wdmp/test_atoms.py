import numpy as np
import pytest
from scipy import special, stats

from scsc._mcmc.chains import Chain
from scsc._wdmp.allocation import allocate
from scsc._wdmp.atoms import draw_atoms, log_evidence, means_and_variances, prior_moments
from scsc._wdmp.mixture import new_mixture
from scsc._wdmp.state import Items, MixtureModel


def arrange(values, labels):
    n, n_dims = values.shape
    ones = np.ones(n, np.float32)
    items = Items(values.astype(np.float32), np.zeros(n, np.intp), ones, 0 * ones)
    base = prior_moments(np.full(n_dims, 0.3), 0.5, np.eye(n_dims) + 1)
    return (
        MixtureModel(base, n_dims + 5.0, 1.0, 2.0, np.zeros(1, np.intp)),
        items,
        new_mixture(items, 1, labels),
    )


def means_and_covariances(atoms):
    root = np.linalg.inv(atoms)[:, 1:, 1:]
    means, variances = means_and_variances(atoms)
    np.testing.assert_allclose(variances, np.einsum("mij,mij->mi", root, root))
    return means, root @ root.mT


def posterior(values):
    """Weight, mean, degrees of freedom and scale matrix, as in the textbooks."""
    n, n_dims = values.shape
    mean = (0.5 * 0.3 + values.sum(axis=0)) / (0.5 + n)
    scale = np.eye(n_dims) + 1 + values.T @ values + 0.5 * 0.3**2 - (0.5 + n) * np.outer(mean, mean)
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
    model, items, mixture = arrange(values, np.arange(1001) % 3)
    atoms = draw_atoms(model, mixture.moments[:3], rng)
    pairs = zip(*means_and_covariances(atoms), strict=True)
    scores = np.log(weights) + [stats.multivariate_normal(*pair).logpdf(values) for pair in pairs]

    log_likelihood = allocate(mixture, items, weights, atoms, Chain(0, np.random.default_rng(1)))

    log_likelihood -= values.size * np.log(2 * np.pi) / 2
    assert log_likelihood == pytest.approx(special.logsumexp(scores, axis=0).sum(), rel=1e-6)
    below = special.softmax(scores, axis=0).cumsum(axis=0) < np.random.default_rng(1).random(1001)
    np.testing.assert_array_equal(mixture.labels, below.sum(axis=0))
    afresh = new_mixture(items, 1, mixture.labels)
    np.testing.assert_array_equal(mixture.counts, afresh.counts)
    np.testing.assert_allclose(mixture.moments, afresh.moments, atol=1e-9)
