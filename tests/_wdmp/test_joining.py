import numpy as np
import pytest

from scsc._wdmp.atoms import prior_moments
from scsc._wdmp.cluster_weights import follow_items, translation
from scsc._wdmp.joining import TAIL, Joiner
from scsc._wdmp.measurements import of_observations
from scsc._wdmp.merging import merge_needless, merge_within_clusters
from scsc._wdmp.mixture import new_mixture
from scsc._wdmp.state import MixtureModel


def arrange(values, labels, separation=2, is_embedding=False):
    values, group = values.reshape(len(labels), -1), np.zeros(len(labels), np.intp)
    data = of_observations(
        values, group, np.empty((len(group), 0)), np.random.default_rng(0), is_embedding
    )
    base = prior_moments(0 * data.scale, 0.01, np.diag(2 / data.scale**2))
    model = MixtureModel(base, len(data.scale) + 3.0, 1.0, 2.0, group[:1])
    items = data.items(data.least_squares())
    return model, items, new_mixture(items, 1, labels), Joiner(model, data, separation)


def joined(*arguments):
    *_, mixture, joiner = arrange(*arguments)
    return joiner.join(mixture)


@pytest.mark.parametrize("n_dims", [1, 30])
def test_duplicates_are_joined_and_distinct_atoms_are_not(n_dims):
    labels = np.arange(4000) % 4
    values = np.random.default_rng(0).normal(size=(4000, n_dims))
    values[:, 0] += np.array([0, 12, 0.05, 12])[labels]
    model, _, mixture, joiner = arrange(values, labels)
    for found in (joiner.join(mixture), merge_needless(model, mixture)):
        assert found[0] == found[2] != found[1] == found[3]


@pytest.mark.parametrize("is_embedding", [False, True])
@pytest.mark.parametrize("apart", [1.5, 3])
def test_separation_is_the_mahalanobis_distance(apart, is_embedding):
    labels, rng = np.arange(20_000) % 2, np.random.default_rng(0)
    values = rng.normal(size=(20_000, 9)) + labels[:, None] * apart / 3
    assert len(set(joined(values, labels, apart - 0.1, is_embedding))) == 2
    assert len(set(joined(values, labels, apart + 0.1, is_embedding))) == 1


@pytest.mark.parametrize(
    ("places", "n_by_features", "n_in_embedding"),
    [([0, 4.5, 15], 3, 2), ([0, 4.5, 60], 2, 2), ([0, 6, 60], 3, 3)],
)
def test_sets_that_are_near_beside_the_others_need_a_clear_gap(
    places, n_by_features, n_in_embedding
):
    labels = np.arange(3000) % 3
    values = np.random.default_rng(0).normal(size=(3000, 10))
    values[:, 0] += np.array(places)[labels]
    assert len(set(joined(values, labels, 3))) == n_by_features
    assert len(set(joined(values, labels, 3, True))) == n_in_embedding


@pytest.mark.parametrize(("n_dims", "separation"), [(1, 2), (10, 3)])
def test_a_broad_set_does_not_swallow_a_clear_peak_beside_it(n_dims, separation):
    labels = np.arange(7000) % 14
    values = np.random.default_rng(0).normal(size=(7000, n_dims))
    values[:, 0] += np.append(1.5 * np.arange(13), 25)[labels]
    found = joined(values, labels, separation, True)
    assert len(set(found[:-1])) == 1
    assert found[-1] != found[0]


@pytest.mark.parametrize(("at_most", "n_left"), [(9, 5), (3, 3), (1, 2)])
def test_components_are_thinned_within_clusters_only(at_most, n_left):
    labels = np.repeat(np.arange(5), [500, 500, 500, 500, 5])
    values = np.random.default_rng(0).normal(np.array([0, 0.5, 1, 1.5, 20])[labels])
    model, _, mixture, joiner = arrange(values, labels)
    merged = merge_within_clusters(model, mixture, joiner, at_most)
    assert len(set(merged)) == n_left
    assert merged[4] not in merged[:4]


def test_a_thin_bridge_does_not_join_two_clusters():
    labels = np.repeat([0, 1, 2], [1000, 20, 1000])
    first, bridge, second = joined(np.random.default_rng(0).normal(1.6 * labels), labels)
    assert first != second
    assert bridge in (first, second)


def test_a_row_of_components_under_one_broad_peak_is_one_cluster():
    rng = np.random.default_rng(0)
    labels = rng.binomial(7, 0.5, 5000)
    values = rng.normal(1.5 * labels)
    assert len(set(joined(values, labels, 2))) == 1
    assert len(set(joined(values, labels, 1))) == 8


def test_a_wide_component_is_shared_out_between_the_peaks_that_it_covers():
    labels = np.repeat([0, 1, 2], [400, 400, 200])
    values = np.random.default_rng(0).normal(np.array([-4, 4, 0])[labels], 1 + 19 * (labels == 2))
    _, items, mixture, joiner = arrange(values, labels)
    found = joiner.join(mixture)
    assert found.tolist() == [0, 1, TAIL]
    clear = np.abs(values) > 0.2
    cores = joiner.share_out_tails(mixture, items, found)
    np.testing.assert_array_equal(cores[clear], values[clear] > 0)


def test_a_groups_weight_of_a_tail_follows_its_own_items():
    labels, group = np.array([0, 1, 2, 2, 2, 2]), np.array([0, 1, 0, 0, 0, 1])
    items = arrange(np.arange(6.0), labels)[1]._replace(group=group)
    weights, cores = np.tile([[0.1], [0.1], [0.8]], 3), np.array([0, 1, 0, 0, 0, 1])
    shared = follow_items(weights, new_mixture(items, 3, labels), group, cores)
    to_first = np.array([(3 + 3 / 4) / 4, (3 / 4) / 2, 3 / 4])  # The third group has no items.
    np.testing.assert_allclose(shared[:2], 0.1 + 0.8 * np.array([to_first, 1 - to_first]), 1e-6)
    assert not shared[2].any()


def test_a_chains_weights_move_only_with_items_that_it_is_sure_of():
    own, reported = np.repeat([0, 1], [8, 4]), np.repeat([1, 0], [5, 7])
    draws = np.tile(own, (10, 1))
    draws[:4, 7] = 1  # Of the three items that are reported elsewhere, the chain doubts one.
    (table,) = translation(draws, own, reported, np.zeros(12, int))
    np.testing.assert_allclose(table, [[2 / 8, 6 / 8], [1, 0]])
