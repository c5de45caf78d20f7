"""Differential expression and composition under any design of subjects, from a finished fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from scsc._adata.design import read_design
from scsc._adata.modality import Data
from scsc._adata.schema.differential import FITTED, stored_credible, without_key
from scsc._adata.schema.result import read_two_level
from scsc._adata.subsets import warn_of_removed_cells
from scsc._arguments import check_positive, count_threads, listed_names
from scsc._differential.replicates import is_confounded
from scsc._differential.summary import LEAST_ADJUSTMENT
from scsc.tl._differential_tests import add_test


def differential_expression(
    adata: Data,
    groupby: str,
    *,
    reference: str | int | None = None,
    covariates: str | Sequence[str] | None = None,
    donor_key: str | None = None,
    level: float | None = None,
    fdr: float = 0.05,
    n_jobs: int | None = None,
    key: str = "scsc",
    mod: str | None = None,
) -> None:
    """Test all expressed genes, and the cell types' shares, with subjects as the replicates.

    Genes are tested within each cell type and over all types. The test uses the sums that
    :func:`~scsc.tl.two_level_cluster` stored, so ``X`` may have been normalised since, and it
    adjusts for that fit's ``batch_key``. Subjects removed since the fit are left out.

    Columns of obs must be constant within each subject. Numbers are quantities, whatever their
    dtype, and all else is labels; ``"C(name)"`` reads a column as labels, and ``"I(name)"`` as a
    quantity.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit.
    groupby
        ``"cell_type"`` or ``"subgroup"``, which mean the fit; a column of labels, whose groups are
        compared; a quantity, for a slope; or ``"a:b"``, for an interaction adjusted for ``a`` and
        ``b``. ``"obs:subgroup"`` picks your own column of such a name.
    reference
        The group that each other group is compared with; by default the first category. For an
        interaction, a level of one factor, or one of each as in ``"control:female"``. Cell types
        are by default compared with ``"rest"``, or under ``model="original"`` with the first type.
    covariates
        Columns of obs to adjust for, or interactions of them.
    donor_key
        The column that says who gave each sample, whatever its dtype. A donor's samples under
        different conditions are compared with each other, and repeats count as one replicate.
    level
        Probability of the intervals. The default of ``1 - fdr / 5``, so 0.99, makes the interval
        of every call leave out zero. Under ``model="original"``, a cell-type or shared subgroup
        effect is called when its interval leaves out zero.
    fdr
        False discovery rate of all other calls, within each comparison and cell type.
    n_jobs
        Threads; by default all cores. The result does not depend on it.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    Nothing; read the result with :func:`scsc.get.differential_expression` and
    :func:`scsc.get.differential_composition`. An earlier test of the same grouping is replaced.

    ``uns[key]["differential"]``
        The design and the results.
    ``uns["<key>_markers"]``
        Markers for scanpy, when cell types are compared with the rest.
    ``varm["<key>_subgroup_effects"]``
        The shared effects, when the default model's subgroups are compared.

    Examples
    --------
    >>> scsc.tl.differential_expression(adata, "treatment", reference="none", donor_key="donor")
    >>> scsc.tl.differential_expression(adata, "age", covariates="sex")
    >>> scsc.tl.differential_expression(adata, "treatment:sex", donor_key="donor")
    """
    fdr = _check_probability("fdr", fdr)
    level = 1 - fdr / LEAST_ADJUSTMENT if level is None else _check_probability("level", level)
    n_threads = count_threads(n_jobs)
    result = read_two_level(adata, mod, key)
    result.labels("cell_type")  # Refuses types that were edited by hand.
    groupby = without_key(groupby, key)
    names = listed_names("covariates", covariates)
    if (names or donor_key) and groupby in FITTED and stored_credible(result):
        raise ValueError(
            "The credible intervals of model='original' cannot be adjusted for covariates or "
            f"donors. Fit the default model, or pass groupby='obs:{key}_subgroup'."
        )
    design = read_design(result, groupby, reference, names, donor_key)
    if groupby != "cell_type" and is_confounded(design):
        raise ValueError(_why_confounded(groupby, names, design.main_effects is not None))
    warn_of_removed_cells(result)
    add_test(result, replace(design, level=level, fdr=fdr), n_threads)
    result.save()


def _check_probability(name: str, value: float) -> float:
    if check_positive(name, value) >= 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}.")
    return float(value)


def _why_confounded(groupby: str, covariates: list[str], is_interaction: bool) -> str:
    if is_interaction:
        return (
            f"The interaction {groupby!r} is confounded with its main effects or with the "
            f"covariates {covariates}. It needs subjects in every combination of its factors."
        )
    return (
        f"{groupby!r} is confounded with the covariates {covariates}: they determine each "
        "subject's value, so the effects cannot be told apart. Leave out the covariate that does "
        "so. If it names donors, pass it as donor_key."
    )
