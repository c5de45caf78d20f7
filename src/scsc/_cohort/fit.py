"""The cohort model from counts to a fit, in named stages."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cells import Counts, Units, sum_cells
from scsc._cohort.adapt import adapted_scorers, learn_factors
from scsc._cohort.cells.alignment import correct
from scsc._cohort.cells.embedding import fit_projection, project
from scsc._cohort.cells.labels import Scorer
from scsc._cohort.cells.model import CellModel, Projection, Tiling
from scsc._cohort.given_types import tile_types, with_new_types
from scsc._cohort.labelling import Labeller, draws_per_chain
from scsc._cohort.result import CellLabels, CohortFit, CohortSettings
from scsc._cohort.sample import Cohort, Sample, draw_sample
from scsc._cohort.search import (
    N_CORRECTIONS,
    N_SWEEPS,
    Found,
    Search,
    count_alignments,
    default_tiles,
    lay_out,
    needs_more_tiles,
)
from scsc._cohort.settle import fitted_to, settle
from scsc._cohort.subjects.fit import fit_subjects
from scsc._cohort.subjects.result import SubjectFit, SubjectSettings
from scsc._cohort.types.consensus import Consensus, pool_chains
from scsc._mcmc.chains import Runner
from scsc._mcmc.threads import serial_libraries
from scsc._posterior.types import LEVEL_RESOLUTIONS, StateTree
from scsc._sums import Sums

_CHAINS_FOR_NEW_TYPES = 2


def fit_cohort(
    counts: Counts,
    size_factors: NDArray,
    units: Units,
    settings: CohortSettings,
    runner: Runner,
    rng: np.random.Generator,
) -> CohortFit:
    """Learn the model on a sample, label and sum all cells, and then group the subjects."""
    with serial_libraries():
        return _Stages(Cohort(counts, size_factors, units), settings, runner, rng).run()


class _Types(NamedTuple):
    cells: CellLabels
    tree: StateTree
    tilings: tuple[Tiling, ...]


@dataclass
class _Stages:
    cohort: Cohort
    settings: CohortSettings
    runner: Runner
    rng: np.random.Generator
    seconds: dict[str, float] = field(default_factory=dict)

    def run(self) -> CohortFit:
        cohort, settings, known = self.cohort, self.settings, self.settings.known_types
        with self._stage("sample"):
            genes = int(settings.n_top_genes) if settings.genes is None else settings.genes
            sample = draw_sample(cohort, genes, known, self.rng)
        with self._stage("components"):
            projection = fit_projection(sample.cells.counts, sample.cells.size_factor)
        if known is None:
            cells, tree, tilings = self._find_types(sample, projection)
        else:
            cells, tree, tilings = self._keep_types(sample, projection, known)
        levels = _levels(tree, np.bincount(cells.state) if known is None else None)
        with self._stage("settling"):
            states = cells.state[sample.rows].astype(np.int64)
            draws = cells.draws[sample.rows].reshape(len(states), len(tilings), -1)
            traces, markers = settle(
                sample, states, draws, levels[:, 0], settings, self.runner, self.rng
            )
        with self._stage("embedding"):
            of_types = correct(cells.embedding, cohort.units.of_cell, levels[cells.state, 0])
            of_states = correct(cells.embedding, cohort.units.of_cell, cells.state)
        with self._stage("sums"):
            sums = sum_cells(cohort.counts, cohort.units, cells.state, cohort.size_factors)
        with self._stage("subjects"):
            subjects = self._group_subjects(sums, levels)
        variances = settings.priors.subject_variance, settings.priors.batch_variance
        model = CellModel(
            sample.genes, projection, tilings, levels, of_types, of_states, *variances
        )
        return CohortFit(model, cells, tree, sums, subjects, traces, markers, self.seconds)

    def _find_types(self, sample: Sample, projection: Projection) -> _Types:
        found, consensus = self._search(sample, _points(sample, projection), self.runner)
        tilings = tuple(
            Tiling(chain.rates, np.bincount(chain.tiles) / len(chain.tiles), state)
            for chain, state in zip(found, consensus.state_of_tile, strict=True)
        )
        scorers, levels = [chain.scorer for chain in found], _levels(consensus.whole_tree())
        cells = self._label(sample, projection, tilings, scorers, levels)
        kept, renamed = consensus.occupied(cells.state)
        return _Types(
            replace(cells, state=renamed[cells.state], draws=renamed[cells.draws]),
            consensus.tree(kept, draws_per_chain(len(found))),
            tuple(replace(tiling, state=renamed[tiling.state]) for tiling in tilings),
        )

    def _keep_types(self, sample: Sample, projection: Projection, known: NDArray) -> _Types:
        cells, points, scorers = sample.cells, _points(sample, projection), []
        types = known[sample.rows].astype(np.int64)
        if has_gaps := bool((types < 0).any()):
            # A search that ignores the labels shows which types hold next to none of them.
            n_chains = min(self.runner.n_chains, _CHAINS_FOR_NEW_TYPES)
            found, consensus = self._search(sample, points, replace(self.runner, n_chains=n_chains))
            states = consensus.state_of_tile[0][found[0].tiles]
            types, known = (
                with_new_types(types, consensus.whole_tree().cut(1)[states]),
                known.copy(),
            )
            known[sample.rows], labelled = types, np.flatnonzero(types >= 0)
            cells, points, types = cells.take(labelled), points[labelled], types[labelled]
        with self._stage("tiles"):
            tree = StateTree.flat(types.max() + 1)
            factors = fitted_to(cells, types, types.max() + 1, self.settings, self.rng).factors
            tilings = tile_types(cells, points, types, factors, self.rng)
            if has_gaps:
                factors = learn_factors(sample.cells, tilings[0], self.settings.priors, self.rng)
                scorers = adapted_scorers(sample.cells, tilings, factors)
        labels = self._label(sample, projection, tilings, scorers, _levels(tree), known)
        return _Types(labels, tree, tilings)

    def _search(
        self, sample: Sample, points: NDArray, runner: Runner
    ) -> tuple[list[Found], Consensus]:
        cells, settings = sample.cells, self.settings
        with self._stage("alignment"):
            n_alignments = count_alignments(len(cells), runner.n_chains)
            geometries = lay_out(cells, points, n_alignments, runner.n_threads, self.rng)
        init = settings.init if isinstance(settings.init, str) else settings.init[sample.rows]
        n_tiles = settings.max_states or default_tiles(len(cells))
        while True:
            with self._stage("search"):
                search = Search(
                    cells, geometries, n_tiles, init, settings.priors, settings.select_genes
                )
                found = runner.run(search, self.rng, N_CORRECTIONS + N_SWEEPS, "cells")
            with self._stage("consensus"):
                trees = [chain.tree for chain in found]
                consensus = pool_chains([chain.tiles for chain in found], trees, n_tiles)
            n_types = consensus.whole_tree().cut(1).max() + 1
            if settings.max_states or not needs_more_tiles(n_tiles, n_types, len(cells)):
                return found, consensus
            n_tiles *= 2

    def _label(
        self,
        sample: Sample,
        projection: Projection,
        tilings: tuple[Tiling, ...],
        scorers: list[Scorer],
        levels: NDArray,
        known: NDArray | None = None,
    ) -> CellLabels:
        with self._stage("labels"):
            states, seed = [tiling.state for tiling in tilings], int(self.rng.integers(2**63))
            task = Labeller(sample.genes, projection, scorers, states, levels, seed)
            return task.label(self.cohort, known)

    def _group_subjects(self, sums: Sums, levels: NDArray) -> SubjectFit:
        given, (types, subtypes) = self.settings, levels.T
        settings = SubjectSettings(
            max_subgroups=given.max_subgroups, n_subgroups=given.n_subgroups, priors=given.priors
        )
        settings = replace(settings, n_draws=max(settings.n_draws, given.n_draws))
        by_subtype = sums.cells() @ np.eye(subtypes.max() + 1, dtype=int)[subtypes]
        return fit_subjects(sums.pooled(types), by_subtype, settings, self.runner, self.rng)

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        begun = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - begun


def _points(sample: Sample, projection: Projection) -> NDArray:
    return project(projection, sample.cells.counts, sample.cells.size_factor)


def _levels(tree: StateTree, sizes: NDArray | None = None) -> NDArray:
    """States x (type, subtype)."""
    return np.column_stack(
        [tree.cut(LEVEL_RESOLUTIONS[level], sizes) for level in ("cell_type", "subtype")]
    )
