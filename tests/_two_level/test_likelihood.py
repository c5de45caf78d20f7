import numpy as np
import pytest

from scsc._two_level.genes import Genes
from tests._two_level import exactness, reference


def test_tables_agree_with_adaptive_quadrature():
    errors = exactness.likelihood_errors(60)
    assert len(errors["zeros"]) > 40
    assert errors["zeros"].max() < 1e-3
    assert errors["counts"].max() < 1e-3


@pytest.fixture
def problem():
    rng = np.random.default_rng(1)
    n_genes, n_states, unit = 70, 40, np.repeat(np.arange(3), 20)
    genes = Genes(
        effects=rng.normal(rng.uniform(-3, 6, (n_genes, 1)), 0.3, (n_genes, n_states)),
        offsets=rng.normal(0, 0.3, (n_genes, 3)),
        variance=10 ** rng.uniform(-2, 0.3, n_genes),
        dropout=np.tile([1.0, -1.0], (n_genes, 1)),
        is_marker=np.ones(n_genes, bool),
    )
    log_size, states = rng.normal(0, 0.6, len(unit)), rng.integers(n_states, size=len(unit))
    counts = reference.draw_counts(genes, states, unit, log_size, rng)
    return reference.engine_for(counts, log_size, unit, rng), genes, states


def test_scores_by_cell_agree_with_the_likelihood_by_gene(problem):
    engine, genes, states = problem
    columns, every_state = np.arange(3), np.arange(genes.effects.shape[1])
    scores = engine.score(genes, every_state, columns)
    for cell in (0, 31, 59):
        alone = np.arange(len(states)) == cell
        groups = (engine.group(np.where(alone, k, -1), columns, genes) for k in every_state)
        by_gene = np.array([engine.evaluate(group, genes).total.sum() for group in groups])
        np.testing.assert_allclose(scores[cell], by_gene - by_gene.max(), atol=1e-3)


def test_slopes_are_those_of_the_likelihood(problem):
    engine, genes, states = problem
    groups, step = engine.group(states, np.arange(3), genes), 1e-4
    above, below = (
        engine.evaluate(groups, genes._replace(effects=genes.effects + change)).by_state
        for change in (step, -step)
    )
    here, differences = engine.evaluate(groups, genes).by_state, (above - below) / (2 * step)
    np.testing.assert_allclose(here[..., 1], differences[..., 0], atol=1e-3)
    np.testing.assert_allclose(here[..., 2], -differences[..., 1], rtol=0.01, atol=0.01)
