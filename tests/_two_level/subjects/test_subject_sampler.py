"""The mixture's moves leave its posterior invariant."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import digamma, gammaln, logsumexp, softmax

from scsc._two_level.subjects.chain import sweep
from scsc._two_level.subjects.scores import Scores
from scsc._two_level.subjects.split_merge import split_or_merge
from scsc._two_level.subjects.state import Prior, evidence, new_state, stack_axes

N = 5
DESIGN = np.eye(2)[[0, 0, 1, 1, 1]]
PRECISION = np.array([[1, 0.3, 1, 0.6, 1], [1, 0.5, 0.8, 1, 0.2], [0.4, 1, 1, 1, 0.7]])
SCORES = np.array([[-1, 1.2, -0.8, 1.0, 2.5], [0.3, -1.1, 1.4, 0.2, -2], [2, 1.7, -0.4, 0.1, 0.3]])
PRIOR = Prior(0.8, 3, 4.0, 3.0, np.array([2.0, 16.0]), np.array([1, 0.5, 1]))


def canonical(labels):
    codes = {}
    return tuple(codes.setdefault(label, len(codes)) for label in labels)


PARTITIONS = sorted({canonical(labels) for labels in product(range(3), repeat=N)})


def make_axes(scores):
    """Two axes of one kind and one of another."""
    views = [
        Scores(scores[rows].T, PRECISION[rows].T, np.ones(len(rows)), 1.0) for rows in ([0, 1], [2])
    ]
    return stack_axes(DESIGN, views)


def log_prior(labels):
    return (np.log(PRIOR.concentration) + gammaln(np.bincount(labels))).sum()


def log_likelihood(axes, axis, labels, spread):
    """The restricted likelihood, from the dense covariance of the subjects."""
    last = axes.n_regressors[axis]
    contrasts = np.linalg.svd(axes.columns[axis, :, :last])[0][:, last:]
    covariance = np.diag(1 / PRECISION[axis]) + spread * np.equal.outer(labels, labels)
    covariance = contrasts.T @ covariance @ contrasts
    values = contrasts.T @ SCORES[axis]
    squares = axes.floor[axis] + values @ np.linalg.solve(covariance, values)
    dof = len(values) + PRIOR.variance_dof
    return -(np.linalg.slogdet(covariance)[1] + dof * np.log(squares)) / 2


@pytest.fixture(scope="module")
def exact():
    axes, logs = make_axes(SCORES), []
    for labels in PARTITIONS:
        terms = [
            sum(
                log_likelihood(axes, axis, labels, spread) + np.log(odds / 2 if spread else 1)
                for axis, (spread, odds) in enumerate(zip(spreads, PRIOR.odds, strict=True))
            )
            for spreads in product([0, *PRIOR.spreads], repeat=3)
            if any(spreads)
        ]
        logs.append(log_prior(labels) + logsumexp(terms))
    return softmax(logs)


def start(axes, prior=PRIOR):
    return new_state(axes, prior, np.zeros(N, np.int64), PRECISION.copy())


def distance(visits, exact):
    return np.abs([visits[labels] / visits.total() for labels in PARTITIONS] - exact).sum() / 2


def test_evidence_equals_the_dense_formula(exact):
    axes = make_axes(SCORES)
    logs = [evidence(axes, PRIOR, start(axes), np.array(labels))[0] for labels in PARTITIONS]
    np.testing.assert_allclose(softmax(logs), exact, rtol=1e-8)


def test_split_merge_alone_matches_enumeration(exact):
    axes, rng, visits = make_axes(SCORES), np.random.default_rng(0), Counter()
    state = start(axes)
    current = evidence(axes, PRIOR, state, state.labels)
    for _ in range(100_000):
        current = split_or_merge(axes, PRIOR, state, current, rng)
        visits[canonical(state.labels.tolist())] += 1
    assert distance(visits, exact) < 0.04


def test_sweeps_match_enumeration_under_normal_noise(exact):
    axes, rng, visits = make_axes(SCORES), np.random.default_rng(1), Counter()
    prior = PRIOR._replace(tail_dof=1e6)
    state = start(axes, prior)
    for _ in range(40_000):
        sweep(axes, prior, state, 1, rng)
        visits[canonical(state.labels.tolist())] += 1
    assert distance(visits, exact) < 0.025


def test_sweeps_and_fresh_data_keep_the_prior():
    """Geweke's test. The flat coefficients can stay at zero, as no other draw depends on them."""
    axes, rng = make_axes(SCORES), np.random.default_rng(2)
    state, trace = start(axes), []
    for _ in range(30_000):
        sweep(axes, PRIOR, state, 1, rng)
        means = state.means[:, state.labels]
        spread_out = np.abs(means[:, 0]) < state.scale * np.sqrt(state.spread)
        trace.append(
            [
                state.labels.max(),
                state.labels[0] == state.labels[1],
                *state.spread,
                *spread_out,
                *np.log(state.scale),
                *np.log(state.weights / PRECISION)[:, 1],
            ]
        )
        scores = means + state.scale[:, None] * rng.normal(size=(3, N)) / np.sqrt(state.weights)
        axes.columns[:2, :, 2], axes.columns[1, :, 3], axes.columns[2, :, 2] = scores
        state = new_state(axes, PRIOR, state.labels, state.weights)

    partitions, chances = np.array(PARTITIONS), softmax([log_prior(p) for p in PARTITIONS])
    differs = PRIOR.odds / (1 + PRIOR.odds) / (1 - 1 / np.prod(1 + PRIOR.odds))
    expected = [
        chances @ partitions.max(axis=1),
        chances @ (partitions[:, 0] == partitions[:, 1]),
        *differs * PRIOR.spreads.mean(),
        *differs * 0.6827,
        *(np.log(axes.floor / 2) - digamma(PRIOR.variance_dof / 2)) / 2,
        *[digamma(PRIOR.tail_dof / 2) - np.log(PRIOR.tail_dof / 2)] * 3,
    ]
    batches = np.reshape(trace, (50, -1, len(expected))).mean(axis=1)
    z = (batches.mean(axis=0) - expected) / (batches.std(axis=0, ddof=1) / np.sqrt(50))
    assert np.abs(z).max() < 4, z
