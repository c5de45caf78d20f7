"""A stored test: its design, which outlives any change of the cell types, and what it found.

Labels are codes, genes are columns of the sums, and effects are in natural log.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from numpy.typing import NDArray

SHARED = -1
"""In place of a cell type: the effect that the types share, or a comparison of types."""
REST = -1
"""In place of a reference: all other cell types."""
ANY = -1
"""In place of a group: the test of any difference."""


@dataclass(frozen=True)
class Design:
    """What is compared. Arrays have one row per subject of the fit."""

    groupby: str
    """``"cell_type"``, ``"subgroup"``, or what the user named."""
    group: NDArray
    """Each subject's group, which is 0 unless groups are compared; -1 leaves a subject out."""
    reference: int = 0
    """A group, or a cell type, or ``REST``."""
    names: tuple[str, ...] = ()
    """Of the groups, or of the columns of ``terms``. The fit names its own types and subgroups."""
    terms: NDArray | None = None
    """The tested columns of a slope or an interaction."""
    main_effects: NDArray | None = None
    """The columns of both sides of an interaction."""
    any_of: NDArray | None = None
    """Codes of the groups among which any difference is sought, if there are enough."""
    baseline: str = ""
    """What the terms are measured from, in words."""
    covariates: dict[str, NDArray] = field(default_factory=dict)
    """Under "0", "1" and so on: the codes of a factor, or floats as subjects x columns."""
    donor: NDArray | None = None
    level: float = 0.99
    fdr: float = 0.05


@dataclass(frozen=True)
class Comparisons:
    """What each row of a table of results compares."""

    group: NDArray
    """A group, a column of the terms, a cell type if those are compared, or ``ANY``."""
    cell_type: NDArray
    """Where it is compared: a cell type or ``SHARED``."""
    notes: tuple[str, ...]
    subjects: NDArray | None = None
    """Rows x subjects: whose counts were used. Unknown for results of format 1."""


@dataclass(frozen=True)
class Evidence:
    """Comparisons x features. P-values, intervals and calls follow from these four."""

    effect: NDArray
    error: NDArray
    """NaN where there was no test."""
    score: NDArray
    """The normal deviate that has the test's p-value and the effect's sign."""
    weight: NDArray
    """The feature's power to show a large effect, from 1 to 255."""


@dataclass(frozen=True)
class GeneTests:
    comparisons: Comparisons
    evidence: Evidence


@dataclass(frozen=True)
class GeneIntervals:
    """Results that have no p-values: the original model's, and those of format 1.

    Arrays are comparisons x ``genes``, in log2.
    """

    comparisons: Comparisons
    genes: NDArray
    log2_fold_change: NDArray
    lower: NDArray
    upper: NDArray
    lfsr: NDArray
    significant: NDArray


@dataclass(frozen=True)
class CompositionTests:
    """Arrays are comparisons x cell types."""

    comparisons: Comparisons
    difference: NDArray
    """In proportion, with its interval."""
    lower: NDArray
    upper: NDArray
    evidence: Evidence | None = None
    """Format 1 has none, and calls a type whose interval leaves out zero."""


@dataclass(frozen=True)
class DifferentialTest:
    design: Design
    genes: GeneTests | None = None
    intervals: GeneIntervals | None = None
    """They take the place of the rows of ``genes`` that compare the same."""
    composition: CompositionTests | None = None


@dataclass(frozen=True)
class CredibleDifferences:
    """What the original model keeps of its draws, for Wu and Luo's rule."""

    genes: NDArray
    """The column of the sums of each modelled gene; -1 if it has none."""
    cell_type: NDArray
    """From ``summarise_differences``."""
    subgroup: NDArray
