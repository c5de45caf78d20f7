import numpy as np
import pytest

from scsc._cohort.types.consensus import pool_chains
from scsc._posterior.agglomeration import cut_tree
from scsc._posterior.types import LEVEL_RESOLUTIONS

TILES = np.repeat(np.arange(3), [50, 30, 20])


def tree(first_join):
    return np.array([[0, 1, first_join, 2], [2, 3, 4.0, 3]])


def test_chains_that_name_their_tiles_differently_agree():
    renamed = np.array([1, 0, 2])[TILES]
    consensus = pool_chains([TILES, renamed], [tree(2.0), tree(2.0)], 64)
    first, second = consensus.state_of_tile
    assert len(consensus.heights) == 3
    np.testing.assert_array_equal(first[TILES], second[renamed])


def test_the_majority_sets_the_types_and_the_rest_stay_as_doubt():
    consensus = pool_chains([TILES] * 4, [tree(0.6), tree(0.6), tree(0.6), tree(1.8)], 64)
    pooled = consensus.tree(np.arange(3), 5)
    assert pooled.cut(1).max() == 1
    assert [cut_tree(own, 1).max() for own in pooled.draw_linkages] == [1] * 15 + [2] * 5


def test_a_join_at_the_cut_is_doubted_by_half_of_the_draws():
    pooled = pool_chains([TILES] * 2, [tree(1.0)] * 2, 64).tree(np.arange(3), 10)
    assert np.mean([cut_tree(own, 1).max() for own in pooled.draw_linkages]) == 1.5


def test_states_are_bounded_and_empty_ones_hand_on_their_draws():
    assert len(pool_chains([TILES], [tree(2.0)], 2).heights) == 2
    consensus = pool_chains([TILES], [tree(0.6)], 64)
    first, empty, last = consensus.state_of_tile[0]
    kept, places = consensus.occupied(np.array([first, last, last], np.uint8))
    assert kept.tolist() == [last, first]
    assert places[empty] == places[first] == 1


@pytest.mark.parametrize("resolution", LEVEL_RESOLUTIONS.values())
def test_a_tile_that_each_chain_joins_to_another_cluster_is_none(resolution):
    def joined_to(host):
        return np.array([[host, 2, 0.8 / resolution, 2], [1 - host, 3, 6.0, 3]])

    consensus = pool_chains([TILES] * 5, [joined_to(host) for host in (0, 0, 0, 1, 1)], 64)
    first, second, stray = consensus.whole_tree().cut(resolution)[consensus.state_of_tile[0]]
    assert first == stray != second
