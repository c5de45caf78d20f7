from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp, softmax

from scsc._cohort.subjects.mixture.evidence import Partition, log_posterior
from scsc._cohort.subjects.mixture.gaps import Ruler, join_components, measure_gaps
from scsc._cohort.subjects.mixture.jumps import advance, jump
from scsc._cohort.subjects.mixture.model import Prior, log_odds, make_mixture
from scsc._cohort.subjects.mixture.search import find_modes, record_proposals

DESIGN = np.eye(2)[[0, 0, 0, 1, 1, 1]]
SCORES = np.array([[-2, 0.3], [-1.6, -1], [2.5, 0.8], [-1, 1.5], [3, -0.4], [3.6, 0.2]])
PRECISION = np.array([1, 0.5, 1.2, 1, 0.8, 1.5])
PRIOR = Prior(
    scatter=np.array([[0.5, 0.1], [0.1, 0.8]]),
    dof=0.5,
    tail_dof=4.0,
    ratios=np.array([1.0, 16.0]),
    log_axes=np.log([0.6, 0.4]),
    log_count=np.log([0.8, 0.1, 0.1]),
)
MIXTURE = make_mixture(DESIGN, SCORES, PRECISION, PRIOR)


def axis_evidence(axis, covariance):
    """From the subjects' n x n covariance, with flat coefficients and the variance integrated."""
    earlier, block = SCORES[:, :axis], PRIOR.scatter[:axis, :axis]
    slopes = np.linalg.solve(block, PRIOR.scatter[:axis, axis])
    values = SCORES[:, axis] - earlier @ slopes
    inverse = np.linalg.inv(covariance + earlier @ np.linalg.inv(block) @ earlier.T)
    information, pull = DESIGN.T @ inverse @ DESIGN, DESIGN.T @ inverse @ values
    squares = values @ inverse @ values - pull @ np.linalg.solve(information, pull)
    squares += PRIOR.scatter[axis, axis] - PRIOR.scatter[axis, :axis] @ slopes
    volume = np.linalg.slogdet(inverse)[1] - np.linalg.slogdet(information)[1]
    return (volume - (PRIOR.dof + 4) * np.log(squares)) / 2


def plain_log_posterior(labels, levels):
    k, noise = len(levels), np.diag(1 / (PRECISION * MIXTURE.tightness[levels][labels]))
    terms = [
        PRIOR.log_axes[d]
        + sum(axis_evidence(a, noise + ratio * (labels[:, None] == labels)) for a in range(d + 1))
        + sum(axis_evidence(a, np.diag(1 / PRECISION)) for a in range(d + 1, 2))
        for ratio, d in product(PRIOR.ratios, range(2))
    ]
    shares = gammaln(2 + np.bincount(labels)).sum() + gammaln(2 * k) - gammaln(2 * k + 6)
    return logsumexp(terms) + PRIOR.log_count[k - 1] + gammaln(k + 1) + shares - k * np.log(5)


def canonical(labels):
    names = {}
    return tuple(names.setdefault(label, len(names)) for label in labels)


@pytest.fixture(scope="module")
def exact():
    logs = {}
    for labels in {canonical(labels) for labels in product(range(3), repeat=6)}:
        all_levels = product(range(5), repeat=max(labels) + 1)
        states = (Partition(np.array(labels), np.array(levels)) for levels in all_levels)
        logs[labels] = logsumexp([log_posterior(MIXTURE, state) for state in states])
    return dict(zip(logs, softmax(list(logs.values())), strict=True))


def distance(draws, exact):
    seen = Counter(map(canonical, draws.tolist()))
    return sum(abs(seen[labels] / len(draws) - chance) for labels, chance in exact.items()) / 2


def test_the_posterior_is_the_stated_one():
    states = [([0] * 6, [1]), ([0, 0, 1, 0, 1, 1], [4, 0]), ([0, 1, 2, 0, 2, 1], [2, 3, 0])]
    states = [Partition(*map(np.array, state)) for state in states]
    differences = [log_posterior(MIXTURE, state) - plain_log_posterior(*state) for state in states]
    assert np.ptp(differences) < 1e-8


def test_the_sampler_agrees_with_enumeration(exact):
    rng, draws = np.random.default_rng(0), np.empty((30_000, 6), np.int64)
    modes = find_modes(MIXTURE, rng)
    advance(MIXTURE, record_proposals(MIXTURE, modes, rng), modes[0].state, draws, 1, rng)
    by_count = np.bincount([max(labels) for labels in exact], list(exact.values()))
    assert by_count.min() > 0.05
    assert distance(draws, exact) < 0.04


@pytest.mark.slow
def test_jumps_alone_agree_with_enumeration(exact):
    rng = np.random.default_rng(0)
    modes = find_modes(MIXTURE, rng)
    proposals, state = record_proposals(MIXTURE, modes, rng), modes[0].state
    draws = np.array(
        [(state := jump(MIXTURE, proposals, state, rng)).labels for _ in range(40_000)]
    )
    assert distance(draws, exact) < 0.06


def test_the_odds_of_a_partition_ignore_its_names_and_reward_no_looseness():
    rng, labels = np.random.default_rng(0), np.arange(40) // 30
    prior = PRIOR._replace(scatter=1e-3 * np.eye(8), log_axes=np.zeros(8))

    def odds(apart, labels):
        scores = np.random.default_rng(0).normal(size=(40, 8))
        scores[30:, 0] += apart
        return log_odds(make_mixture(np.ones((40, 1)), scores, np.ones(40), prior), labels)

    assert odds(8, labels) == pytest.approx(odds(8, 1 - labels), abs=1)
    assert odds(8, labels) > 10
    assert odds(0, rng.permutation(labels)) < -15


def on_a_line(values, design=None, counting_deviation=0.01):
    design = np.ones((len(values), 1)) if design is None else design
    prior = PRIOR._replace(scatter=np.eye(1), log_axes=np.zeros(1))
    mixture = make_mixture(design, values[:, None], np.ones(len(values)), prior)
    return mixture, Ruler(1e-6 * np.eye(1), np.eye(1) / counting_deviation, 5.5)


def test_the_gap_of_equal_groups_is_in_their_deviations():
    labels = np.arange(2000) % 2
    values = np.random.default_rng(0).normal(10 * labels, 1 + 2 * labels)
    mixture, ruler = on_a_line(values)
    assert measure_gaps(mixture, labels, ruler)[0, 1] == pytest.approx(10 / np.sqrt(5), rel=0.04)
    mixture, ruler = on_a_line(values, counting_deviation=5)
    assert measure_gaps(mixture, labels, ruler)[0, 1] == pytest.approx(2, rel=0.04)
    mixture, ruler = on_a_line(values, np.eye(2)[labels])
    assert measure_gaps(mixture, labels, ruler)[0, 1] < 0.01


def test_tiles_are_joined_and_a_lone_subject_goes_to_the_nearest_subgroup():
    mixture, ruler = on_a_line(np.r_[np.linspace(0, 1, 20), np.linspace(5, 6, 20), 30])
    draws = np.array([np.arange(41) // 10, np.arange(41) // 40, np.arange(41) % 2])
    gaps = join_components(mixture, draws, ruler)
    assert canonical(draws[0]) == (0,) * 20 + (1,) * 21
    assert not draws[1:].any()
    assert (gaps > 0).tolist() == [True, False, False]
