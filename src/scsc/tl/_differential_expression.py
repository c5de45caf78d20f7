"""Differential expression for any grouping of subjects, from a finished fit."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.columns import obs_column
from scsc._adata.differential import FITTED, without_key
from scsc._adata.labels import read_groups
from scsc._adata.modality import modality
from scsc._adata.old_view import old_view
from scsc._adata.schema.result import read_two_level
from scsc._adata.store import Result
from scsc._differential.design import Covariate, build_design
from scsc.tl._arguments import check_choice, check_positive
from scsc.tl._differential_tests import Test, default_test, run_test

if TYPE_CHECKING:
    from scsc._adata.modality import Data


def differential_expression(
    adata: Data,
    groupby: str,
    *,
    reference: str | int | None = None,
    covariates: str | Sequence[str] | None = None,
    level: float = 0.99,
    fdr: float = 0.05,
    key: str = "scsc",
    mod: str | None = None,
) -> None:
    """Test all expressed genes between groups, with subjects as the replicates.

    Groups of subjects are compared within each cell type and over all types. The test uses the
    sums that :func:`~scsc.tl.two_level_cluster` stored, so ``X`` may have been normalised since,
    and it adjusts for that fit's ``batch_key``. Subjects removed since the fit are left out.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit.
    groupby
        ``"cell_type"`` or ``"subgroup"``, which mean the fit, or a column of obs that is constant
        within each subject. ``"obs:subgroup"`` picks your own column of such a name.
    reference
        The group that each other group is compared with; by default the first category, or the
        lowest value. Cell types are by default compared with ``"rest"``, or under
        ``model="original"`` with the first type.
    covariates
        Columns of obs to adjust for, constant within each subject. Name the donor for a paired
        design. Floats are quantities. Integers are labels if at least four in five subjects share
        their value with another, as donor and batch numbers do, and quantities otherwise.
    level
        Probability of the intervals. Under ``model="original"``, a cell-type or shared subgroup
        effect is called when its interval leaves out zero.
    fdr
        False discovery rate of all other calls, within each comparison and cell type.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    Nothing; read the result with :func:`scsc.get.differential_expression`. An earlier test of the
    same grouping is replaced. ``<name>`` is ``cell_type``, ``subgroup`` or ``obs_<column>``.

    ``varm["<key>_de_<name>_<statistic>"]``
        Genes x comparisons, for ``log2_fold_change``, ``lower``, ``upper``, ``lfsr`` and
        ``significant``.
    ``uns[key]["differential"]["<name>"]``
        The design, the table of comparisons, and the differences in composition.
    ``uns["<key>_markers"]``
        Markers for scanpy, when cell types are compared with the rest.
    """
    for name, value in {"level": level, "fdr": fdr}.items():
        if check_positive(name, value) >= 1:
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}.")
    target = modality(adata, mod)
    typed = read_two_level(adata, mod, key)
    result = old_view(typed)
    groupby = without_key(groupby, key)
    subjects = _Subjects(adata, mod, result)
    names = [covariates] if isinstance(covariates, str) else list(covariates or ())
    if names and groupby in FITTED and "credible" in result.uns:
        raise ValueError(
            "The credible intervals of model='original' cannot be adjusted for covariates. Fit the "
            "default model, or copy the subgroups to a column of obs and pass that as groupby."
        )

    test = default_test(result, groupby if groupby in FITTED else "subgroup")
    if groupby not in FITTED:
        test |= {"groupby": groupby, **subjects.grouping(groupby.removeprefix("obs:"))}
    test["codes"] = np.where(subjects.is_present, test["codes"], -1)
    test |= {"level": float(level), "fdr": float(fdr)}
    if reference is not None:
        choices = ["rest", *result.uns["cell_types"]] if groupby == "cell_type" else test["groups"]
        check_choice("reference", str(reference), [str(choice) for choice in choices])
        test["reference"] = str(reference)
    test["covariates"] = {
        str(i): {"name": name, "values": subjects.covariate(name)} for i, name in enumerate(names)
    }
    _check_not_confounded(test)
    run_test(result, test, target.var_names, key)
    typed.entries.uns["differential"] = result.uns["differential"]
    typed.save()


class _Subjects:
    """Columns of obs, reduced to one value for each subject of the fit."""

    def __init__(self, data: Data, mod: str | None, result: Result) -> None:
        self.data, self.mod = data, mod
        fitted, subject_key = result.uns["subjects"], result.uns["params"]["subject_key"]
        groups = read_groups(data, mod, subject_key)
        rows = fitted.index.get_indexer(groups.names)
        if (rows < 0).any():
            raise ValueError(
                f"Subject {groups.names[rows < 0][0]!r} of obs[{subject_key!r}] is not in the fit. "
                "Restore the subjects' names, or run scsc.tl.two_level_cluster again."
            )
        self.names, self.of_cell = fitted.index, rows[groups.codes]
        n_cells = np.bincount(self.of_cell, minlength=len(fitted))
        self.is_present = n_cells > 0
        if (n_cells != fitted["n_cells"])[self.is_present].any():
            warnings.warn(
                "Cells have been removed since the fit, but the test uses the stored sums over all "
                "cells of each remaining subject. To leave those cells out, fit again.",
                UserWarning,
                stacklevel=3,
            )
        # An absent subject takes the values of the first cell; no test looks at them.
        self.a_cell = np.zeros(len(fitted), dtype=np.intp)
        self.a_cell[self.of_cell] = np.arange(len(self.of_cell))

    def values(self, name: str) -> pd.Series:
        codes = read_groups(self.data, self.mod, name).codes
        varies = codes != codes[self.a_cell][self.of_cell]
        if varies.any():
            raise ValueError(
                f"obs[{name!r}] varies within subject {self.names[self.of_cell[varies][0]]!r}, but "
                "must be constant within each subject. If a donor gave several samples, fit with "
                "the sample as subject_key and pass the donor in covariates. A batch that varies "
                "between cells belongs in the fit's batch_key."
            )
        return obs_column(self.data, self.mod, name).iloc[self.a_cell]

    def grouping(self, name: str) -> Test:
        values = self.values(name)
        if pd.api.types.is_float_dtype(values) and values.nunique() > 2 and (values % 1).any():
            raise ValueError(
                f"obs[{name!r}] holds quantities, but groupby needs groups. Bin it with "
                "pandas.cut, or make it categorical if each value is a group."
            )
        codes, groups = pd.factorize(values, sort=True)
        names = np.array([str(group) for group in groups], dtype=object)
        return {"codes": codes, "groups": names, "reference": names[0]}

    def covariate(self, name: str) -> NDArray:
        values = self.values(name)
        is_id = values[self.is_present].duplicated(keep=False).mean() >= 0.8
        if pd.api.types.is_float_dtype(values) or (
            pd.api.types.is_integer_dtype(values) and not is_id
        ):
            quantities = values.to_numpy(dtype=float)[:, None]
            if not np.isfinite(quantities).all():
                raise ValueError(f"obs[{name!r}] holds infinite values. Replace them.")
            return quantities
        return pd.factorize(values)[0]


def _check_not_confounded(test: Test) -> None:
    """Refuse covariates that leave no comparison at all; a single lost one only gets a note."""
    present = test["codes"] >= 0
    codes = test["codes"][present]
    covariates = [Covariate(**entry).take(present) for entry in test["covariates"].values()]
    groups = np.unique(codes)
    if len(groups) > 1 and all(build_design(codes == g, covariates) is None for g in groups):
        raise ValueError(
            f"{test['groupby']!r} is confounded with the covariates "
            f"{[covariate.name for covariate in covariates]}: they determine each subject's group, "
            "so the effects cannot be told apart. Leave out the covariate that does so."
        )
