"""The cohort model from counts to a fit, in named stages."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._cells import Counts, Units, sum_cells
from scsc._cohort.cells.alignment import correct
from scsc._cohort.cells.embedding import fit_projection, project
from scsc._cohort.cells.model import CellModel, Projection, Tiling
from scsc._cohort.labelling import Labeller, draws_per_chain
from scsc._cohort.result import CellLabels, CohortFit, CohortSettings, Traces
from scsc._cohort.sample import Sample, choose_rows, read_sample
from scsc._cohort.search import N_SWEEPS, Found, Search, default_tiles, lay_out
from scsc._cohort.settle import Settled, choose_traced, prepare_settling
from scsc._cohort.subjects.fit import fit_subjects
from scsc._cohort.subjects.result import SubjectSettings
from scsc._cohort.types.consensus import Consensus, pool_chains
from scsc._mcmc.chains import Runner
from scsc._mcmc.threads import serial_libraries
from scsc._posterior.agglomeration import cut_tree
from scsc._posterior.partitions import by_falling_size, contingency
from scsc._posterior.types import LEVELS, StateTree
from scsc._sums import means_by

_NEW_TYPE = 0.1
"""A type is new if it has under this share of the labels that its size would give it."""
_CHAINS_FOR_NEW_TYPES = 2


class _Typed(NamedTuple):
    """All cells, labelled."""

    cells: CellLabels
    tree: StateTree
    tilings: tuple[Tiling, ...]
    traced_genes: NDArray
    settled: list[Settled]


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
        return _Stages(counts, size_factors, units, settings, runner, rng).run()


class _Stages:
    def __init__(
        self,
        counts: Counts,
        size_factors: NDArray,
        units: Units,
        settings: CohortSettings,
        runner: Runner,
        rng: np.random.Generator,
    ) -> None:
        self.counts, self.size_factors, self.units = counts, size_factors, units
        self.settings, self.runner, self.rng = settings, runner, rng
        self.seconds: dict[str, float] = {}

    def run(self) -> CohortFit:
        settings, units, known = self.settings, self.units, self.settings.known_types
        with self._stage("sample"):
            rows = choose_rows(units, known, self.rng)
            sample = read_sample(
                self.counts, rows, self.size_factors, units, settings.genes, settings.n_top_genes
            )
        with self._stage("components"):
            projection = fit_projection(sample.cells.counts, sample.cells.size_factor)
        if known is None:
            typed = self._find_types(sample, projection)
        else:
            typed = self._keep_types(sample, projection, known)
        cells, levels = typed.cells, _levels(typed.tree.linkage)
        with self._stage("embedding"):
            types = levels[cells.state, 0]
            centres = means_by(types, cells.embedding)
            correct(cells.embedding, units.of_cell, types, centres)
        with self._stage("sums"):
            sums = sum_cells(self.counts, units, cells.state, self.size_factors)
        with self._stage("subjects"):
            by_subtype = sums.cells() @ np.eye(levels[:, 1].max() + 1, dtype=int)[levels[:, 1]]
            of_subjects = SubjectSettings(
                max_subgroups=settings.max_subgroups,
                n_subgroups=settings.n_subgroups,
                priors=settings.priors,
            )
            of_subjects = replace(of_subjects, n_draws=max(of_subjects.n_draws, settings.n_draws))
            by_type = sums.pooled(levels[:, 0])
            subjects = fit_subjects(by_type, by_subtype, of_subjects, self.runner, self.rng)
        variances = settings.priors.subject_variance, settings.priors.batch_variance
        model = CellModel(sample.genes, projection, typed.tilings, levels, centres, *variances)
        effects, shares, log_likelihood, markers = map(np.array, [*zip(*typed.settled)][:4])
        traces = Traces(
            sample.genes[typed.traced_genes], effects, shares, {"log_likelihood": log_likelihood}
        )
        markers = markers.mean(axis=0) if settings.select_genes else None
        return CohortFit(model, cells, typed.tree, sums, subjects, traces, markers, self.seconds)

    def _find_types(self, sample: Sample, projection: Projection) -> _Typed:
        found, consensus = self._search(sample, projection, self.runner)
        n_states, n_each = len(consensus.heights), draws_per_chain(len(found))
        levels = _levels(consensus.tree(np.arange(n_states), 1).linkage)
        unknown = np.full(len(self.size_factors), -1, np.int8)
        cells = self._label(sample, projection, found, consensus.state_of_tile, levels, unknown)

        # States go by falling size, and one that won no cell hands its draws to its closest.
        sizes = np.bincount(cells.state, minlength=n_states)
        kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        renamed = consensus.heights[:, kept].argmin(axis=1).astype(cells.state.dtype)
        renamed[kept] = np.arange(len(kept))
        cells = replace(cells, state=renamed[cells.state], draws=renamed[cells.draws])
        tree = consensus.tree(kept, n_each)
        states = [renamed[state] for state in consensus.state_of_tile]
        tilings = tuple(
            Tiling(chain.rates, np.bincount(chain.tiles) / len(chain.tiles), state)
            for chain, state in zip(found, states, strict=True)
        )
        by_chain = cells.draws[sample.rows].reshape(len(sample.rows), len(found), n_each)
        draws = by_chain.swapaxes(1, 2).reshape(len(sample.rows), -1)
        state_type = _levels(tree.linkage)[:, 0]
        settled = self._settle(sample, cells.state[sample.rows], draws, state_type)
        return _Typed(cells, tree, tilings, *settled)

    def _keep_types(self, sample: Sample, projection: Projection, known: NDArray) -> _Typed:
        given = known[sample.rows].astype(np.int64)
        states, draws = given, given[:, None]
        if (given < 0).any():
            states, draws = self._fill_in(sample, projection, given)
        types = np.arange(states.max() + 1)
        traced_genes, settled = self._settle(sample, states, draws, types)
        # The cells that founded a new type stay in it, so that no type ends up empty.
        known = known.copy()
        founders = (draws == draws[:, :1]).all(axis=1)
        known[sample.rows[founders]] = states[founders]
        cells = self._label(
            sample, projection, settled, [types] * len(settled), types[:, None], known
        )
        weights = np.bincount(states) / len(states)
        tilings = (Tiling(np.mean([chain.rates for chain in settled], axis=0), weights, types),)
        return _Typed(cells, StateTree.flat(len(types)), tilings, traced_genes, settled)

    def _fill_in(
        self, sample: Sample, projection: Projection, given: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Starts for the unlabelled cells, and the types that each may take.

        A search that ignores the labels shows which types hold next to none of them.
        """
        runner = replace(self.runner, n_chains=min(self.runner.n_chains, _CHAINS_FOR_NEW_TYPES))
        found, consensus = self._search(sample, projection, runner)
        state_type = _levels(consensus.tree(np.arange(len(consensus.heights)), 1).linkage)[:, 0]
        tiles, labelled = found[0].tiles, given >= 0
        types = state_type[consensus.state_of_tile[0]][tiles]
        due = np.bincount(types) * labelled.mean()
        is_new = (np.bincount(types, labelled) < _NEW_TYPE * due)[types] & ~labelled
        # A tile's cells start in its commonest label, or else in that of their type.
        votes = (
            contingency(tiles, given + 1)[tiles, 1:]
            + 1e-6 * contingency(types, given + 1)[types, 1:]
        )
        states = np.where(labelled, given, votes.argmax(axis=1))
        if is_new.any():
            states[is_new] = given.max() + 1 + by_falling_size(types[is_new])
        n_types = states.max() + 1
        others = (states[:, None] + np.arange(n_types)) % n_types
        starts = np.repeat(states[:, None], self.runner.n_chains, axis=1)
        draws = np.where((labelled | is_new)[:, None], states[:, None], np.hstack([starts, others]))
        return states, draws

    def _search(
        self, sample: Sample, projection: Projection, runner: Runner
    ) -> tuple[list[Found], Consensus]:
        cells, settings = sample.cells, self.settings
        with self._stage("alignment"):
            points = project(projection, cells.counts, cells.size_factor)
            geometry = lay_out(cells, points, runner.n_threads, self.rng)
        with self._stage("search"):
            n_tiles = settings.max_states or default_tiles(len(cells))
            init = settings.init if isinstance(settings.init, str) else settings.init[sample.rows]
            search = Search(cells, geometry, n_tiles, init, settings.priors, settings.select_genes)
            found = runner.run(search, self.rng, N_SWEEPS, "cells")
        with self._stage("consensus"):
            trees = [chain.tree for chain in found]
            return found, pool_chains([chain.tiles for chain in found], trees, n_tiles)

    def _label(
        self,
        sample: Sample,
        projection: Projection,
        chains: list[Found] | list[Settled],
        state_of_tile: list[NDArray],
        levels: NDArray,
        known: NDArray,
    ) -> CellLabels:
        with self._stage("labels"):
            scorers, seed = [chain.scorer for chain in chains], int(self.rng.integers(2**63))
            task = Labeller(sample.genes, projection, scorers, state_of_tile, levels, seed)
            per_cell = np.arange(len(known)), self.size_factors, self.units.of_cell, known
            return CellLabels(*self.counts.map(task, *per_cell))

    def _settle(
        self, sample: Sample, states: NDArray, draws: NDArray, state_type: NDArray
    ) -> tuple[NDArray, list[Settled]]:
        with self._stage("settling"):
            cells, settings = sample.cells, self.settings
            genes = choose_traced(cells, self.rng)
            task = prepare_settling(cells, states, draws, state_type, genes, settings, self.rng)
            n_sweeps = settings.n_warmup + settings.n_draws
            return genes, self.runner.run(task, self.rng, n_sweeps, "types")

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        begun = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - begun


def _levels(linkage: NDArray) -> NDArray:
    """States x (type, subtype)."""
    cuts = [cut_tree(linkage, 1 / LEVELS[level]) for level in ("cell_type", "subtype")]
    return np.column_stack([by_falling_size(cut) for cut in cuts])
