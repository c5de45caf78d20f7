"""The rule that joins states, on sets whose truth is known."""

import numpy as np
import pytest
from scipy import sparse

from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.embedding import fit_projection, project
from scsc._cohort.cells.sparse import select_genes
from scsc._cohort.search import Search, lay_out
from scsc._cohort.types import rule
from scsc._cohort.types.tree import Sets, join_states
from scsc._mcmc.chains import Chain
from scsc._posterior.agglomeration import cut_tree
from scsc._posterior.partitions import contingency, without_gaps
from scsc._priors import TwoLevelPriors

N = 1200
UNIT, TYPE = np.divmod(np.arange(N) % 24, 4)


def profiles(types=TYPE, unit=UNIT, depth=1.0, n_genes=400, response=None):
    """Four types in two lineages, each with a twelfth of the genes as markers."""
    rng, block = np.random.default_rng(0), np.arange(n_genes) % 12
    logs = rng.normal(0, 1, n_genes) + 1.5 * (block == types[:, None])
    logs += 2.0 * (block == 4 + types[:, None] // 2)
    if response is not None:
        logs += response[:, None] * (block == 6)
    counts = rng.poisson(depth * np.exp(rng.normal(logs - 1, 0.3))).astype(np.uint32)
    rows = select_genes(sparse.csr_array(counts), np.arange(n_genes))
    sizes = rows.totals() / np.median(rows.totals())
    cells = Cells.of(rows, sizes, unit, np.zeros((unit.max() + 1, 0), int))
    (geometry,) = lay_out(cells, project(fit_projection(rows, sizes), rows, sizes), 1, 1, rng)
    search = Search(cells, [geometry], 32, "many", TwoLevelPriors(), False)
    sampler = search.sample(Chain(0, rng), geometry)
    return search.profile(sampler, geometry), geometry.mixed, without_gaps(sampler.states)


def assert_types(truth, found):
    sets, mixed, tiles = found
    table = contingency(truth, cut_tree(join_states(sets, mixed), 1)[tiles])
    # A single chain may leave a few odd cells apart.
    assert np.count_nonzero(table.sum(axis=0) > 0.01 * N) == len(table)
    assert min(table.max(axis=0).sum(), table.max(axis=1).sum()) > 0.97 * N


@pytest.mark.parametrize(("depth", "n_genes"), [(1, 400), (0.25, 400), (100, 400), (1, 120)])
def test_the_types_do_not_depend_on_depth_or_genes(depth, n_genes):
    assert_types(TYPE, profiles(depth=depth, n_genes=n_genes))


@pytest.mark.parametrize("depth", [0.25, 100])
def test_one_cloud_is_one_type(depth):
    assert_types(0 * TYPE, profiles(types=0 * TYPE, depth=depth))


def test_a_type_that_one_subject_holds_stays():
    types = np.where((TYPE == 3) & (UNIT > 0), 2, TYPE)
    assert_types(types, profiles(types=types))


def test_sorted_samples_keep_their_types():
    assert_types(TYPE, profiles(unit=UNIT % 2 * 4 + TYPE))


def test_a_response_that_all_types_show_splits_none():
    assert_types(TYPE, profiles(response=(UNIT < 3) * np.where(TYPE == 0, 1.5, 1.0)))


@pytest.mark.parametrize(
    ("measure", "sign"),
    [
        ("contact", -1),
        *((name, 1) for name in ("divergence", "gap", "markers", "switches", "concentration")),
    ],
)
def test_each_measure_counts_in_its_own_direction(measure, sign):
    sets = Sets(*profiles()[:2])
    pair = sets.measures(0, np.arange(1, 12))
    pair = pair._replace(apart=0 * pair.apart, company=pair.company + 9)  # No clear gap decides.
    more = pair._replace(**{measure: getattr(pair, measure) + 0.5})
    change = sign * (rule.heights(more, sets.usual) - rule.heights(pair, sets.usual))
    assert change.min() >= 0
    assert change.max() > 0


def test_joined_sets_are_measured_as_if_they_had_been_one():
    sets = Sets(*profiles()[:2])
    sets.pool(0, 1)
    swapped = Sets(*profiles()[:2])
    swapped.pool(1, 0)
    others = np.arange(2, 12)
    np.testing.assert_allclose(sets.heights(0, others), swapped.heights(1, others), rtol=1e-5)
    np.testing.assert_allclose(sets.measures(0, others), swapped.measures(1, others), atol=1e-6)


def test_the_genes_measures_are_those_of_the_plain_formulas():
    sets = profiles(n_genes=120)[0]
    found = Sets(sets, 1.0).measures(0, np.array([1]))
    rates, exposure = sets.damped[:2] / sets.damped_exposure[:2], sets.damped_exposure[:2]
    excess = (np.diff(rates, axis=0)[0] ** 2 - (rates / exposure).sum(0)) / (rates.sum(0) + 0.01)
    strongest = np.sort(excess.clip(0))[-10:].sum()
    rises = np.sort(np.diff(sets.detected[:2] / (sets.size[:2, None] + 2), axis=0)[0])
    switches = min(rises[-10:].clip(0).mean(), (-rises[:10]).clip(0).mean())
    assert np.exp(found.strongest) == pytest.approx(strongest + 0.1, rel=1e-3)
    assert np.exp(found.concentration) == pytest.approx(strongest / excess.clip(0).sum(), rel=1e-2)
    assert np.exp(found.switches) == pytest.approx(switches + 0.05, rel=1e-3)


@pytest.mark.parametrize(
    ("root", "gap", "mixed", "stretched"),
    [
        (1.1, 4.5, 1, rule.CLEAR_ROOT),
        (0.45, 4.5, 1, 0.45),
        (0.9, 3.2, 1, 0.9),
        (1.1, 4.5, 0, 1.1),
        (3, 4.5, 1, 3),
    ],
)
def test_only_a_weak_but_real_root_is_stretched(root, gap, mixed, stretched):
    # A few odd cells do not count as the root, and slices of one cloud stay where they are.
    linkage = np.array([[0, 1, 0.4, 2], [2, 4, root, 3], [3, 5, 9, 4]])
    heights = rule.stretched(linkage, [2.7, gap, 20], np.array([250, 250, 400, 5]), mixed)
    assert heights[:2] == pytest.approx([0.4, stretched])
