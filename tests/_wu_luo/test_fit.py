from dataclasses import asdict, replace

import numpy as np
import pytest

from scsc import TwoLevelPriors
from scsc._mcmc.chains import Runner
from scsc._posterior.diagnostics import rhat_and_ess
from scsc._wu_luo.search import run
from tests._wu_luo.recovery import PRIORS, fit, small_cohort


@pytest.fixture(scope="module")
def cohort():
    """Cells in random order."""
    cohort, order = small_cohort(0, n_genes=30), np.random.default_rng(0).permutation(120)
    for name in ("counts", "size", "subject", "cell_type"):
        setattr(cohort, name, getattr(cohort, name)[order])
    return cohort


@pytest.fixture(scope="module")
def fitted(cohort):
    return fit(cohort, Runner(3, 1), n_draws=23)


def assert_recovers(fitted, cohort):
    np.testing.assert_array_equal(fitted.states, cohort.cell_type)
    np.testing.assert_array_equal(fitted.subgroups, cohort.subgroups)


def test_finds_labels_and_effects_in_the_users_order(fitted, cohort):
    assert_recovers(fitted, cohort)
    assert (fitted.state_draws == cohort.cell_type).mean() > 0.99
    assert (fitted.chain_states == cohort.cell_type).all()
    assert (fitted.chain_subgroups == cohort.subgroups).all()
    effects = np.hstack([*fitted.state_effects.mean.T, fitted.subgroup_effects.mean[:, 1]])
    assert np.abs(effects - cohort.parameters[:90]).mean() < 0.1
    assert not fitted.subgroup_effects.draws[..., 0].any()


def test_every_trace_has_an_entry_per_chain_and_draw(fitted):
    draws = [*fitted.traces.values(), *fitted.gene_traces.values(), fitted.subgroup_draws]
    assert {values.shape[:2] for values in (*draws, fitted.state_effects.draws)} == {(3, 23)}


def test_reports_acceptance_and_time(fitted):
    moves = {"alpha", "noise", "state_effects", "subgroup_effects", "subgroups"}
    assert set(fitted.acceptance) == moves | {"split_merge"}
    assert all((fitted.acceptance[move] > 0.3).all() for move in moves)
    assert (fitted.acceptance["noise"] < 1).all()
    assert list(fitted.seconds) == ["search", "warmup", "draws"]


def test_threads_do_not_change_the_result(fitted, cohort):
    threaded = replace(fit(cohort, Runner(3, 2), n_draws=23), seconds=fitted.seconds)
    np.testing.assert_equal(asdict(threaded), asdict(fitted))


@pytest.mark.parametrize("init", ["one", np.arange(120) % 7], ids=["one", "labels"])
def test_any_start_finds_the_truth(cohort, init):
    assert_recovers(fit(cohort, init=init), cohort)


def test_search_on_a_sample_labels_all_cells(cohort, monkeypatch):
    monkeypatch.setattr(run, "_SAMPLE_CELLS", 60)
    assert_recovers(fit(cohort), cohort)


def test_known_states_stay_and_missing_ones_are_inferred(cohort):
    known = np.where(np.arange(120) % 4, 1 - cohort.cell_type, -1)
    known[1] = 2  # A state that the counts do not bear out.
    expected = np.where(np.arange(120) == 1, 2, cohort.cell_type)
    states = fit(cohort, Runner(2, 1), known_states=known).states
    np.testing.assert_array_equal(states, expected)


def test_select_genes_tells_markers_from_the_rest(cohort):
    flat = np.random.default_rng(0).poisson(20 * cohort.size[:, None], (120, 10))
    wider = type(cohort)(**vars(cohort) | {"counts": np.hstack([cohort.counts, flat])})
    probability = fit(wider, select_genes=True).gene_means["marker_probability"]
    clear = np.abs(np.subtract(*cohort.parameters[:60].reshape(2, 30))) > 1
    assert probability[:30][clear].min() > 0.9
    assert probability[30:].mean() < 0.3


def test_bounds_of_one_and_a_single_draw(cohort):
    fitted = fit(cohort, max_states=1, max_subgroups=1, n_warmup=0, n_draws=1)
    assert fitted.state_effects.draws.shape == fitted.subgroup_effects.draws.shape == (1, 1, 30, 1)


@pytest.mark.slow
@pytest.mark.parametrize("dropout", ["heavy", "none"])
def test_noise_mixes_at_the_default_length(dropout):
    cohort, priors = small_cohort(1, n_genes=40), replace(PRIORS, dropout_level_variance=2.0)
    if dropout == "none":
        rng = np.random.default_rng(0)
        rates = np.exp(rng.normal(rng.normal(0, 1, 40), 0.4, (120, 40)))
        cohort.counts, priors = rng.poisson(rates * cohort.size[:, None]), TwoLevelPriors()
    fitted = fit(cohort, Runner(2, 1), priors=priors, n_warmup=12, n_draws=250)
    for trace in fitted.gene_traces.values():
        assert np.median(rhat_and_ess(trace)[0]) < 1.15
