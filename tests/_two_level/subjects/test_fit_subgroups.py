import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from scsc._two_level.subjects.gaps import join_components
from scsc._two_level.subjects.scores import Scores
from scsc._two_level.subjects.sums import SubjectSums, batch_blocks, block_design
from tests._two_level.subjects.cohorts import FACTORS, fit, simulate_sums, sum_cells

HALVES = np.arange(30) % 2
TOGETHER = np.zeros(30, int)


def with_batch(sums, *columns):
    return sums._replace(batch=np.column_stack(columns)[sums.subject])


def gene_shifts(seed, n_levels):
    return np.random.default_rng(seed).normal(0, 0.5, (n_levels, 800))


def test_finds_subgroups_and_their_effects():
    truth = np.repeat([0, 1, 2], [14, 10, 6])
    sums, effects = simulate_sums(truth)
    found = fit(sums, traced_genes=range(800))
    np.testing.assert_array_equal(found.point, truth)
    assert found.labels.shape == (2, 100, 30)
    assert found.warnings == []
    assert not found.effects[:, 0].any()
    changed = effects.T != 0
    assert np.abs(found.effects - effects.T)[changed].mean() < 0.2
    assert np.abs(found.effects)[~changed].mean() < 0.05
    assert np.abs(found.effect_draws.mean(axis=(0, 1)) - found.effects).mean() < 0.01
    lower, upper = np.quantile(found.effect_draws, [0.025, 0.975], axis=(0, 1))
    assert ((lower <= effects.T) & (upper >= effects.T))[changed].mean() > 0.85


@pytest.mark.parametrize("factor", FACTORS)
def test_a_continuous_factor_is_no_subgroup(factor):
    found = fit(simulate_sums(np.zeros(80, int), factor=factor, n_factors=1, loading=0.3)[0])
    assert (found.labels == 0).all(axis=2).mean() > 0.8
    assert found.effects.shape == (800, 1)


def test_uneven_cell_numbers_and_depth_are_no_subgroup():
    sums, _ = simulate_sums(TOGETHER, cells=(1, 2000), depth=np.where(HALVES, 0.2, 1))
    assert not fit(sums).point.any()


def test_a_few_sex_genes_do_not_cut_across_the_subgroups():
    shift = np.zeros((30, 800))
    shift[:15, :5], shift[15:, :5] = 2, -4
    assert adjusted_rand_score(fit(simulate_sums(HALVES, shift=shift)[0]).point, HALVES) == 1


def test_finds_an_effect_confined_to_one_type():
    changed, _ = simulate_sums(HALVES, effect=2.0)
    plain, _ = simulate_sums(HALVES, effect=0.0)
    inside = sparse.diags_array((changed.cell_type == 2).astype(float))
    counts = plain.counts + inside @ (changed.counts - plain.counts)
    assert adjusted_rand_score(fit(plain._replace(counts=counts)).point, HALVES) == 1


def test_finds_subgroups_that_lack_an_abundant_type():
    abundance = np.outer(HALVES, [-50, 0, 0, 0, 0])
    sums, _ = simulate_sums(HALVES, effect=0.0, abundance=abundance)
    assert adjusted_rand_score(fit(sums).point, HALVES) == 1


def test_a_rare_type_of_some_subjects_is_no_subgroup():
    abundance = np.outer(np.where(np.arange(30) < 8, -1.0, -50), [0, 0, 0, 0, 1])
    assert (
        adjusted_rand_score(fit(simulate_sums(HALVES, abundance=abundance)[0]).point, HALVES) == 1
    )


def test_unbalanced_batches_are_adjusted_for():
    site = np.where(np.arange(30) % 6 < 4, HALVES, 1 - HALVES)
    run = np.arange(30) // 10
    sums, _ = simulate_sums(HALVES, shift=gene_shifts(1, 2)[site] + gene_shifts(2, 3)[run])
    assert adjusted_rand_score(fit(sums).point, HALVES) < 0.7
    assert adjusted_rand_score(fit(with_batch(sums, site, run)).point, HALVES) == 1


def test_batches_within_subjects_are_adjusted_for():
    truth = np.arange(12) % 2
    lanes = [simulate_sums(truth, shift=shift)[0] for shift in gene_shifts(3, 2)]
    rng = np.random.default_rng(0)
    share = np.where(lanes[0].subject < 6, 0.85, 0.15)
    parts = []
    for lane, (sums, kept) in enumerate(zip(lanes, [share, 1 - share], strict=True)):
        counts = rng.binomial(sums.counts.toarray(), kept[:, None])
        batch = np.full((len(kept), 1), lane)
        parts.append((counts, *sums[1:3], batch, np.ceil(sums.n_cells * kept), sums.size * kept))
    counts, *rest = (np.concatenate(field) for field in zip(*parts, strict=True))
    sums = SubjectSums(sparse.csr_array(counts), *rest, counts.sum(axis=1))
    assert block_design(batch_blocks(sums)).shape == (12, 1)
    assert adjusted_rand_score(fit(sums).point, truth) == 1


def test_subgroups_equal_to_the_batches_are_not_reported():
    assert not fit(with_batch(simulate_sums(HALVES)[0], HALVES)).point.any()


def test_warns_when_batch_is_subject():
    found = fit(with_batch(simulate_sums(HALVES)[0], np.arange(30)))
    assert not found.labels.any()
    assert "cannot be told apart from subject" in found.warnings[0]


def test_warns_when_subgroups_track_depth():
    (message,) = fit(simulate_sums(HALVES, depth=np.where(HALVES, 0.3, 1))[0]).warnings
    assert "sequencing depth" in message


@pytest.mark.parametrize("n_types", [1, 3])
@pytest.mark.parametrize("cells", [(1, 1), (50, 100)])
@pytest.mark.parametrize("n_subjects", [1, 2, 3])
def test_tiny_cohorts_form_one_subgroup(n_subjects, cells, n_types):
    found = fit(simulate_sums(np.arange(n_subjects), cells=cells, n_types=n_types, n_genes=30)[0])
    assert not found.labels.any()
    assert found.effect_draws.shape == (2, 100, 5, 1)
    assert found.warnings == []


def test_silent_genes_have_no_effect():
    shift = np.where(np.arange(800) < 3, -100.0, 0)
    found = fit(simulate_sums(HALVES, shift=shift)[0])
    assert found.point.max() == 1
    assert np.abs(found.effects[:3]).max() < 0.01
    assert np.isfinite(found.effect_draws).all()


@pytest.mark.parametrize("count", [0, 7])
def test_identical_subjects_form_one_subgroup(count):
    subject, ones = np.arange(8), np.ones(8, int)
    counts = sparse.csr_array(np.full((8, 10), count))
    sums = SubjectSums(counts, subject, 0 * ones, np.empty((8, 0), int), ones, 1.0 * ones, ones)
    assert not fit(sums).labels.any()


@pytest.mark.parametrize("bound", [1, 2])
def test_respects_the_bound(bound):
    found = fit(simulate_sums(np.arange(30) % 3)[0], max_subgroups=bound)
    assert found.labels.max() == bound - 1


def test_results_do_not_depend_on_threads():
    sums, _ = simulate_sums(HALVES)
    first, second = fit(sums), fit(sums, n_jobs=2)
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.effect_draws, second.effect_draws)


def test_tiles_are_joined_and_a_lone_subject_goes_to_the_nearest_subgroup():
    values = np.r_[np.linspace(0, 1, 20), np.linspace(5, 6, 20), 30][:, None]
    view = Scores(values, np.ones_like(values), np.array([1e-4]), 0.01)
    draws = np.array([np.arange(41) // 10, np.arange(41) // 40, np.arange(41) % 2])
    joined = join_components(draws, np.ones((41, 1)), [view], 5.5)
    np.testing.assert_array_equal(joined, [np.arange(41) >= 20, np.zeros(41), np.zeros(41)])


@pytest.mark.parametrize("name", ["kang_16", "tal1", "liu_covid"])
def test_real_subgroups_follow_the_condition(real_data, name):
    import anndata

    adata = anndata.read_h5ad(real_data(f"{name}.h5ad"))
    codes = adata.obs.apply(lambda column: column.factorize()[0])
    size = np.asarray(adata.X.sum(axis=1)).ravel()
    batch = codes.filter(["batch"]).to_numpy(int)
    found = fit(sum_cells(adata.X, codes["subject"], codes["cell_type"], batch, size / size.mean()))
    condition = codes.groupby("subject")["condition"].first()
    assert condition.groupby(found.point).nunique().max() == 1
    assert found.point.max() + 1 <= (5 if name == "liu_covid" else 2)
