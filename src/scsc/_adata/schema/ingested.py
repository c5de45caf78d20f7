"""A result for new cells, in the states, names and colours of a reference."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scsc._adata.labels import find_labels
from scsc._adata.schema.columns import colours_of, column_at
from scsc._adata.schema.labels import as_names, store_names
from scsc._adata.schema.packing import pack
from scsc._adata.schema.records import Subgroups
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.slots import LEVELS
from scsc._adata.schema.writing import with_subgroups, with_tree, with_types
from scsc._cohort.subjects.result import SubjectFit
from scsc._posterior.partitions import contingency, count_clusters, count_posterior
from scsc._posterior.types import StateTree

UNKNOWN = "unknown"
_GREY = "#d3d3d3"


def with_reference(
    result: TwoLevelResult, reference: TwoLevelResult, subjects: SubjectFit, has_unknown: bool
) -> TwoLevelResult:
    """Complete a ``new_result``. If ``has_unknown``, it has one state more than the reference."""
    entries = result.entries
    pack(entries, reference.posterior.cell_model, "cell_model")
    store_names(entries, "model_gene", reference.genes.modelled)
    pack(entries, subjects, "subject_fit")
    entries.uns["parted_by"] = subjects.parted_by
    entries.uns["n_subgroups"] = count_posterior(count_clusters(np.concatenate(subjects.draws)))
    result = with_subgroups(result, _subgroups(reference, subjects), reference.subgroups)

    tree, states = reference.tree, reference.state_record
    if has_unknown:
        tree = _with_stray_leaf(tree)
        states = states.changed(lambda codes: np.append(codes, codes.max() + 1))
    levels = {
        level: _level(reference, level, has_unknown)
        for level in LEVELS[:-1]
        if reference.has_level(level)
    }
    names = as_names([*reference.labels("cell_state").names, *[UNKNOWN] * has_unknown])
    result = with_tree(result, tree, replace(states, state_type=levels["cell_type"][0]), names)
    result = with_types(result, levels)
    for level in ("subgroup", "cell_state", *levels):
        name, column = column_at(reference, level)
        if column is not None and (colours := colours_of(reference, name, column)):
            categories = entries.obs[level].categories
            entries.colours[level] = [colours.get(label, _GREY) for label in categories]
    return result


def _subgroups(reference: TwoLevelResult, subjects: SubjectFit) -> Subgroups:
    """If the user has moved subjects, a fitted subgroup stands for where most of its own went."""
    if reference.subgroup_record.as_fitted:
        return Subgroups(point=subjects.point, confidence=subjects.confidence)
    now = contingency(reference.posterior.subject_fit.point, reference.subgroup_of_subject).argmax(
        axis=1
    )
    now = np.pad(now, (0, int(subjects.draws.max())))  # An ingested reference may lack some.
    point = now[subjects.point]
    confidence = (now[np.concatenate(subjects.draws)] == point).mean(axis=0)
    return Subgroups(point=point, confidence=confidence, as_fitted=False)


def _level(reference: TwoLevelResult, level: str, has_unknown: bool) -> tuple[NDArray, NDArray]:
    """Each state's code, and the names in the reference's order."""
    labels = reference.labels(level)
    codes, names = labels.rank[reference.of_state(level)], labels.names[labels.order]
    if has_unknown:
        names = names if UNKNOWN in names else as_names([*names, UNKNOWN])
        codes = np.append(codes, find_labels([UNKNOWN], names))
    return codes, names


def _with_stray_leaf(tree: StateTree) -> StateTree:
    """The tree with one more leaf, which no cut joins to the others."""
    n_leaves = len(tree.linkage) + 1

    def grown(linkages: NDArray) -> NDArray:
        joins = linkages.copy()
        joins[..., :2] += joins[..., :2] >= n_leaves
        root = 2 * n_leaves - 1 if n_leaves > 1 else 0
        last = np.array([root, n_leaves, np.inf, n_leaves + 1], joins.dtype)
        return np.concatenate([joins, np.broadcast_to(last, (*joins.shape[:-2], 1, 4))], axis=-2)

    return replace(tree, linkage=grown(tree.linkage), draw_linkages=grown(tree.draw_linkages))
