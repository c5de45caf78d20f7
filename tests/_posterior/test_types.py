import numpy as np
from scipy.cluster.hierarchy import linkage

from scsc._posterior.agglomeration import agglomerate, cut_tree
from scsc._posterior.two_means import two_means
from scsc._posterior.types import StateTree, type_probabilities, types_by_draw

SIZES = np.array([50, 30, 20])


def joins(first, second):
    return np.array([[0, 1, first, 2], [2, 3, second, 3]])


# The reported types are states 0 and 1 together, and state 2. One draw splits, and one joins all.
TREE = StateTree(joins(0.5, 2), np.array([joins(0.5, 2)] * 2 + [joins(1.5, 2), joins(0.5, 0.7)]))
STATES = np.tile(np.arange(3)[:, None], 4)


def probabilities(state_type):
    types = types_by_draw(TREE, 1, np.array(state_type), SIZES, 4)
    return type_probabilities(STATES, types, max(state_type) + 1)


def test_doubt_about_the_cut_lowers_the_probability():
    np.testing.assert_allclose(probabilities([0, 0, 1]), [[1, 0], [0.875, 0.125], [0.25, 0.75]])


def test_the_users_own_split_or_merge_is_not_doubted():
    np.testing.assert_allclose(probabilities([0, 1, 2])[:2], np.eye(3)[:2])
    np.testing.assert_allclose(probabilities([0, 0, 0]), 1)


def agglomerated(points, **options):
    members = [[point] for point in points]

    def distances(one, others):
        return [np.abs(np.subtract.outer(members[one], members[other])).mean() for other in others]

    return agglomerate(
        len(points), distances, lambda a, b: members[a].extend(members[b]), **options
    )


def test_agglomeration_is_scipys_average_linkage():
    points = np.random.default_rng(0).normal(size=12)
    expected = linkage(points[:, None], "average")
    np.testing.assert_allclose(agglomerated(points)[:, 2:], expected[:, 2:])


def test_sets_beyond_the_limit_stay_apart():
    tree = agglomerated([0, 0.1, 5, 5.2, 9], limit=1)
    labels = cut_tree(tree, np.inf)
    assert labels[0] == labels[1] != labels[2] == labels[3] != labels[4] != labels[0]


def test_two_means():
    second, centres = two_means(np.array([[0.0], [0.5], [1], [9], [10], [11]]), np.array([0, 3]))
    assert second.tolist() == [False] * 3 + [True] * 3
    np.testing.assert_allclose(centres, [[0.5], [10]])
