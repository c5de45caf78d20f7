"""What drives the axes of the subjects' map."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc._adata.comparisons import SHARED_NAME, distinct_from_all
from scsc._adata.modality import Data
from scsc._adata.schema.result import TwoLevelResult, read_two_level
from scsc._cohort.subjects.result import ALL_TYPES


def subject_loadings(adata: Data, *, key: str = "scsc", mod: str | None = None) -> pd.DataFrame:
    """Get the genes and cell types that drive each axis of :func:`scsc.get.subject_axes`.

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
    One row per axis and feature, the strongest first within each axis.

    ``axis``
        Its name.
    ``cell_type``
        Where the gene changes (``"all"`` for all types together), or whose share does. A fitted
        type that has since been split is named after its parts, as ``"A + B"``.
    ``gene``
        Empty for composition. Only the 3,000 features that vary most between subjects have rows.
    ``loading``
        Positive if the feature rises along the axis. The squares of an axis add up to one, except
        that the loadings of types that have since been merged are added.
    ``subtype``
        Only if the fit has subtypes: for composition, the one whose share changes.
    """
    result = read_two_level(adata, mod, key)
    model = result.posterior.subject_fit.model
    features, fitted_subtype = model.features, result.state_record.fitted_subtype
    columns = features.columns[features.gene]
    types = _current_names(result, "cell_type", result.state_record.fitted_type)[features.cell_type]
    expression = {
        "cell_type": np.where(
            features.cell_type == ALL_TYPES, SHARED_NAME, distinct_from_all(types)
        ),
        "gene": np.where(columns >= 0, result.genes.current[columns], None),
    }
    composition = {"cell_type": _current_names(result, "cell_type", fitted_subtype), "gene": ""}
    if result.has_level("subtype"):
        expression["subtype"] = np.full(len(columns), "")
        composition["subtype"] = _current_names(result, "subtype", fitted_subtype)

    tables = []
    for view, names in (("expression", expression), ("composition", composition)):
        loadings, frame = model.maps[view].loadings @ model.maps[view].pattern, pd.DataFrame(names)
        # Genes that an ingested cohort lacks have no name, and are dropped here.
        merged = pd.DataFrame(loadings[: len(frame)], dtype=float)
        merged = merged.groupby([frame[name] for name in frame], sort=False).sum()
        for index, loading in enumerate(merged.to_numpy().T):
            order = np.argsort(-np.abs(loading), kind="stable")[: np.count_nonzero(loading)]
            table = merged.index[order].to_frame(index=False)
            tables.append(table.assign(axis=f"{view}_{index + 1}", loading=loading[order]))
    wanted = ["axis", "cell_type", "gene", "loading", *list(composition)[2:]]
    return pd.concat(tables, ignore_index=True)[wanted] if tables else pd.DataFrame(columns=wanted)


def _current_names(result: TwoLevelResult, level: str, fitted: NDArray) -> NDArray:
    """For each label as fitted, the names that its states now have at a level."""
    names, current = result.labels(level).names, result.of_state(level)
    parts = (names[np.unique(current[fitted == code])] for code in range(fitted.max() + 1))
    return np.array([" + ".join(map(str, part)) for part in parts], object)
