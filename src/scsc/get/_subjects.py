"""One row per subject."""

from __future__ import annotations

import numpy as np
import pandas as pd

from scsc._adata.modality import Data
from scsc._adata.schema.result import read_two_level
from scsc._adata.variables import Variables


def subjects(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Get each subject's subgroup, beside what ``obs`` says about the subject.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster`, or a subset of it.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    One row per subject with cells in ``adata``, indexed by its name as a string, in the order of
    the categories in obs.

    ``subgroup``, ``confidence``
        Its subgroup, and the posterior probability of that.
    ``n_cells``
        Its cells in ``adata``.
    ``outlier_score``, ``outlier``
        How unlike all other subjects it is, and whether that is too much to put down to chance.
        Only the cohort model judges this; otherwise they are NaN and ``False``.
    ``tiny``
        Whether it has too few cells to shape the subgroups, and was only placed among them.

    Then follow all columns of ``obs`` that are constant within subjects, with the suffix ``_obs``
    if a name is taken.
    """
    result = read_two_level(adata, mod, key)
    subjects, n_cells = result.subjects, result.cells_at_hand
    judged = {"outlier_score": np.nan, "outlier": False, "tiny": False}
    if result.posterior.has_model:
        judged = {name: getattr(result.posterior.subject_fit, name) for name in judged}
    columns = {
        "subgroup": result.subgroups.categorical(result.subgroup_of_subject),
        "confidence": result.subgroup_record.confidence,
        "n_cells": n_cells,
    }
    table = pd.DataFrame(columns | judged, pd.Index(subjects.names, name=subjects.column))
    table = table.iloc[result.subjects_at_hand].copy()
    table["subgroup"] = table["subgroup"].cat.remove_unused_categories()
    own = Variables(result).table().loc[table.index]
    names = list(table.columns)
    for name in own.columns:
        while name in names:
            name = f"{name}_obs"
        names.append(name)
    return pd.concat([table, own.set_axis(table.index)], axis=1).set_axis(names, axis=1)
