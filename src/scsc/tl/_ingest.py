"""Label a new cohort from a fitted one."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from scsc._adata.columns import has_column
from scsc._adata.counts import read_counts, read_size_factors
from scsc._adata.inputs import CohortInput
from scsc._adata.modality import Data, modality
from scsc._adata.schema.result import read_two_level
from scsc._adata.schema.slots import two_level_slots
from scsc._adata.schema.store import check_key
from scsc._adata.shared_genes import shared_genes
from scsc._adata.units import read_units
from scsc._arguments import (
    check_choice,
    count_threads,
    listed_names,
    make_rng,
    without_none,
)
from scsc.tl._two_level_warnings import cautions


def ingest(
    adata: Data,
    reference: Data,
    subject_key: str,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    batch_key: str | Sequence[str] | None = None,
    key: str = "scsc",
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> None:
    """Label new cells and subjects with the types and subgroups of a fitted reference.

    The reference's model stays as it is; only the new subjects' own factors are learnt.

    Parameters
    ----------
    adata
        An AnnData or MuData with the raw counts of the new cohort: dense, sparse, backed or lazy.
        Genes are matched by name, and some of the reference's may be missing.
    reference
        An object with a fit of the default model of :func:`two_level_cluster`. Its counts are never
        read, and it is not changed.
    subject_key
        The column of ``adata.obs`` that names each cell's subject.
    layer, use_raw
        Where the raw counts of ``adata`` are, if not in ``X``.
    batch_key
        One or more columns of ``adata.obs`` with technical batches. They need not be the
        reference's.
    key
        The key of the reference's fit, and of the result in ``adata``.
    mod
        The modality of ``adata`` if that is a MuData, and likewise of ``reference``.
    rng
        Seed or generator.
    n_jobs
        Threads. It does not change the result.
    progress
        Show a progress bar for long passes over the counts.

    Returns
    -------
    ``None``. Writes to ``adata`` what :func:`two_level_cluster` would, but for traces:

    ``obs["scsc_cell_type"]``, ``obs["scsc_cell_state"]``, and any lineages and subtypes
        In the reference's current names and colours. Cells that fit no type are ``"unknown"``.
    ``obs["scsc_confidence"]``, ``obsm["scsc_probabilities"]``
        The share of draws that give the cell its type, and each type.
    ``obs["scsc_subgroup"]``
        The reference's subgroup that suits the subject best. :func:`scsc.get.subjects` gives its
        probability, and :func:`scsc.get.subject_axes` the subject's place on the reference's axes.
    ``obsm["X_scsc"]``
        The cells in the reference's embedding, corrected for their subjects and batches.
    ``uns["scsc"]``, ``uns["scsc_markers"]``, and entries of ``var`` and ``varm``
        The new cohort's own sums, markers, effects and tests.

    Examples
    --------
    >>> scsc.tl.two_level_cluster(atlas, "subject", cell_type_key="cell_type")
    >>> scsc.tl.ingest(new, atlas, "subject")
    >>> scsc.tl.differential_expression(new, "condition")
    """
    is_plain = [isinstance(data, AnnData) for data in (adata, reference)]
    mod, its_mod = (None if plain and not all(is_plain) else mod for plain in is_plain)
    fitted = read_two_level(reference, its_mod, key)
    _ = fitted.posterior.cell_model, fitted.cell_types, fitted.subgroups  # Each may refuse.
    target = modality(adata, mod)
    if target is fitted.adata:
        raise ValueError("adata is the reference itself, whose fit would be lost. Pass a copy.")
    check_key(target, key, two_level_slots(fitted.params | {"select_genes": False}))
    check_choice("use_raw", use_raw, (True, False))
    n_threads, generator = count_threads(n_jobs), make_rng(rng)
    units, subjects = read_units(adata, mod, subject_key, batch_key)
    counts = read_counts(
        adata, mod, layer=layer, use_raw=use_raw, n_jobs=n_threads, progress=progress
    )
    genes = shared_genes(fitted, counts)
    sizes = fitted.params.get("size_factors")
    if sizes is not None and not has_column(adata, mod, sizes):
        sizes = "library"
    own = {
        "subject_key": subject_key,
        "batch_key": listed_names("batch_key", batch_key),
        "layer": layer,
        "use_raw": bool(use_raw),
        "size_factors": sizes,
    }

    from scsc.tl._ingest_fit import ingested

    params, size_factors = (
        without_none(fitted.params | own),
        read_size_factors(adata, mod, sizes, counts),
    )
    cohort = CohortInput(adata, mod, key, params, counts, size_factors, units, subjects)
    result = ingested(cohort, genes, fitted, n_threads, generator)
    for message in cautions(result):
        warnings.warn(message, stacklevel=2)
    result.save()
