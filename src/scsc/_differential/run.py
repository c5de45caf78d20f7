"""Run a design on the sums."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace

import numpy as np

from scsc._differential.compare import Outcome, any_of, compare, untested
from scsc._differential.composition import by_donor, difference, group_proportions
from scsc._differential.genes import DenseSums, Mapper, compare_subjects, compare_types
from scsc._differential.replicates import Contrast, batch_covariates, contrasts, whole_cohort
from scsc._differential.result import (
    ANY,
    REST,
    SHARED,
    Comparisons,
    CompositionTests,
    Design,
    DifferentialTest,
    Evidence,
    GeneTests,
)
from scsc._mcmc.threads import serial_libraries, thread_pool
from scsc._sums import Sums

_Rows = dict[tuple[int, int], Outcome]
"""By group and cell type."""


def run_test(
    sums: Sums,
    design: Design,
    n_types: int,
    *,
    batch_names: Sequence[str] = (),
    n_threads: int = 1,
) -> DifferentialTest:
    """Test genes and composition on sums by type. Any number of threads gives the same result."""
    cohort = whole_cohort(design, batch_covariates(sums, batch_names))
    dense = DenseSums(sums, n_types)
    with serial_libraries(), thread_pool(n_threads) as pool:
        mapper: Mapper = map if n_threads == 1 else pool.map
        if design.groupby == "cell_type":
            rows, composition = _between_types(dense, design, cohort, mapper), None
        else:
            rows = _between_subjects(
                design, cohort, lambda c: compare_subjects(dense, c, design.level, mapper)
            ) or _lone(design, dense.n_genes)
            composition = _composition(sums, design, cohort, n_types)
    return DifferentialTest(design, GeneTests(*_stacked(rows, design)), composition=composition)


def _between_types(dense: DenseSums, design: Design, cohort: Contrast, mapper: Mapper) -> _Rows:
    if dense.n_types == 1:
        return _lone(design, dense.n_genes)
    found = compare_types(
        dense, cohort.take(design.group >= 0), design.reference, design.level, mapper
    )
    groups = [(t, SHARED) for t in range(dense.n_types) if t != design.reference]
    return dict(zip(groups, found, strict=True))


def _between_subjects(
    design: Design, cohort: Contrast, run: Callable[[Contrast], list[Outcome]]
) -> _Rows:
    """``run`` gives the shared outcome, and then those of any cell types."""
    by_group: dict[int, Iterable[Outcome]] = {
        group: run(contrast) for group, contrast in contrasts(design, cohort)
    }
    if design.any_of is not None:
        # Each group against all others: unlike the comparisons above, this needs no reference.
        included = design.group >= 0
        singled_out = [
            run(replace(cohort, tested=(design.any_of == code).astype(float)).take(included))
            for code in np.unique(design.any_of[included])
        ]
        by_group[ANY] = map(any_of, zip(*singled_out, strict=True))
    return {
        (group, cell_type): outcome
        for group, outcomes in by_group.items()
        for cell_type, outcome in enumerate(outcomes, SHARED)
    }


def _lone(design: Design, n_features: int) -> _Rows:
    """A lone group meets itself, to carry a note."""
    kind = {"cell_type": "cell type", "subgroup": "subgroup"}.get(design.groupby, "group")
    subjects = np.flatnonzero(design.group >= 0)
    outcome = untested(n_features, f"there is only one {kind}", subjects, np.empty(0))
    return {(0 if design.reference == REST else design.reference, SHARED): outcome}


def _composition(sums: Sums, design: Design, cohort: Contrast, n_types: int) -> CompositionTests:
    """Cell types take the place of genes, so each change is against the typical type's."""
    cells = np.pad(sums.cells(), [(0, 0), (0, n_types - sums.n_labels)]).astype(np.float32)
    rows = _between_subjects(
        design, cohort, lambda c: [compare(cells[c.members], c, design.level)]
    ) or _lone(design, n_types)
    changes = np.full((3, len(rows), n_types), np.nan)
    for row, (group, _) in enumerate(rows):
        if design.terms is None and group not in (ANY, design.reference):
            sides = [
                by_donor(cells, design.donor, design.group == g) for g in (group, design.reference)
            ]
            if min(map(len, sides)) > 1:
                changes[:, row] = difference(*(group_proportions(x, design.level) for x in sides))
    comparisons, evidence = _stacked(rows, design)
    return CompositionTests(comparisons, changes[0], changes[1], changes[2], evidence)


def _stacked(rows: _Rows, design: Design) -> tuple[Comparisons, Evidence]:
    subjects = np.zeros((len(rows), len(design.group)), bool)
    for used, outcome in zip(subjects, rows.values(), strict=True):
        used[outcome.subjects] = True
    group, cell_type = np.array(list(rows)).T
    notes = tuple(outcome.note for outcome in rows.values())
    tables = (
        np.stack([getattr(outcome.evidence, part.name) for outcome in rows.values()])
        for part in fields(Evidence)
    )
    return Comparisons(group, cell_type, notes, subjects), Evidence(*tables)
