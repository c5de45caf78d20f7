"""Apply a reference's models to a checked cohort, and build its result."""

from __future__ import annotations

import numpy as np

from scsc._adata.counts import CellCounts
from scsc._adata.inputs import CohortInput
from scsc._adata.schema.ingested import with_reference
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.writing import new_result
from scsc._adata.shared_genes import SharedGenes
from scsc._cells import sum_cells
from scsc._cohort.apply import apply_cohort
from scsc._cohort.parts import choose_parts
from scsc._cohort.subjects.place import place_subjects
from scsc._cohort.subjects.result import SubjectFit
from scsc._mcmc.threads import serial_libraries
from scsc._sums import Sums
from scsc.tl._cell_types import refreshed


def ingested(
    cohort: CohortInput,
    genes: SharedGenes,
    reference: TwoLevelResult,
    n_threads: int,
    rng: np.random.Generator,
) -> TwoLevelResult:
    """The result, not yet saved."""
    counts, size_factors, units = cohort.counts, cohort.size_factors, cohort.units
    model, origin = reference.posterior.cell_model, reference.state_record.origin
    with serial_libraries():
        cells = apply_cohort(model, counts, genes.modelled, size_factors, units, rng)
        # A reference that was itself ingested may already have a state for unknown cells.
        has_unknown = bool(max(cells.state.max(), cells.draws.max()) > origin.max())
        origin = np.append(origin, model.n_states) if has_unknown else origin
        if (origin != np.arange(len(origin))).any():
            fitted = reference.embedding, reference.state_of_cell
            cells = choose_parts(cells, origin, *fitted, rng)
        sums = sum_cells(counts, units, cells.state, size_factors)
        subjects = _placed(reference, counts, genes, sums.pooled(origin), rng)
        result = new_result(cohort, cells.state, cells.draws, sums, cells.embedding)
        result = with_reference(result, reference, subjects, has_unknown)
        modelled = counts.genes.in_var[genes.modelled[genes.modelled >= 0]]
        return refreshed(result, modelled, n_threads)


def _placed(
    reference: TwoLevelResult,
    counts: CellCounts,
    genes: SharedGenes,
    sums: Sums,
    rng: np.random.Generator,
) -> SubjectFit:
    """From the sums by the model's states, without the unknown cells."""
    state_type, state_subtype = reference.posterior.cell_model.levels.T
    known = sums.take(np.flatnonzero(sums.label < len(state_type)))
    by_subtype = np.zeros((sums.n_subjects, state_subtype.max() + 1), np.int64)
    np.add.at(by_subtype, (known.subject, state_subtype[known.label]), known.n_cells)
    column = np.full(counts.shape[1] + 1, -1)
    column[counts.expressed] = np.arange(len(counts.expressed))
    columns = column[genes.summed]
    return place_subjects(
        reference.posterior.subject_fit, known.pooled(state_type), columns, by_subtype, rng
    )
