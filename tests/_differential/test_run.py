from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from scsc._differential.composition import difference, group_proportions
from scsc._differential.credible import credible_difference, summarise_differences
from scsc._differential.result import ANY, REST, Design
from scsc._differential.run import run_test
from scsc._differential.summary import statistics
from scsc._sums import Sums

SIDE = np.arange(16) % 2
SIDES = Design("side", SIDE)


def simulate(rng, changes, noise=0.25, level=2.5):
    """Subjects x genes, from log fold changes of that shape."""
    n_subjects, n_genes = changes.shape
    log_means = rng.normal(level, 1.5, n_genes) + rng.normal(0, 0.5, (n_subjects, 1))
    noise = rng.normal(0, noise * rng.lognormal(0, 0.3, n_genes), changes.shape)
    return rng.poisson(np.exp(log_means + changes + noise))


def as_sums(counts, cells=None):
    """From subjects x genes, or subjects x types x genes."""
    counts = counts.reshape(len(counts), -1, counts.shape[-1])
    subject, label = np.indices(counts.shape[:2]).reshape(2, -1)
    cells = np.ones_like(label) if cells is None else cells.ravel()
    rows = sparse.csr_array(counts.reshape(len(label), -1))
    return Sums(rows, subject, label, np.empty((len(label), 0), int), cells, cells)


def run(counts, design=SIDES, cells=None, **options):
    sums = as_sums(counts, cells)
    return run_test(sums, design, sums.n_labels, **options)


def table(test, row=-1, part="genes"):
    return pd.DataFrame(statistics(getattr(test, part).evidence, row, 0.99, 0.05))


def abundance(cells, design=SIDES):
    return table(run(np.ones((*cells.shape, 1), int), design, cells), part="composition")


def first(n, effect, n_genes=1000):
    return np.where(np.arange(n_genes) < n, effect, 0)


def test_calls_intervals_and_sign_rates_are_calibrated_and_agree():
    rng = np.random.default_rng(0)
    effects = (rng.random(12_000) < 0.1) * rng.normal(0, 1, 12_000)
    found = table(run(simulate(rng, np.outer(SIDE, effects))))
    calls, truth = found["significant"], effects / np.log(2)
    assert calls.sum() > 450
    assert 0.01 < (effects[calls] == 0).mean() < 0.06
    assert 0.04 < (found["p_value"][effects == 0] < 0.05).mean() < 0.055
    covered = (found["lower"] <= truth) & (truth <= found["upper"])
    assert 0.98 < covered.mean() < 0.997
    assert covered[effects != 0].mean() > 0.97
    doubtful = found["lfsr"].between(0.05, 0.5)
    wrong = (effects * found["statistic"])[doubtful] <= 0
    assert 0.5 < wrong.mean() / found["lfsr"][doubtful].mean() < 1.15

    leaves_out_zero = (found["lower"] > 0) | (found["upper"] < 0)
    assert leaves_out_zero.equals(found["p_value"] < 0.01)
    assert leaves_out_zero[calls].all()
    assert calls[found["lfsr"] <= 0.05].all()
    assert found["lfsr"][calls].max() < 0.5


def test_many_large_rises_do_not_make_other_genes_fall():
    counts = simulate(np.random.default_rng(0), np.outer(SIDE, first(200, 3.0)), 0.05, 6)
    found = table(run(counts))
    assert abs(found["log2_fold_change"][200:].median()) < 0.015
    assert found["significant"][:200].all()
    assert found["significant"][200:].sum() < 20
    assert found["p_value"][:200].max() < 1e-15
    assert found["p_value"][:200].nunique() > 195


def test_on_off_gene_is_called_and_one_wild_count_is_not():
    counts = simulate(np.random.default_rng(0), np.zeros((16, 1000)))
    counts[:, 0], counts[:, 1:3] = 20 * SIDE, 0
    counts[1, 1] = 1e6
    found = table(run(counts))
    assert found.index[found["significant"]].tolist() == [0]
    assert found["lower"][0] > 3
    assert found["lower"][1] < 0
    assert np.isfinite(found).all(axis=None)
    assert found.loc[2, ["log2_fold_change", "p_value", "lfsr"]].tolist() == [0, 1, 1]


@pytest.mark.parametrize("n_group", [2, 3])
@pytest.mark.parametrize("change", [2.0, 6.0, -4.0])
def test_no_call_rests_on_one_subject(n_group, change):
    design = Design("few", (np.arange(30) < n_group).astype(int))
    for n_changed, expected in [(1, range(2)), (n_group, range(80, 125))]:
        changes = np.outer(np.arange(30) < n_changed, first(100, change))
        found = table(run(simulate(np.random.default_rng(0), changes, level=4), design))
        assert found["significant"].sum() in expected


def test_noisy_samples_count_for_less():
    rng = np.random.default_rng(0)
    changes = np.outer(SIDE, first(100, 0.5))
    changes[:2] += rng.normal(0, 1, (2, 1000))
    calls = table(run(simulate(rng, changes, 0.15, 5)))["significant"]
    assert calls[:100].sum() > 70
    assert calls[100:].sum() < 10


@pytest.mark.parametrize("n_unpaired", [0, 4])
def test_pairing_removes_the_noise_of_donors(n_unpaired):
    rng, donor = np.random.default_rng(0), np.arange(16) // 2
    donor[:n_unpaired] = 8 + np.arange(n_unpaired)
    changes = np.outer(SIDE, first(100, 0.7)) + rng.normal(0, 0.8, (12, 1000))[donor]
    counts = simulate(rng, changes, 0.1, 4)
    paired = table(run(counts, replace(SIDES, donor=donor)))["significant"]
    assert table(run(counts))["significant"].sum() < 10
    assert paired[:100].sum() > 70
    assert paired[100:].sum() < 10


@pytest.mark.parametrize("n_crossing", [0, 2])
def test_repeated_samples_are_not_replicates(n_crossing):
    rng, donor = np.random.default_rng(0), np.arange(90) // 3
    side = donor % 2
    side[: 3 * n_crossing : 3] ^= 1
    counts = simulate(rng, np.outer(side, first(50, 1.5)) + rng.normal(0, 0.5, (30, 1000))[donor])
    design = Design("side", side, covariates={"0": rng.integers(0, 3, 90)})
    assert table(run(counts, design))["significant"][50:].sum() > 50
    test = run(counts, replace(design, donor=donor))
    assert table(test)["significant"][:50].sum() > 45
    assert table(test)["significant"][50:].sum() < 8
    assert ("between donors" in test.genes.comparisons.notes[-1]) == bool(n_crossing)


def test_repeats_within_pairs_count_once():
    rng, donor = np.random.default_rng(0), np.arange(48) // 8
    side = np.arange(48) // 4 % 2
    counts = simulate(rng, rng.normal(0, 0.4, (12, 1000))[np.arange(48) // 4], 0.1, 4)
    assert table(run(counts, Design("side", side, covariates={"0": donor})))["significant"].any()
    assert not table(run(counts, Design("side", side, donor=donor)))["significant"].any()


def test_any_difference_is_found_whatever_the_reference():
    group = np.arange(24) % 4
    counts = simulate(
        np.random.default_rng(0), np.outer(group == 2, first(100, 1.2, 3000)), level=4
    )
    tests = [run(counts, Design("arm", group, code, any_of=group)) for code in (0, 2)]
    assert tests[0].genes.comparisons.group[-1] == ANY
    found = table(tests[0])
    pd.testing.assert_frame_equal(found, table(tests[1]))
    assert found["significant"][:100].sum() > 85
    assert 0.025 < (found["p_value"][100:] < 0.05).mean() < 0.06


@pytest.mark.parametrize("is_slope", [False, True])
def test_composition_is_not_mistaken_for_shared_expression(is_slope):
    rng = np.random.default_rng(0)
    x = SIDE + is_slope * rng.normal(0, 0.1, 16)
    sizes = np.where(SIDE[:, None], [10, 1, 0], [1, 10, 5]) * rng.lognormal(0, 0.5, (16, 3))
    rates = rng.lognormal(1.5, 1.5, (3, 1000)) * np.exp(np.outer(x, first(50, 1.0)))[:, None]
    design = Design("x", 0 * SIDE, terms=x[:, None]) if is_slope else SIDES
    test = run(rng.poisson(sizes[..., None] * rates), design)
    shared = table(test, 0)
    assert shared["significant"][:50].sum() >= 48
    assert shared["significant"][50:].sum() < 8
    assert shared["log2_fold_change"][:50].mean() == pytest.approx(1 / np.log(2), abs=0.08)
    assert is_slope or test.genes.comparisons.notes[3] == "not tested: absent from the group"


@pytest.mark.parametrize("n_subjects", [6, 120])
def test_markers_are_found_within_subjects_on_any_number_of_threads(n_subjects):
    rng, rates = np.random.default_rng(0), np.full((3, 500), 20.0)
    rates[0, :30] = 60
    counts = rng.poisson(rates * rng.lognormal(0, 1, (n_subjects, 1, 500)))
    design = Design("cell_type", np.zeros(n_subjects, int), 2)
    test = run(counts, design)
    assert table(test, 0)["significant"][:30].all()
    assert table(test, 0)["significant"][30:].sum() + table(test, 1)["significant"].sum() < 8
    assert table(run(counts, design, n_threads=3), 0).equals(table(test, 0))


def test_markers_of_a_type_that_one_subject_has_are_ranked_but_not_called():
    rng, rates = np.random.default_rng(0), np.full((6, 2, 300), 20.0)
    rates[0, 1, :10], rates[1:, 1], rates[0, 0] = 200, 0, 0
    test = run(rng.poisson(rates), Design("cell_type", np.zeros(6, int), REST))
    assert set(np.argsort(-test.genes.evidence.score[1])[:10]) == set(range(10))
    assert test.genes.comparisons.notes[1] == "not tested: one subject in the group"
    assert not table(test, 1)["significant"].any()


@pytest.mark.parametrize("design", [SIDES, Design("cell_type", 0 * SIDE, REST)])
def test_types_without_cells_get_a_note_and_change_nothing(design):
    counts = np.random.default_rng(0).poisson(20, (16, 2, 50))
    sums = as_sums(counts)
    test = run_test(replace(sums, label=2 * sums.label), design, 4)
    assert [note.startswith("not tested") for note in test.genes.comparisons.notes[-4:]] == [
        0,
        1,
        0,
        1,
    ]
    assert table(test, 0).equals(table(run(counts, design), 0))


def test_the_order_of_genes_and_subjects_changes_nothing():
    rng = np.random.default_rng(0)
    counts = simulate(rng, np.outer(SIDE, first(200, 1.0, 2000)), level=0)
    genes, subjects = rng.permutation(2000), rng.permutation(16)
    shuffled = table(run(counts[subjects][:, genes], Design("side", SIDE[subjects])))
    np.testing.assert_allclose(
        shuffled.astype(float), table(run(counts)).iloc[genes].astype(float), atol=0.01
    )


@pytest.mark.parametrize("shares", [[6, 3, 1], [17, 2, 1], [1, 1, 1], [1, 7, 1, 1, 2, 4]])
def test_one_types_fall_is_not_a_rise_of_the_others(shares):
    rng = np.random.default_rng(1)
    means = 1000 * np.array(shares) / sum(shares) * rng.lognormal(0, 0.15, (16, len(shares)))
    means[SIDE == 1, 0] /= 4
    found = abundance(rng.poisson(means))
    assert found.index[found["significant"]].tolist() == [0]
    assert found["lower"][0] < -2 < found["upper"][0]


@pytest.mark.slow
def test_composition_of_skewed_types_holds_its_error_rate():
    rng = np.random.default_rng(0)
    shapes = rng.lognormal(0, 1, 20)
    called = [
        abundance(rng.multinomial(1000, rng.dirichlet(shapes, 16)))["significant"].any()
        for _ in range(400)
    ]
    assert np.mean(called) < 0.07


def test_intervals_of_proportions_count_subjects():
    rng = np.random.default_rng(0)
    truth, covered, apart = np.array([0.6, 0.3, 0.1]), [], []
    for _ in range(400):
        cells = rng.multinomial(rng.integers(50, 2000, 16), rng.dirichlet(30 * truth, 16))
        group, reference = (group_proportions(cells[side == SIDE], 0.95) for side in (1, 0))
        change = difference(group, reference)
        covered.append((group.lower < truth) & (truth < group.upper))
        apart.append((change.lower > 0) | (change.upper < 0))
    assert 0.93 < np.mean(covered) < 0.975
    assert 0.015 < np.mean(apart) < 0.065
    assert group.estimate.sum() == pytest.approx(1)


@pytest.mark.parametrize(("level", "error"), [(0.99, 1e-5), (0.95, 1e-5), (0.8, 0.2)])
def test_credible_intervals_are_those_of_the_draws(level, error):
    draws = np.random.default_rng(0).normal([0, 1, 5], 1, (2000, 6, 3))
    draws[:100, 0] = 0  # A gene that is sometimes no marker.
    summaries = summarise_differences(draws)
    for group, reference in [(2, 0), (1, 2), (0, 1)]:
        differences = draws[..., group] - draws[..., reference]
        mean, *ends, lfsr = credible_difference(summaries, group, reference, level)
        tails = [(1 - level) / 2, (1 + level) / 2]
        expected = np.quantile(differences, tails, axis=0, method="weibull")
        np.testing.assert_allclose(np.array(ends)[:, 1:], expected[:, 1:], atol=error)
        np.testing.assert_allclose(mean, differences.mean(axis=0), atol=1e-5)
        assert lfsr[0] >= 0.05
    assert credible_difference(summaries, 2, 0, 0.95)[1][0] <= 0
