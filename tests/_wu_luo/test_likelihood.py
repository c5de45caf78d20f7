import numpy as np
import pytest

from scsc._wu_luo.likelihood.newton import state_block
from scsc._wu_luo.likelihood.passes import CountLikelihood
from scsc._wu_luo.position import EffectPrior, GeneParameters
from tests._wu_luo import exactness, reference


def test_tables_agree_with_adaptive_quadrature():
    errors = exactness.likelihood_errors(30)
    assert len(errors["zeros"]) > 20
    assert errors["zeros"].max() < 1e-3
    assert errors["counts"].max() < 1e-3


@pytest.fixture
def problem():
    rng = np.random.default_rng(1)
    n_genes, n_states, subject = 70, 40, np.repeat(np.arange(3), 20)
    genes = GeneParameters(
        state_effects=rng.normal(rng.uniform(-3, 6, (n_genes, 1)), 0.3, (n_genes, n_states)),
        subgroup_effects=rng.normal(0, 0.3, (n_genes, 3)),
        variance=10 ** rng.uniform(-2, 0.3, n_genes),
        dropout=np.tile([1.0, -1.0], (n_genes, 1)),
        is_marker=np.ones(n_genes, bool),
    )
    log_size, states = rng.normal(0, 0.6, len(subject)), rng.integers(n_states, size=len(subject))
    counts = reference.draw_counts(genes, states, subject, log_size, rng)
    return reference.likelihood_of(counts, log_size, subject, rng), genes, states


def test_scores_by_cell_agree_with_the_likelihood_by_gene(problem):
    likelihood, genes, states = problem
    subgroups, every_state = np.arange(3), np.arange(genes.state_effects.shape[1])
    scores = likelihood.by_cell(genes, every_state, subgroups)
    for cell in (0, 31, 59):
        alone = np.arange(len(states)) == cell
        groups = (likelihood.group(np.where(alone, k, -1), subgroups, genes) for k in every_state)
        by_gene = np.array([likelihood.by_gene(group, genes).sum() for group in groups])
        np.testing.assert_allclose(scores[cell], by_gene - by_gene.max(), atol=1e-3)


def test_slopes_are_those_of_the_likelihood(problem):
    likelihood, genes, states = problem
    groups, step = likelihood.group(states, np.arange(3), genes), 1e-4

    def expand(state, change):
        moved = genes.copy()
        moved.state_effects[:, state] += change
        return likelihood.climb(groups, moved, state_block(groups, moved, EffectPrior(0, 1)), 0)

    for state in states[:5]:
        above, here, below = (expand(state, change) for change in (step, 0, -step))
        slope, curvature = above.total - below.total, (below.score - above.score)[:, state]
        np.testing.assert_allclose(here.score[:, state], slope / (2 * step), atol=1e-3)
        np.testing.assert_allclose(here.information[:, state], curvature / (2 * step), 0.01, 0.01)


def test_likelihood_does_not_depend_on_the_tables_built_before(problem):
    likelihood, genes, states = problem
    groups = likelihood.group(states, np.arange(3), genes)
    shifted = [genes._replace(state_effects=genes.state_effects + shift) for shift in (-3, 3)]
    likelihood.by_gene(groups, genes)
    for each in shifted:
        afresh = CountLikelihood(likelihood.counts, likelihood.chain).by_gene(groups, each)
        np.testing.assert_allclose(likelihood.by_gene(groups, each), afresh, atol=1e-3)
