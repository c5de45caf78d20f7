"""The chains against posteriors that are small enough to enumerate."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from scsc._wdmp.dependence import from_blocks, from_matrix
from scsc._wdmp.measurements import Measurements
from tests.wdmp_checks import EXACT, SIX_PRIORS, new_sampler, six_points

PRIORS = replace(SIX_PRIORS, coefficient_variance=0.5)
GROUP = np.array([0, 0, 1, 2, 2])
VALUES = np.array([[-1.6, 0.3], [0.9, -0.8], [-1.1, 1.0], [1.4, -0.2], [0.2, 0.9]])
PAIRS = np.triu_indices(5, 1)
EXCHANGEABLE = 0.8 + 0.2 * np.eye(3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alpha", "psi", "as_matrix"),
    [
        (1.0, 0.0, False),
        (1.0, 0.99, False),
        (0.1, 0.9, False),
        (1.0, None, False),
        (0.5, 0.9, True),
    ],
)
def test_reference_posteriors(alpha, psi, as_matrix):
    found = six_points(alpha, psi, 12_000, as_matrix=as_matrix)
    np.testing.assert_allclose(found[:3], EXACT[alpha, psi][:3], atol=0.02)
    assert found[3] == pytest.approx(EXACT[alpha, psi][3], abs=0.08)


def prior_partitions(psi, alpha, priors, n=150_000):
    """Partitions of the five items, and their frequency under the model's definition."""
    rng, shape = np.random.default_rng(0), priors.extra_components_shape
    mean = priors.extra_components * (1 if shape is None else rng.gamma(shape, 1 / shape, n))
    labels = []
    for size, count in zip(*np.unique(1 + rng.poisson(mean, n), return_counts=True), strict=True):
        factors = rng.multivariate_normal(np.zeros(3), psi, (count, size, round(2 * alpha)))
        cumulative = np.square(factors).sum(axis=2)[:, :, GROUP].cumsum(axis=1)
        labels.append((cumulative < rng.random((count, 1, 5)) * cumulative[:, -1:]).sum(axis=1))
    labels = np.concatenate(labels)
    first_alike = (labels[:, :, None] == labels[:, None]).argmax(axis=1)
    _, first, counts = np.unique(
        first_alike @ 5 ** np.arange(5), return_index=True, return_counts=True
    )
    return first_alike[first], counts / n


def log_evidence(values):
    """Of grid points x measurements x dimensions, under PRIORS."""
    _, n, n_dims = values.shape
    dof, totals = 3 + n_dims, values.sum(axis=1, keepdims=True)
    scale = 2 * np.eye(n_dims) + values.mT @ values - totals.mT @ totals / (0.1 + n)
    total = dof * n_dims * np.log(2) / 2 - (dof + n) * np.linalg.slogdet(scale)[1] / 2
    total += special.multigammaln((dof + n) / 2, n_dims) - special.multigammaln(dof / 2, n_dims)
    return total + n_dims * (np.log(0.1 / (0.1 + n)) - n * np.log(np.pi)) / 2


def enumerate_posterior(data, psi, alpha, priors):
    """Per pair of items, P(together); and the mean coefficients, integrated on a grid."""
    n_covariates, n_dims = data.design.shape[1], data.values.shape[1]
    axis = np.linspace(-3, 3, 31)
    grid = np.stack(np.meshgrid(*[axis] * n_dims), -1).reshape(-1, 1, n_dims)
    grid = grid if n_covariates else np.zeros((1, 0, n_dims))
    residuals, item = (
        data.values - data.design @ grid,
        np.arange(5) if data.item is None else data.item,
    )
    partitions, prior = prior_partitions(psi, alpha, priors)
    log_joint = np.log(prior)[:, None] + stats.norm.logpdf(grid, 0, 0.5**0.5).sum(axis=(1, 2))
    for row, labels in zip(log_joint, partitions, strict=True):
        row += sum(log_evidence(residuals[:, labels[item] == k]) for k in set(labels))
    joint = special.softmax(log_joint)
    together = partitions[:, PAIRS[0]] == partitions[:, PAIRS[1]]
    return joint.sum(axis=1) @ together, np.tensordot(joint.sum(axis=0), grid, 1)


def measured(values, design=None, item=None, group=GROUP):
    design = np.empty((len(values), 0)) if design is None else np.array(design, float)[:, None]
    zeros, ones = np.zeros(values.shape[1]), np.ones(values.shape[1])
    return Measurements(values, design, item, group, zeros, ones, np.ones(design.shape[1]), zeros)


ONE = measured(VALUES[:, :1])
REPLICATES = np.array([0, 0, 1, 1, 1, 2, 3, 3, 4, 4])
CASES = {
    "general psi": (ONE, [[1, 0.9, -0.3], [0.9, 1, 0.1], [-0.3, 0.1, 1]], 1.0),
    "general psi, three factors": (ONE, [[1, 0.5, 0.95], [0.5, 1, 0.3], [0.95, 0.3, 1]], 1.5),
    "a block and a single group": (ONE, [[1, 0, -0.95], [0, 1, 0], [-0.95, 0, 1]], 0.5),
    "identical groups": (ONE, [[1, 0.6, 1], [0.6, 1, 0.6], [1, 0.6, 1]], 0.5),
    "two dimensions": (measured(VALUES), EXCHANGEABLE, 1.0),
    "two dimensions with a covariate": (measured(VALUES, [-1, 1, 0.5, 0, 1]), EXCHANGEABLE, 1.0),
    "replicates with a covariate": (
        measured(VALUES.reshape(-1, 1), [-1, 1, 1, -1, 0, 0, 1, 0, 0.5, 1], REPLICATES),
        EXCHANGEABLE,
        1.0,
    ),
    "labels in every third sweep": (ONE, EXCHANGEABLE, 1.0),
    "learnt Lambda": (ONE, EXCHANGEABLE, 1.0),
}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.slow] * (case != "two dimensions")) for case in CASES],
)
def test_chains_match_enumeration(case):
    data, psi, alpha = CASES[case]
    priors = replace(PRIORS, extra_components_shape=1) if case == "learnt Lambda" else PRIORS
    dependence = from_matrix(np.array(psi, float))
    assert (dependence.psi.ndim == 2) == case.startswith("general")
    sampler = new_sampler(data.pooled(dependence.pool), dependence, priors, alpha)
    if case == "labels in every third sweep":
        sampler.period = 3
    labels, coefficients = [], []
    for _ in range(4000 if data.design.size else 6000 * sampler.period):
        sampler.sweep()
        labels.append(sampler.mixture.labels.copy())
        coefficients.append(sampler.coefficients)
    together, mean = enumerate_posterior(data, psi, alpha, priors)
    labels = np.array(labels)
    found = (labels[:, PAIRS[0]] == labels[:, PAIRS[1]]).mean(axis=0)
    np.testing.assert_allclose(found, together, atol=0.03)
    np.testing.assert_allclose(np.mean(coefficients, axis=0), mean, atol=0.04)


@pytest.mark.slow
def test_both_samplers_agree_on_many_groups():
    """Five items never reach large counts, long series or full batches; these data do."""
    rng, block = np.random.default_rng(0), np.array([0, 0, 0, 1, 1, 2])
    group = np.repeat(np.arange(6), 100)
    values = rng.normal(2.5 * (rng.random(600) < 0.2 + 0.3 * block[group]))[:, None]
    data = measured(values, group=group)
    blocks = from_blocks(block, 0.8)
    matrix = replace(blocks, psi=(block[:, None] == block) * (0.8 + 0.2 * np.eye(6)))
    shares = []
    for dependence in (blocks, matrix):
        sampler, sizes = new_sampler(data, dependence, PRIORS), []
        for _ in range(2500):
            sampler.sweep()
            sizes.append(min(len(sampler.weights), 5))
        shares.append(np.bincount(sizes, minlength=6) / 2500)
    assert shares[0].max() < 0.9
    np.testing.assert_allclose(*shares, atol=0.08)
