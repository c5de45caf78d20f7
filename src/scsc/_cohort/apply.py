"""Label the cells of new subjects from a fitted model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._cells import Counts, Units
from scsc._cohort.adapt import adapted_scorers, best_tiles, learn_factors
from scsc._cohort.cells.alignment import correct
from scsc._cohort.cells.data import Cells
from scsc._cohort.cells.embedding import fit_projection, project, typical_counts
from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.model import CellModel, Tiling
from scsc._cohort.cells.rates import tile_rates
from scsc._cohort.cells.sparse import sum_rows
from scsc._cohort.labelling import Labeller
from scsc._cohort.result import CellLabels
from scsc._cohort.sample import Cohort
from scsc._mcmc.threads import serial_libraries
from scsc._posterior.kmeans import tile
from scsc._posterior.partitions import contingency
from scsc._posterior.quantiles import weighted_quantile
from scsc._priors import TwoLevelPriors

_CELLS_PER_CLUSTER, _MOST_CLUSTERS = 20, 64
_USUAL = 0.25  # This quantile of the misfit is ordinary even where most cells are of a new type.
_TIMES_USUAL, _SHARE_OF_LINEAGES, _LEAST_MISFIT = 1.5, 0.35, 0.03
"""A cluster is unknown if its misfit exceeds these three together: a multiple of the usual one,
a share of the difference between the reference's lineages, and what subjects always differ by."""
_WELL_FITTED = 0.5  # Of that bound.
_TRUSTED_COUNTS = 9


def apply_cohort(
    model: CellModel,
    counts: Counts,
    columns: NDArray,
    size_factors: NDArray,
    units: Units,
    rng: np.random.Generator,
) -> CellLabels:
    """``columns`` holds each modelled gene's column in ``counts``, or -1 if it is missing.

    Cells that fit no type get the state ``model.n_states``.
    """
    model, columns = model.with_genes(columns >= 0), columns[columns >= 0]
    # The new cohort as a whole is one more batch.
    batches = np.column_stack([np.zeros(len(units), np.intp), units.batch])
    cohort = Cohort(counts, size_factors, replace(units, batch=batches))
    with serial_libraries():
        cells = cohort.read(cohort.even_rows(rng), columns).cells
        factors, unknown = _adapt(model, cells, rng)
        tilings = [_joined(tiling, unknown) for tiling in model.tilings]
        levels = np.vstack([model.levels, model.levels.max(axis=0) + 1])
        task = Labeller(
            columns,
            model.projection,
            [_tempered(scorer, cells) for scorer in adapted_scorers(cells, tilings, factors)],
            [tiling.state for tiling in tilings],
            levels,
            int(rng.integers(2**63)),
        )
        # At the reference's depth, as its components were found at that.
        depth = typical_counts(cells.counts, cells.size_factor).sum()
        scaled = size_factors * max(depth, 1e-6) / model.projection.typical_counts.sum()
        labels = task.label(replace(cohort, size_factors=scaled))
        correct(labels.embedding, units.of_cell, levels[labels.state, 0], model.type_centres)
        correct(labels.embedding, units.of_cell, labels.state, model.state_centres)
    return labels


def _adapt(model: CellModel, cells: Cells, rng: np.random.Generator) -> tuple[NDArray, Tiling]:
    """The units' factors, and tiles for the clusters of new cells that the model cannot explain.

    Factors are learnt from the clusters that fit well, or they would explain a new type away.
    """
    tiling, factors = model.tilings[0], np.ones_like(cells.unit_sums)
    points = project(
        fit_projection(cells.counts, cells.size_factor), cells.counts, cells.size_factor
    )
    n_clusters = int(np.clip(len(cells) // _CELLS_PER_CLUSTER, 1, _MOST_CLUSTERS))
    clusters = tile(points, np.zeros(len(cells), np.intp), n_clusters, rng)
    sizes = np.bincount(clusters)
    sums = sum_rows(cells.damped, clusters, len(sizes))
    exposure = cells.by_unit(clusters, len(sizes), cells.size).T
    by_unit = cells.by_unit(clusters, len(sizes))
    apart = _distances(sums)
    diversity = [_spread(apart, held) for held in by_unit]
    profiles = tiling.rates * np.float32(1e6)  # So many counts that noise plays no part.
    least = _SHARE_OF_LINEAGES * _spread(_distances(profiles), tiling.weights) + _LEAST_MISFIT

    def excess(factors: NDArray) -> NDArray:
        """Per cluster, its misfit over the bound."""
        mixture = contingency(clusters, best_tiles(cells, tiling, factors), cells.size)
        expected = mixture @ tiling.rates[: mixture.shape[1]] * (exposure @ factors)
        misfit = _misfit(sums, expected)
        # What all types of a unit share is its protocol. A unit of one type cannot show that.
        of_units = [weighted_quantile(misfit, _USUAL, held) for held in by_unit]
        own = np.minimum(of_units, diversity) @ by_unit / sizes
        usual = np.maximum(own, weighted_quantile(misfit, _USUAL, sizes))
        return misfit / (_TIMES_USUAL * usual + least)

    fitting = np.flatnonzero(excess(factors)[clusters] <= _WELL_FITTED)
    priors = TwoLevelPriors(
        subject_variance=model.subject_variance, batch_variance=model.batch_variance
    )
    factors = learn_factors(cells.take(fitting), tiling, priors, rng)
    new = excess(factors) > 1
    rates = tile_rates(sums[new], exposure[new] @ factors, tiling.weights @ tiling.rates, 1)
    return factors, Tiling(rates, sizes[new] / len(cells), np.full(len(rates), model.n_states))


def _misfit(observed: NDArray, expected: NDArray) -> NDArray:
    """Per row: the triangular distance between two profiles, from 0 to 1, less counting noise."""
    totals = np.maximum(observed.sum(axis=1), 1)
    expected = expected * (totals / np.maximum(expected.sum(axis=1), 1e-12))[:, None]
    terms = (np.square(observed - expected) - expected) / (observed + expected + 1)
    return np.maximum(terms.sum(axis=1) / (2 * totals), 0)


def _distances(counts: NDArray) -> NDArray:
    """That distance between all rows. Of a pair, the noisier one is taken as the observed."""
    table = np.array([_misfit(counts, np.broadcast_to(one, counts.shape)) for one in counts])
    return np.minimum(table, table.T)


def _spread(distances: NDArray, weights: NDArray) -> float:
    """The upper quartile of the distance between two cells, given each profile's share of them."""
    return float(weighted_quantile(distances.ravel(), 0.75, np.outer(weights, weights).ravel()))


def _tempered(scorer: Scorer, cells: Cells) -> Scorer:
    """Counts are not independent, least of all in new subjects: let n weigh as 3 sqrt(n)."""
    depth = max(float(cells.unit_sums.sum()) / len(cells), _TRUSTED_COUNTS)
    power = np.float32(np.sqrt(_TRUSTED_COUNTS / depth))
    return scorer._replace(log_rates=scorer.log_rates * power, expected=scorer.expected * power)


def _joined(first: Tiling, second: Tiling) -> Tiling:
    return Tiling(
        *map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True))
    )
