"""Find a reference's genes among those of new counts."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.counts import CellCounts
from scsc._adata.features import match_names
from scsc._adata.lazy import in_memory
from scsc._adata.schema.result import TwoLevelResult

_FEWEST_GENES = 50
_SMALLEST_SHARE = 0.1
_SAFE_SHARE = 0.5


class SharedGenes(NamedTuple):
    """Columns of the new counts, with -1 for a gene that they lack."""

    modelled: NDArray[np.intp]
    """By gene of the reference's model."""
    summed: NDArray[np.intp]
    """By column of the reference's sums."""


def shared_genes(reference: TwoLevelResult, counts: CellCounts) -> SharedGenes:
    """Match by the names at the time of the fit, or by those in var now if more of them match."""
    fitted, modelled = pd.Index(reference.genes.summed), pd.Index(reference.genes.modelled)
    current, at = reference.genes.renamed, match_names(modelled, fitted)
    renamed = pd.Index(np.where(at >= 0, current[at], modelled)), pd.Index(current)
    options = (modelled, fitted), renamed
    found = [SharedGenes(*(match_names(each, counts.genes.names) for each in o)) for o in options]
    shared = max(found, key=lambda genes: np.count_nonzero(genes.modelled >= 0))
    _check_enough(shared.modelled, modelled, counts)
    return shared


def _check_enough(columns: NDArray, wanted: pd.Index, counts: CellCounts) -> None:
    n_shared, n_wanted = np.count_nonzero(columns >= 0), len(wanted)
    needed = int(
        np.ceil(max(min(_FEWEST_GENES, _SAFE_SHARE * n_wanted), _SMALLEST_SHARE * n_wanted))
    )
    found = (
        f"Only {n_shared:,} of the reference's {n_wanted:,} modelled genes are in {counts.place}"
    )
    if n_shared < needed:
        raise ValueError(
            f"{found}, and at least {needed:,} shared genes are needed. Genes are matched by name: "
            f"the reference has {list(wanted[:3])}, and adata {list(counts.genes.names[:3])}. "
            + _cure(wanted, counts, needed)
        )
    if not counts.n_detected[columns[columns >= 0]].any():
        raise ValueError(f"{counts.place} is zero for all the reference's genes. Check layer.")
    if n_shared < _SAFE_SHARE * n_wanted:
        warnings.warn(
            f"{found}, so similar types may be confused. For the best labels, fit the reference "
            "on the shared genes: mask_var=reference.var_names.isin(adata.var_names).",
            stacklevel=4,
        )


def _cure(wanted: pd.Index, counts: CellCounts, needed: int) -> str:
    var = in_memory((counts.adata.raw if counts.use_raw else counts.adata).var)
    for name, column in var.items():
        if wanted.isin(column).sum() >= needed:
            return f"var[{name!r}] holds the reference's names: make it the var_names."
    if wanted.str.upper().isin(counts.genes.names.astype(str).str.upper()).sum() >= needed:
        return "They differ in letter case. Rename the genes, or for another species map orthologs."
    raw = counts.adata.raw
    if raw is not None and wanted.isin(raw.var_names).sum() >= needed and not counts.use_raw:
        return "adata.raw has them: pass use_raw=True."
    return "Use the same kind of names in both, or fit the reference on the genes that they share."
