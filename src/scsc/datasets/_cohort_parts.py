"""Effects, cells and counts of a simulated cohort. Genes are always the last axis."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

_N_FACTORS = 3
_BLOCK_ENTRIES = 2**17


class Population(NamedTuple):
    """All that does not depend on the number of cells."""

    log_means: np.ndarray
    """Subjects x types x genes."""
    programmes: np.ndarray
    """Types x factors x genes: loadings of the continuous variation within a type."""
    abundance: np.ndarray
    """Subjects x types, up to a factor for each subject."""
    subject_weights: np.ndarray
    subject_depths: np.ndarray
    depth_variation: float
    cell_noise: float


class DrawnCells(NamedTuple):
    subject: np.ndarray
    cell_type: np.ndarray
    log_depth: np.ndarray


def type_effects(
    n_genes: int, n_types: int, strength: float, fraction: float, rng: Generator
) -> np.ndarray:
    """Log expression, types x genes: a skewed baseline, markers of lineages, markers of types."""

    def markers() -> np.ndarray:
        shape = (n_types, n_genes)
        return (rng.random(shape) < fraction) * strength * rng.uniform(0.3, 1.7, shape)

    # The larger of the two, because sums of marker effects give a few genes most of the library.
    return rng.normal(0, 1.5, n_genes) + np.maximum(markers()[np.arange(n_types) // 2], markers())


def subgroup_effects(
    shape: tuple[int, int, int], affected: float, type_specific: float, rng: Generator
) -> np.ndarray:
    """Sparse effects of typical size one, subgroups x types x genes; none in the first subgroup."""
    n_subgroups, n_types, n_genes = shape
    each = (n_subgroups, 1, n_genes)
    effect = (rng.random(each) < affected) * rng.choice([-1, 1], each) * rng.uniform(0.5, 1.5, each)
    effect[0] = 0
    is_chosen_type = rng.integers(n_types, size=each) == np.arange(n_types)[:, None]
    return effect * (is_chosen_type | (rng.random(each) >= type_specific))


def correlated_noise(n_subjects: int, n_genes: int, shared: float, rng: Generator) -> np.ndarray:
    """Noise of typical size one, subjects x genes, larger in some genes than in others."""
    loadings = rng.normal(0, _N_FACTORS**-0.5, (_N_FACTORS, n_genes))
    common = rng.standard_normal((n_subjects, _N_FACTORS)) @ loadings
    own = rng.standard_normal((n_subjects, n_genes))
    return (np.sqrt(shared) * common + np.sqrt(1 - shared) * own) * rng.lognormal(0, 0.3, n_genes)


def programmes(n_types: int, n_genes: int, rng: Generator) -> np.ndarray:
    """Loadings that give the average gene a variance of one; each moves a fifth of the genes."""
    shape, share = (n_types, _N_FACTORS, n_genes), 0.2
    return (rng.random(shape) < share) * rng.normal(0, (share * _N_FACTORS) ** -0.5, shape)


def draw_cells(population: Population, n_cells: int, rng: Generator) -> DrawnCells:
    """Cells in random order, at least one from each subject."""
    n_subjects = len(population.abundance)
    weights = population.subject_weights / population.subject_weights.sum()
    per_subject = 1 + rng.multinomial(n_cells - n_subjects, weights)
    proportions = population.abundance / population.abundance.sum(axis=1, keepdims=True)
    table = rng.multinomial(per_subject, proportions)
    pairs = rng.permutation(np.repeat(np.arange(table.size), table.ravel()))
    subject, cell_type = np.unravel_index(pairs, table.shape)
    log_depth = rng.normal(population.subject_depths[subject], population.depth_variation)
    return DrawnCells(subject, cell_type, log_depth)


def level_for_density(population: Population, density: float, rng: Generator) -> float:
    """The shift of log expression at which a pilot sample has this share of nonzero counts."""
    from scipy.optimize import brentq

    pilot = draw_cells(population, 300 + len(population.abundance), rng)
    rates = np.exp(_log_rates(population, pilot, rng), dtype=np.float64)
    return brentq(lambda x: -np.expm1(-rates * np.exp(x)).mean() - density, -50, 50, xtol=1e-3)


def draw_counts(
    population: Population, cells: DrawnCells, level: float, rng: Generator
) -> sparse.csr_matrix:
    """Poisson-lognormal counts, drawn a few cells at a time."""
    population = population._replace(
        log_means=(population.log_means + level).astype(np.float32),
        programmes=population.programmes.astype(np.float32),
    )
    n_cells, n_genes = len(cells.subject), population.log_means.shape[-1]
    step = max(1, _BLOCK_ENTRIES // n_genes)
    blocks = []
    for start in range(0, n_cells, step):
        block = DrawnCells(*(column[start : start + step] for column in cells))
        rates = np.exp(_log_rates(population, block, rng))
        # A count is the number of arrivals within its rate. Most first arrivals come too late,
        # so only the nonzero entries need the slow Poisson draw.
        rates -= rng.standard_exponential(rates.shape, dtype=np.float32)
        nonzero = np.flatnonzero(rates > 0)
        counts = 1 + rng.poisson(rates.ravel()[nonzero]).astype(np.int32)
        row_starts = np.searchsorted(nonzero, n_genes * np.arange(len(rates) + 1))
        blocks.append(sparse.csr_matrix((counts, nonzero % n_genes, row_starts), rates.shape))
    return sparse.vstack(blocks, format="csr")


def _log_rates(population: Population, cells: DrawnCells, rng: Generator) -> np.ndarray:
    log_rates = population.log_means[cells.subject, cells.cell_type]
    log_rates += cells.log_depth[:, None].astype(np.float32)
    log_rates += population.cell_noise * rng.standard_normal(log_rates.shape, dtype=np.float32)
    positions = rng.standard_normal((len(log_rates), _N_FACTORS), dtype=np.float32)
    for cell_type in np.unique(cells.cell_type):
        rows = cells.cell_type == cell_type
        log_rates[rows] += positions[rows] @ population.programmes[cell_type]
    return log_rates
