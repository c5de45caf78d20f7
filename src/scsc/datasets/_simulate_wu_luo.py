"""The simulations in sections S9 and S12 of Wu and Luo's supplement."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scsc._arguments import check_choice, make_rng
from scsc.datasets._simulated import labelled_counts

if TYPE_CHECKING:
    from anndata import AnnData

SCENARIOS = (
    "main",
    "markers_50",
    "markers_100",
    "composition_only",
    "effect_in_one_type",
    "correlated_genes",
    "negative_binomial",
)
_N_GENES = 1000
_CELL_SD = 0.1


def simulate_wu_luo(scenario: str = "main", *, rng: int | np.random.Generator = 0) -> AnnData:
    """Simulate one of the cohorts on which Wu and Luo test their model.

    All scenarios have 1,000 genes, size factors of one, and heavy dropout. Genes, types and
    subgroups count from 1, as in the paper.

    Parameters
    ----------
    scenario
        ``"main"``
            50 subjects of 15 to 35 cells, in 3 subgroups; 4 cell types with 150 marker genes.
        ``"markers_50"``, ``"markers_100"``
            The same with fewer marker genes.
        ``"composition_only"``
            Subgroups differ only in their proportions of cell types.
        ``"effect_in_one_type"``
            In one type, here the first, subgroups 2 and 3 both have an effect of +2 on genes 400
            to 600. Only their proportions of types tell those two apart.
        ``"correlated_genes"``
            20 subjects of 100 to 110 cells, in 2 subgroups; 20 types; genes correlated in blocks
            of 50. The paper leaves the details open: here each type has 25 markers of its own at
            5 over a base of 3, and each subgroup's proportions come from a Dirichlet(5).
        ``"negative_binomial"``
            Gamma noise in place of lognormal noise, with the same mean and variance.
    rng
        Seed or generator.

    Returns
    -------
    Sparse counts of cells in random order, with the truth:

    ``obs["subject"]``, ``obs["cell_type"]``, ``obs["subgroup"]``
        Categorical labels.
    ``varm["true_mu"]``, ``varm["true_beta"]``
        Natural-log effects of the types and of the subgroups, in category order. Under
        ``"effect_in_one_type"``, ``true_beta`` is the effect in type 1.
    ``var["true_marker"]``
        Whether the gene differs between types.
    """
    from scipy import sparse, special

    check_choice("scenario", scenario, SCENARIOS)
    rng = make_rng(rng)
    if scenario == "correlated_genes":
        subgroup = np.repeat([0, 1], 10)
        n_cells = rng.integers(100, 110, len(subgroup), endpoint=True)
        proportions = rng.dirichlet(np.full(20, 5.0), 2)
    else:
        subgroup = np.repeat([0, 1, 2], [20, 15, 15])
        n_cells = rng.integers(15, 35, len(subgroup), endpoint=True)
        proportions = np.array([[2, 3, 3, 2], [4, 2, 3, 1], [3, 1, 3, 3]]) / 10
    subgroup = rng.permutation(subgroup)
    subject = rng.permutation(np.repeat(np.arange(len(subgroup)), n_cells))
    cell_type = rng.multinomial(1, proportions[subgroup[subject]]).argmax(axis=1)

    mu, is_marker = _type_effects(scenario, rng)
    beta = _subgroup_effects(scenario, rng)[:, : len(proportions)]
    response = beta.T[subgroup[subject]]
    if scenario == "effect_in_one_type":
        response[cell_type != 0] = 0
    counts = rng.poisson(_rates(scenario, mu.T[cell_type] + response, rng))
    intercept, slope = rng.normal(3, 0.1, _N_GENES), rng.normal(-1, 0.1, _N_GENES)
    counts[rng.random(counts.shape) < special.ndtr(intercept + slope * np.log2(counts + 1))] = 0

    adata = labelled_counts(
        sparse.csr_matrix(counts, dtype=np.int32),
        subject=(subject, len(subgroup)),
        cell_type=(cell_type, mu.shape[1]),
        subgroup=(subgroup[subject], len(proportions)),
    )
    adata.varm["true_mu"], adata.varm["true_beta"] = mu, beta
    adata.var["true_marker"] = is_marker
    return adata


def _type_effects(scenario: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    if scenario == "correlated_genes":
        markers = np.repeat(3 + 2 * np.eye(20, dtype=int), 25, axis=0)
    else:
        n_markers = {"markers_50": 50, "markers_100": 100}.get(scenario, 150)
        markers = np.repeat([[2, 5, 2, 5], [1, 1, 5, 4]], n_markers // 2, axis=0)
    stated = np.pad(markers, ((0, _N_GENES - len(markers)), (0, 0)), constant_values=3)
    is_marker = np.arange(_N_GENES) < len(markers)
    # One draw for each stated mean of a gene, so types that state the same mean are equal.
    draws = np.take_along_axis(rng.standard_normal((_N_GENES, stated.max() + 1)), stated, axis=1)
    return stated + np.where(is_marker, 0.2, 0.1)[:, None] * draws, is_marker


def _subgroup_effects(scenario: str, rng: np.random.Generator) -> np.ndarray:
    beta = np.zeros((_N_GENES, 3))
    if scenario == "effect_in_one_type":
        beta[399:600, 1:] = 2
    elif scenario != "composition_only":
        beta[400:475, 1], beta[500:575, 2] = rng.normal(1, 0.2, (2, 75))
    return beta


def _rates(scenario: str, log_mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if scenario == "negative_binomial":
        dispersion = np.expm1(_CELL_SD**2)
        return rng.gamma(1 / dispersion, dispersion * np.exp(log_mean + _CELL_SD**2 / 2))
    if scenario == "correlated_genes":
        # A variance of 0.3, of which 0.1 is common to a block.
        common = rng.normal(0, np.sqrt(0.1), (len(log_mean), _N_GENES // 50))
        return np.exp(rng.normal(log_mean + np.repeat(common, 50, axis=1), np.sqrt(0.2)))
    return np.exp(rng.normal(log_mean, _CELL_SD))
