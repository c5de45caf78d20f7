"""Results of earlier formats, brought up to date as they are read. The object is not changed."""

from __future__ import annotations

import numpy as np

from scsc._adata.schema.cells import stamp_of
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.labels import numbered, store_names
from scsc._adata.schema.old_tests import migrate_tests
from scsc._adata.schema.packing import pack
from scsc._adata.schema.records import StoredTraces, Subgroups
from scsc._differential.result import CredibleDifferences


def migrate(entries: Entries) -> None:
    """Bring a result that has just been read to the current format."""
    if entries.uns["format_version"] > 1:
        return
    if entries.uns["params"]["tool"] == "wdmp":
        _wdmp(entries)
        return
    migrate_tests(entries)
    for step in (_credible, _traces, _states, _subjects):
        step(entries)
    # The table of diagnostics stays until the labels change.
    for name in ("cell_similarity", "chains", "composition", "state_trace", "trace"):
        entries.uns.pop(name, None)


def _wdmp(entries: Entries) -> None:
    """Format 1 listed the groups by first appearance, and stored a similarity beside its draws."""
    entries.uns["group_order"] = np.arange(len(entries.find("groups")))
    entries.varm["expression"] = None
    for name in ("cell_similarity", "gene_similarity"):
        entries.uns.pop(name, None)


def _credible(entries: Entries) -> None:
    uns, rows = entries.uns, entries.var.pop("draws_column", None)
    if (summaries := uns.pop("credible", None)) is None or rows is None:
        return
    rows, columns = np.asarray(rows), np.full(summaries["cell_type"].shape[-1], -1)
    columns[rows[rows >= 0]] = np.asarray(entries.var["sums_column"])[rows >= 0]
    pack(entries, CredibleDifferences(columns, **summaries), "credible")


def _traces(entries: Entries) -> None:
    """Those of the types follow from the states', and the subgroups' names from obs."""
    names, values = entries.find("trace", "names"), entries.find("trace", "values")
    genes, table = entries.find("state_trace", "genes"), entries.find("diagnostics")
    family = np.array([name.partition("[")[0] for name in names])
    others, shape = ~np.isin(family, ["mu", "beta"]), (*values.shape[:2], len(genes))
    effects = values[..., family == "beta"].reshape(*shape, np.sum(family == "beta") // len(genes))
    traces = StoredTraces(
        genes=tuple(genes),
        state_effects=entries.find("state_trace", "values"),
        subgroup_effects=np.concatenate([np.zeros((*shape, 1)), effects], axis=-1),
        names=tuple(np.asarray(names)[others]),
        values=values[..., others],
        agreement=dict(zip(table["quantity"][-3:], table["agreement"][-3:], strict=True)),
    )
    pack(entries, traces, "traces")


def _states(entries: Entries) -> None:
    """Each chain had one tree, which cast no doubt on the cells' types."""
    types, linkage = (entries.find("state_tree", name) for name in ("state_type", "linkage"))
    entries.uns["state_tree"] = entries.uns["state_tree"] | {
        "draw_linkages": np.zeros((0, *linkage.shape), np.float32),
        "origin": np.arange(len(types)),
        "fitted_type": types,
        "fitted_subtype": types,
    }
    store_names(entries, "cell_state", numbered(len(types)))
    store_names(entries, "gene", entries.find("sums", "genes"))
    kept = ("counts", "subject", "batch", "n_cells", "size")
    sums = {name: entries.find("sums", name) for name in kept}
    entries.uns["sums"] = sums | {"label": entries.find("sums", "state")}
    entries.uns["stamp"] = stamp_of(sums["size"])


def _subjects(entries: Entries) -> None:
    table = entries.find("subjects")
    subgroups = Subgroups(
        point=table["subgroup"].to_numpy().astype(int),
        confidence=table["confidence"].to_numpy(),
        similarity=entries.find("subject_similarity"),
    )
    pack(entries, subgroups, "subgroups")
    store_names(entries, "subject", table.index)
    store_names(entries, "subgroup", numbered(subgroups.point.max() + 1))
    del entries.uns["subjects"], entries.uns["subject_similarity"]
