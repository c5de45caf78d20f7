from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from scsc._cohort.subjects.batches import batch_blocks, block_design
from scsc._cohort.subjects.deviations import shrink
from scsc._posterior.diagnostics import agreement
from scsc._sums import Sums
from tests._cohort.subjects.cohorts import (
    FACTORS,
    chance_of_one,
    fit,
    simulate_sums,
    sums_of_table,
    with_batch,
)

HALVES = np.arange(30) % 2
TOGETHER = np.zeros(30, int)


def ari(found, truth):
    return agreement([found.point, np.asarray(truth, int)])


def gene_shifts(seed, n_levels):
    return np.random.default_rng(seed).normal(0, 0.5, (n_levels, 800))


def logistic_normal(means, deviation, n_cells, seed=0):
    rng = np.random.default_rng(seed)
    shares = np.exp(rng.normal(means, deviation))
    return sums_of_table(rng.multinomial(n_cells, shares / shares.sum(axis=1, keepdims=True)))


@pytest.mark.parametrize("expected", [0.2, 3.0, 300.0])
def test_deviations_have_mean_zero_at_any_depth(expected):
    rng, shape = np.random.default_rng(0), np.array([2.0])
    counts = rng.poisson(expected * rng.gamma(2, 0.5, (200_000, 1)))
    assert abs(shrink(counts, np.full(counts.shape, expected), shape).values.mean()) < 0.006


def test_finds_subgroups_in_expression():
    truth = np.repeat([0, 1, 2], [14, 10, 6])
    sums = simulate_sums(truth)
    before = sums.counts.toarray()
    found = fit(sums)
    np.testing.assert_array_equal(found.point, truth)
    np.testing.assert_array_equal(sums.counts.toarray(), before)
    assert found.confidence.min() > 0.95
    assert found.parted_by == "expression"
    assert found.separation.max() > 0.8
    assert (found.cautions, found.outlier.any()) == ((), False)


def test_groups_may_overlap_and_differ_in_spread_in_composition():
    truth = np.arange(120) < 40
    means = np.outer(truth, np.r_[[1.5, -1.5], np.zeros(10)])
    found = fit(logistic_normal(means, np.where(truth, 0.3, 0.7)[:, None], 1000))
    assert ari(found, truth) > 0.85
    assert found.parted_by == "composition"


@pytest.mark.parametrize("seed", range(3))
def test_a_tight_minority_beside_varied_patients_needs_no_full_gap(seed):
    rng, healthy = np.random.default_rng(seed), np.arange(32) < 8
    own = rng.normal(size=(32, 8)) * np.where(healthy, 0.35, 1)[:, None]
    own[healthy, 0] += 3.5
    shift = own @ (0.25 * gene_shifts(seed, 8) * np.r_[1.5, np.ones(7)][:, None])
    assert ari(fit(simulate_sums(np.zeros(32, int), loading=0.02, shift=shift)), healthy) > 0.85


def test_a_few_odd_samples_do_not_hide_the_main_groups():
    truth, odd = np.arange(150) % 2, np.arange(150) < 6
    means = np.outer(truth, np.repeat([0.45, -0.45, 0], [7, 7, 2])) + np.outer(
        odd, np.eye(16)[-1] * 3
    )
    assert ari(fit(logistic_normal(means, 0.3, 1000)), truth) > 0.85


def test_a_rare_type_counts():
    means = np.outer(HALVES, [0, 0, 0, 0, -20]) - [0, 0, 0, 0, 2.5]
    assert ari(fit(logistic_normal(means, 0.3, 1000)), HALVES) == 1


def test_stray_cells_of_a_type_are_no_subgroup():
    table = logistic_normal(np.zeros((60, 3)), 0.3, 200).cells()
    assert not fit(sums_of_table(np.c_[table, np.arange(60) < 6])).point.any()


@pytest.mark.parametrize(("apart", "n_subgroups"), [(4.4, 1), (10, 2)])
def test_subtypes_alone_need_a_full_gap(apart, n_subgroups):
    means = np.outer(np.arange(200) % 2, [1, -1, 0, 0]) * 0.3 * apart / np.sqrt(2)
    fine = logistic_normal(means - means.mean(axis=0), 0.3, 2000)
    assert fit(fine).point.max() == 1
    found = fit(fine.pooled(np.array([0, 0, 1, 2])), fine_cells=fine.cells())
    assert found.point.max() + 1 == n_subgroups


def test_expression_and_composition_may_cross():
    other = np.arange(30) < 15
    found = fit(simulate_sums(HALVES, abundance=np.outer(other, [-6, 0, 0, 0, 0])))
    assert ari(found, 2 * other + HALVES) == 1
    assert found.parted_by == "expression and composition"


def test_few_cells_of_like_subjects_are_grouped_by_their_proportions():
    truth, shares = np.arange(60) % 3, np.array([[2, 3, 3, 2], [4, 2, 3, 1], [3, 1, 3, 3]]) / 10
    found = fit(sums_of_table(np.random.default_rng(0).multinomial(35, shares[truth])))
    assert ari(found, truth) > 0.35
    assert found.confidence.mean() < 0.9
    assert "too few cells to tell groups from a gradient" in found.cautions[0]


@pytest.mark.parametrize("factor", FACTORS)
def test_a_continuous_factor_is_no_subgroup(factor):
    found = fit(simulate_sums(np.zeros(80, int), factor=factor, n_factors=1, loading=0.3))
    assert chance_of_one(found) > 0.8
    assert found.parted_by == "nothing"


def test_uneven_cell_numbers_and_depth_are_no_subgroup():
    sums = simulate_sums(TOGETHER, cells=(1, 2000), depth=np.where(HALVES, 0.2, 1))
    assert not fit(sums).point.any()
    n_cells = np.where(np.arange(100) % 2, 100, 5000)
    assert not fit(logistic_normal(np.tile(-np.arange(30) / 5, (100, 1)), 0.8, n_cells)).point.any()


def test_few_cells_or_subjects_leave_doubt():
    ample, few_cells, few_subjects = (
        chance_of_one(fit(simulate_sums(np.zeros(n, int), cells=(cells, cells), n_genes=200)))
        for n, cells in ((60, 2000), (500, 4), (5, 2000))
    )
    assert ample > 0.95
    assert 0.5 < few_cells < 0.85
    assert 0.5 < few_subjects < 0.85


def test_a_few_sex_genes_do_not_cut_across_the_subgroups():
    shift = np.zeros((30, 800))
    shift[:15, :5], shift[15:, :5] = 2, -4
    assert ari(fit(simulate_sums(HALVES, shift=shift)), HALVES) == 1


def test_a_modest_change_in_few_genes_is_not_taken_for_sex():
    shift = np.outer(HALVES, np.arange(800) < 15)
    assert ari(fit(simulate_sums(HALVES, effect=0.0, loading=0.02, shift=shift)), HALVES) == 1


def test_finds_an_effect_confined_to_one_type():
    changed, plain = simulate_sums(HALVES, effect=2.0), simulate_sums(HALVES, effect=0.0)
    inside = sparse.diags_array((changed.label == 2).astype(float))
    counts = plain.counts + inside @ (changed.counts - plain.counts)
    assert ari(fit(replace(plain, counts=counts)), HALVES) == 1


def test_unbalanced_batches_are_adjusted_for():
    site, run = np.where(np.arange(30) % 6 < 4, HALVES, 1 - HALVES), np.arange(30) // 10
    sums = simulate_sums(HALVES, shift=gene_shifts(1, 2)[site] + gene_shifts(2, 3)[run])
    assert ari(fit(sums), HALVES) < 0.7
    assert ari(fit(with_batch(sums, site, run)), HALVES) == 1


def test_batches_within_subjects_are_adjusted_for():
    truth, rng, parts = np.arange(12) % 2, np.random.default_rng(0), []
    for lane, shift in enumerate(gene_shifts(3, 2)):
        sums = simulate_sums(truth, shift=shift)
        kept = np.where((sums.subject < 6) == lane, 0.85, 0.15)
        counts, batch = (
            rng.binomial(sums.counts.toarray(), kept[:, None]),
            np.full((len(kept), 1), lane),
        )
        n_cells = np.ceil(sums.n_cells * kept).astype(int)
        parts.append((counts, sums.subject, sums.label, batch, n_cells, sums.size * kept))
    counts, *rest = (np.concatenate(field) for field in zip(*parts, strict=True))
    sums = Sums(sparse.csr_array(counts), *rest)
    assert block_design(batch_blocks(sums)).shape == (12, 1)
    assert ari(fit(sums), truth) == 1


@pytest.mark.parametrize(
    ("batch", "words"), [(HALVES, "coincide with batches"), (np.arange(30), "apart from subject")]
)
def test_says_when_batches_hide_the_subgroups(batch, words):
    found = fit(with_batch(simulate_sums(HALVES), batch))
    assert not found.point.any()
    assert words in found.cautions[0]


def test_harmless_batches_raise_no_caution():
    assert fit(with_batch(simulate_sums(TOGETHER), HALVES)).cautions == ()


def test_says_when_subgroups_track_depth():
    (message,) = fit(simulate_sums(HALVES, depth=np.where(HALVES, 0.3, 1))).cautions
    assert "sequencing depth" in message


def test_tiny_subjects_are_named_and_form_no_subgroup():
    n_cells = np.where(np.arange(30) < 4, 2, 300)
    found = fit(simulate_sums(HALVES, cells=(n_cells, n_cells)))
    assert found.tiny.tolist() == (n_cells == 2).tolist()
    assert found.draws.max() == 1
    assert "'a', 'b', 'c', 'd'" in found.cautions[0].format(*"abcdefghijklmnopqrstuvwxyzABCD")


@pytest.mark.parametrize("view", ["expression", "composition"])
def test_an_outlier_is_flagged_and_belongs_nowhere(view):
    odd = np.arange(30) == 7
    change = {"shift": np.outer(odd, 3 * gene_shifts(4, 1))}
    if view == "composition":
        change = {"abundance": np.outer(odd, [-9, -9, -9, 0, 3])}
    found = fit(simulate_sums(HALVES, **change))
    assert found.outlier.tolist() == odd.tolist()
    assert found.confidence[7] == 0
    assert agreement([found.point[~odd], HALVES[~odd]]) == 1


@pytest.mark.parametrize("n_subjects", [8, 16])
def test_an_outlier_in_a_tenth_of_the_genes_stands_out_among_subgroups(n_subjects):
    odd = np.arange(n_subjects) == 3
    shift = np.outer(odd, np.log(6) * (np.arange(800) % 10 == 0))
    found = fit(simulate_sums(HALVES[:n_subjects], shift=shift, loading=0.08))
    assert found.outlier.tolist() == odd.tolist()
    assert found.outlier_score[3] > 2 * found.outlier_score[~odd].max()


def test_one_of_four_subjects_is_no_subgroup():
    table = np.array([[0, 0, 70, 60], [45, 30, 0, 0], [40, 50, 0, 0], [100, 64, 0, 0]])
    assert not fit(sums_of_table(table)).point.any()


def test_a_broad_weak_programme_gets_an_axis_of_its_own():
    gradient, genes = np.random.default_rng(0).uniform(-0.35, 0.35, 30), np.arange(800) % 5 == 0
    found = fit(simulate_sums(TOGETHER, shift=np.outer(gradient, genes), loading=0.09))
    assert np.square(np.corrcoef(gradient, found.axes.T)[0, 1:]).max() > 0.8


@pytest.mark.parametrize("count", [1, 2, 3, 29, 30])
def test_a_given_number_of_subgroups(count):
    found = fit(simulate_sums(HALVES), n_subgroups=count, max_subgroups=30, n_draws=10)
    assert found.point.max() + 1 == count
    assert {len(set(labels)) for labels in np.concatenate(found.draws)} == {count}
    assert (ari(found, HALVES) == 1) == (count == 2)


def test_a_given_number_cuts_a_gradient_with_doubt_in_the_middle():
    gradient = np.linspace(-2, 2, 40)
    sums = simulate_sums(np.zeros(40, int), shift=np.outer(gradient, gene_shifts(5, 1)))
    found = fit(sums, n_subgroups=2)
    assert ari(found, gradient > 0) > 0.7
    assert found.confidence[15:25].min() < 0.9 < found.confidence[[0, -1]].min()


@pytest.mark.parametrize("n_types", [1, 3])
@pytest.mark.parametrize("n_cells", [1, 80])
@pytest.mark.parametrize("n_subjects", [1, 2, 3])
def test_the_smallest_cohorts_form_one_subgroup_by_rule(n_subjects, n_cells, n_types):
    sums = simulate_sums(np.arange(n_subjects), cells=[n_cells] * 2, n_types=n_types, n_genes=30)
    found = fit(sums)
    assert not found.draws.any()
    assert np.isfinite(found.axes).all()
    assert len(found.cautions) == (n_subjects > 1)
    assert fit(sums, n_subgroups=min(n_subjects, 2)).point.max() == min(n_subjects, 2) - 1


@pytest.mark.parametrize("count", [0, 7])
def test_identical_subjects_form_one_subgroup(count):
    ones, counts = np.ones(8, int), sparse.csr_array(np.full((8, 10), count))
    sums = Sums(counts, np.arange(8), 0 * ones, np.empty((8, 0), int), ones, 1.0 * ones)
    assert not fit(sums).point.any()
    assert fit(sums, n_subgroups=2).confidence.mean() < 0.8


@pytest.mark.parametrize("bound", [1, 2])
def test_respects_the_bound(bound):
    assert fit(simulate_sums(np.arange(30) % 3), max_subgroups=bound).draws.max() == bound - 1


def test_results_do_not_depend_on_threads():
    sums = simulate_sums(TOGETHER[:10])
    np.testing.assert_array_equal(fit(sums).draws, fit(sums, n_jobs=2).draws)


@pytest.mark.slow
def test_subjects_beyond_the_sample_are_placed():
    truth = np.repeat([0, 1, 2], [900, 500, 100])
    found = fit(simulate_sums(truth, n_genes=300, cells=(30, 100), effect=1.5))
    assert ari(found, truth) > 0.99


@pytest.mark.slow
def test_logistic_normal_cohorts_are_mostly_one_subgroup():
    factors = np.random.default_rng(1).normal(size=(30, 50, 3)) @ gene_shifts(6, 3)[:, :25]
    cohorts = (logistic_normal(f - np.arange(25) / 8, 0.5, 1000, i) for i, f in enumerate(factors))
    assert np.mean([fit(sums).point.any() for sums in cohorts]) <= 0.1
