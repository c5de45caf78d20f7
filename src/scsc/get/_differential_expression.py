"""Differential expression as a tidy table."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.comparisons import comparison_table
from scsc._adata.modality import Data
from scsc._adata.schema.differential import stored_test
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._differential.result import SHARED, Comparisons, Design, GeneIntervals
from scsc._differential.summary import statistics

_OF_INTERVALS = ("log2_fold_change", "lower", "upper", "lfsr", "significant")
_COLUMNS = (
    *("gene", "group", "reference", "cell_type", "log2_fold_change", "lower", "upper"),
    *("statistic", "p_value", "adjusted_p_value", "lfsr", "significant"),
    *("mean_count", "n_subjects", "note"),
)


def differential_expression(
    adata: Data, groupby: str, *, omnibus: bool = False, key: str = "scsc", mod: str | None = None
) -> pd.DataFrame:
    """Get the genes that differ between cell types, or with any property of the subjects.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit.
    groupby
        ``"cell_type"`` or ``"subgroup"``, which every fit tests, or what was passed to
        :func:`scsc.tl.differential_expression`.
    omnibus
        Get the test of any difference among three or more groups, which has no fold change, in
        place of the comparisons with the reference.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    One row per expressed gene and comparison, with the genes in the order of var.

    ``gene``, ``group``, ``reference``, ``cell_type``
        What is compared. ``cell_type`` is ``"all"`` for the effect that the types share, and
        when types are compared with each other. A type of that name is ``"all (cell type)"``.
    ``log2_fold_change``, ``lower``, ``upper``
        The group over the reference, or a slope per unit, with its interval.
    ``statistic``, ``p_value``, ``adjusted_p_value``
        The statistic is a signed normal deviate: rank by it. These are NaN for the credible
        intervals of the original model, and for tests that scsc 0.1.0 stored.
    ``lfsr``
        Local false sign rate: among genes with like evidence, an upper estimate of the share whose
        change is zero or of the other sign.
    ``significant``
        The call: whether the adjusted p-value is at most ``fdr``.
    ``mean_count``, ``n_subjects``
        The raw counts per subject in the cell type, and the subjects whose counts were used.
    ``note``
        Usually empty. A comparison that cannot be tested says why here, and has no interval and
        no calls.
    """
    result = read_two_level(adata, mod, key)
    test = stored_test(result, groupby)
    design, (names, columns) = test.design, result.genes.reported
    names, columns = np.asarray(names, dtype=object)[columns >= 0], columns[columns >= 0]
    # Later parts replace earlier ones that compare the same, and keep their places.
    parts: dict[tuple[str, str], dict[str, NDArray]] = {}
    for found in (test.genes, test.intervals):
        if found is None:
            continue
        labels = comparison_table(result, design, found.comparisons, omnibus)
        n_subjects, means = _mean_counts(result, design, found.comparisons)
        for row, named in zip(labels.index, labels.to_dict("records"), strict=True):
            if isinstance(found, GeneIntervals):
                values, shown = _from_intervals(found, row, means.shape[1])
            else:
                values = statistics(found.evidence, row, design.level, design.fdr)
                shown = np.ones(means.shape[1], bool)
            genes = shown[columns]
            part = {name: x[columns[genes]] for name, x in values.items()}
            part |= {"gene": names[genes], "mean_count": means[row, columns[genes]]}
            part |= {name: np.full(genes.sum(), x, object) for name, x in named.items()}
            part["n_subjects"] = np.full(genes.sum(), n_subjects[row])
            parts[named["group"], named["cell_type"]] = part
    joined = {name: np.concatenate([part[name] for part in parts.values()]) for name in _COLUMNS}
    return pd.DataFrame(joined, copy=False)


def _from_intervals(
    intervals: GeneIntervals, row: int, n_genes: int
) -> tuple[dict[str, NDArray], NDArray]:
    """Over all columns of the sums, and which of those to show."""
    values = {name: np.full(n_genes, np.nan) for name in _COLUMNS[4:11]}
    values["significant"] = np.zeros(n_genes, bool)
    for name in _OF_INTERVALS:
        values[name][intervals.genes] = getattr(intervals, name)[row]
    shown = ~np.isnan(values["log2_fold_change"])
    # A comparison with no estimates keeps its rows, so that its note is seen.
    return values, shown | ~shown.any()


def _mean_counts(
    result: TwoLevelResult, design: Design, comparisons: Comparisons
) -> tuple[NDArray, NDArray]:
    """Per comparison, the number of subjects, and their mean counts as comparisons x genes."""
    sums, subjects = result.sums, comparisons.subjects
    types = (comparisons.group if design.groupby == "cell_type" else comparisons.cell_type)[:, None]
    if subjects is None:
        return np.full(len(types), np.nan), np.full((len(types), len(result.genes.summed)), np.nan)
    rows = subjects[:, sums.subject] & (
        (types == SHARED) | (types == result.state_type[sums.label])
    )
    n_subjects = subjects.sum(axis=1)
    totals = (sparse.csr_array(rows, dtype=np.int64) @ sums.counts).toarray()
    return n_subjects, totals / np.maximum(n_subjects, 1)[:, None]
