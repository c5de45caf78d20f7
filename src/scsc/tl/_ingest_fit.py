"""Apply a reference's models to a checked cohort, and build its result."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._adata.counts import CellCounts
from scsc._adata.modality import Data
from scsc._adata.schema.ingested import with_reference
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.writing import new_result
from scsc._adata.shared_genes import SharedGenes
from scsc._adata.unmeasured import unmeasured_genes
from scsc._cells import Units, sum_cells
from scsc._cohort.apply import apply_cohort
from scsc._cohort.parts import choose_parts
from scsc._cohort.subjects.place import place_subjects
from scsc._cohort.subjects.result import SubjectFit
from scsc._mcmc.threads import serial_libraries
from scsc._sums import Sums
from scsc.tl._cell_types import refreshed


class NewCohort(NamedTuple):
    """All that was read from the user's object."""

    counts: CellCounts
    genes: SharedGenes
    size_factors: NDArray
    units: Units
    subject_names: NDArray


def ingested(
    place: tuple[Data, str | None, str, dict[str, Any]],
    cohort: NewCohort,
    reference: TwoLevelResult,
    n_threads: int,
    rng: np.random.Generator,
) -> tuple[TwoLevelResult, list[str]]:
    """The result, not yet saved, and cautions."""
    counts, genes, size_factors, units, names = cohort
    model, origin = reference.cell_model, reference.state_origin
    with serial_libraries():
        cells = apply_cohort(model, counts, genes.modelled, size_factors, units, rng)
        # A reference that was itself ingested may already have a state for unknown cells.
        has_unknown = bool(max(cells.state.max(), cells.draws.max()) > origin.max())
        origin = np.append(origin, model.n_states) if has_unknown else origin
        if (origin != np.arange(len(origin))).any():
            fitted = reference.required_embedding(), reference.state_of_cell
            cells = choose_parts(cells, origin, *fitted, rng)
        sums = sum_cells(counts, units, cells.state, size_factors)
        subjects = _placed(reference, cohort, sums.pooled(origin), rng)
        result = new_result(
            *place,
            units=units,
            states=cells.state,
            draws=cells.draws,
            embedding=cells.embedding,
            sums=sums,
            genes=counts.genes,
            expressed=counts.expressed,
            subject_names=names,
        )
        result = with_reference(result, reference, subjects, has_unknown)
        modelled = counts.genes.in_var[genes.modelled[genes.modelled >= 0]]
        result = refreshed(result, modelled[modelled >= 0], n_threads)
    unmeasured = unmeasured_genes(result.type_sums, result.genes, names)
    return result, [*unmeasured, *(message.format(*names) for message in subjects.cautions)]


def _placed(
    reference: TwoLevelResult, cohort: NewCohort, sums: Sums, rng: np.random.Generator
) -> SubjectFit:
    """From the sums by the model's states, without the unknown cells."""
    state_type, state_subtype = reference.cell_model.levels.T
    known = sums.take(np.flatnonzero(sums.label < len(state_type)))
    by_subtype = np.zeros((sums.n_subjects, state_subtype.max() + 1), np.int64)
    np.add.at(by_subtype, (known.subject, state_subtype[known.label]), known.n_cells)
    counts = cohort.counts
    column = np.full(counts.shape[1] + 1, -1)
    column[counts.expressed] = np.arange(len(counts.expressed))
    columns = column[cohort.genes.summed]
    return place_subjects(reference.subject_fit, known.pooled(state_type), columns, by_subtype, rng)
