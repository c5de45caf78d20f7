"""The map of the subjects."""

from __future__ import annotations

import pandas as pd

from scsc._adata.modality import Data
from scsc._adata.schema.result import read_two_level


def subject_axes(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Get the subjects' places on the main axes along which they differ.

    The axes exist whether or not there are subgroups, and are adjusted for ``batch_key``.

    Parameters
    ----------
    adata
        An AnnData or MuData after :func:`scsc.tl.two_level_cluster` with the default model.
    key
        The ``key_added`` of the fit.
    mod
        The modality, for a MuData.

    Returns
    -------
    The rows of :func:`scsc.get.subjects`, with the columns ``expression_1``, ``expression_2``, ...
    and ``composition_1``, ..., each kind by falling variance. There are up to ten of each; fewer
    subjects or cell types give fewer.
    """
    result = read_two_level(adata, mod, key)
    fit, subjects = result.posterior.subject_fit, result.subjects
    index = pd.Index(subjects.names, name=subjects.column)
    table = pd.DataFrame(fit.axes.astype(float), index, list(fit.axis_names))
    return table.iloc[result.subjects_at_hand].copy()
