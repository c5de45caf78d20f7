import numpy as np
import pytest

from scsc._posterior import partitions, subsets


def noisy_draws(seed, n_draws=40, noise=0.15):
    """A truth, and draws of it with some wrong items, under switching labels."""
    rng = np.random.default_rng(seed)
    truth = np.repeat([0, 1, 2], [30, 20, 10])
    draws = np.where(rng.random((n_draws, 60)) < noise, rng.integers(3, size=(n_draws, 60)), truth)
    return truth, draws, np.array([rng.permutation(250)[row] for row in draws], np.uint8)


@pytest.mark.parametrize("seed", range(3))
def test_similarity_and_binder_match_their_definitions(seed):
    *_, draws = noisy_draws(seed)
    together = draws[:, :, None] == draws[:, None, :]
    np.testing.assert_allclose(partitions.similarity(draws), together.mean(axis=0), atol=1e-6)
    loss = np.abs(together - together.mean(axis=0)).sum(axis=(1, 2))
    assert loss[partitions.binder_draw(draws)] == pytest.approx(loss.min())


def test_relabelling_undoes_label_switching():
    truth, unswitched, draws = noisy_draws(0)
    np.testing.assert_array_equal(partitions.relabel(draws, truth), unswitched)


def test_an_extra_label_joins_the_cluster_it_came_from():
    matched = partitions.match_labels(np.array([2, 2, 2, 0, 1, 1]), np.array([0, 0, 0, 0, 1, 1]))
    assert list(matched) == [0, 1, 0]


def test_membership_counts_more_draws_than_a_byte_holds():
    draws = np.tile(np.array([[0, 1], [0, 1], [0, 2]], np.uint8), (200, 1))
    np.testing.assert_allclose(partitions.membership(draws, 3), [[1, 0, 0], [0, 2 / 3, 1 / 3]])


def test_labels_fall_by_size_then_by_first_appearance():
    assert list(partitions.by_falling_size(np.array([9, 4, 7, 7, 7, 4, 9]))) == [
        1,
        2,
        0,
        0,
        0,
        2,
        1,
    ]


def test_the_posterior_of_the_number_of_clusters():
    counts = partitions.count_clusters(np.array([[5, 5, 5], [0, 5, 5], [1, 0, 0], [0, 1, 2]]))
    assert list(partitions.count_posterior(counts)) == [0, 0.25, 0.5, 0.25]


def test_a_stratified_sample_is_proportional_and_keeps_rare_labels():
    labels = np.repeat([0, 1, 3], [6000, 3000, 1])
    sample = subsets.stratified_sample(labels, 91, np.random.default_rng(0))
    assert list(np.bincount(labels[sample])) == [60, 30, 0, 1]
    assert (np.diff(sample) > 0).all()
