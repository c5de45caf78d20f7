"""Results of earlier formats, brought up to date as they are read. The object is not changed."""

from __future__ import annotations

import numpy as np

from scsc._adata.entries import Result
from scsc._adata.schema.cells import stamp_of, store_names
from scsc._adata.schema.labels import numbered
from scsc._adata.schema.old_tests import migrate_tests
from scsc._adata.schema.packing import pack
from scsc._adata.schema.records import StoredTraces, Subgroups
from scsc._differential.result import CredibleDifferences


def migrate(result: Result) -> None:
    """Bring a result that has just been read to the current format."""
    if result.uns["format_version"] > 1:
        return
    if result.uns["params"]["tool"] == "wdmp":
        _wdmp(result)
        return
    migrate_tests(result)
    for step in (_credible, _traces, _states, _subjects):
        step(result)
    # The table of diagnostics stays until the labels change.
    for name in ("cell_similarity", "chains", "composition", "state_trace", "trace"):
        result.uns.pop(name, None)


def _wdmp(result: Result) -> None:
    """Format 1 listed the groups by first appearance, and stored a similarity beside its draws."""
    result.uns["group_order"] = np.arange(len(result.find("groups")))
    for name in ("cell_similarity", "gene_similarity"):
        result.uns.pop(name, None)


def _credible(result: Result) -> None:
    uns, rows = result.uns, result.var.pop("draws_column", None)
    if (summaries := uns.pop("credible", None)) is None or rows is None:
        return
    rows, columns = np.asarray(rows), np.full(summaries["cell_type"].shape[-1], -1)
    columns[rows[rows >= 0]] = np.asarray(result.var["sums_column"])[rows >= 0]
    pack(result, CredibleDifferences(columns, **summaries), "credible")


def _traces(result: Result) -> None:
    """Those of the types follow from the states', and the subgroups' names from obs."""
    names, values = result.find("trace", "names"), result.find("trace", "values")
    genes, table = result.find("state_trace", "genes"), result.find("diagnostics")
    family = np.array([name.partition("[")[0] for name in names])
    others, shape = ~np.isin(family, ["mu", "beta"]), (*values.shape[:2], len(genes))
    effects = values[..., family == "beta"].reshape(*shape, np.sum(family == "beta") // len(genes))
    traces = StoredTraces(
        genes=tuple(genes),
        state_effects=result.find("state_trace", "values"),
        subgroup_effects=np.concatenate([np.zeros((*shape, 1)), effects], axis=-1),
        names=tuple(np.asarray(names)[others]),
        values=values[..., others],
        agreement=dict(zip(table["quantity"][-3:], table["agreement"][-3:], strict=True)),
    )
    pack(result, traces, "traces")


def _states(result: Result) -> None:
    """Each chain had one tree, which cast no doubt on the cells' types."""
    types, linkage = (result.find("state_tree", name) for name in ("state_type", "linkage"))
    result.uns["state_tree"] = result.uns["state_tree"] | {
        "draw_linkages": np.zeros((0, *linkage.shape), np.float32),
        "origin": np.arange(len(types)),
        "fitted_type": types,
        "fitted_subtype": types,
    }
    store_names(result, "cell_state", numbered(len(types)))
    store_names(result, "gene", result.find("sums", "genes"))
    kept = ("counts", "subject", "batch", "n_cells", "size")
    sums = {name: result.find("sums", name) for name in kept}
    result.uns["sums"] = sums | {"label": result.find("sums", "state")}
    result.uns["stamp"] = stamp_of(sums["size"])


def _subjects(result: Result) -> None:
    table = result.find("subjects")
    subgroups = Subgroups(
        point=table["subgroup"].to_numpy().astype(int),
        confidence=table["confidence"].to_numpy(),
        similarity=result.find("subject_similarity"),
    )
    pack(result, subgroups, "subgroups")
    store_names(result, "subject", table.index)
    store_names(result, "subgroup", numbered(subgroups.point.max() + 1))
    del result.uns["subjects"], result.uns["subject_similarity"]
