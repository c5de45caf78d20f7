"""Which genes and rows ``pl.effects`` shows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsc import get
from scsc._adata.comparisons import SHARED_NAME
from scsc._adata.schema.effects import (
    effects_beyond_var,
    effects_from_sums,
    pool_effects,
    type_weights,
)
from scsc._adata.schema.result import TwoLevelResult
from scsc.pl._colours import Colouring, of_fitted
from scsc.pl._comparisons import describe, least_change, rows_with, sentence, title_of
from scsc.pl._gene_by_subject import column_of_gene
from scsc.pl._labels import TITLES
from scsc.pl._samples import types_with_cells

_GENES_IN_ALL, _MOST_PER_GROUP = 50, 15
_LEAST_EFFECT = 0.05
_NO_GENES = "This subset holds none of the fitted genes. Use the full object."


class Effects(NamedTuple):
    values: pd.DataFrame
    """Rows x genes, in log2. Without rows, the note says why."""
    unit: str = "Log2 fold change"
    title: str = ""
    note: str = ""
    called: NDArray | None = None
    highest_in: Colouring | None = None


def type_effects(result: TwoLevelResult, genes: list[str], n_genes: int | None) -> Effects:
    """The types that have cells, against their mean."""
    labels, types = result.cell_types, types_with_cells(result)
    stored = pd.DataFrame(np.array(result.genes.type_effects, float), result.adata.var_names)
    table = _named_genes(result, stored, genes)[types] if genes else stored[types].dropna()
    if table.empty:
        raise ValueError(_NO_GENES)
    if not genes:
        table = table.iloc[
            _exclusive_genes(table.to_numpy(), n_genes or _default_number(len(types)))
        ]
    levels, index = table.to_numpy(), pd.Index(labels.names[types], name=TITLES["cell_type"])
    if len(types) == 1:
        return Effects(pd.DataFrame(levels.T / np.log(2), index, table.index), "Log2 expression")
    changes = (levels - levels.mean(axis=1, keepdims=True)) / np.log(2)
    owners = of_fitted(result.data, result.mod, "Highest in", labels, types[levels.argmax(axis=1)])
    return Effects(pd.DataFrame(changes.T, index, table.index), highest_in=owners)


def _named_genes(result: TwoLevelResult, stored: pd.DataFrame, genes: list[str]) -> pd.DataFrame:
    """Genes x types, with those that were not modelled taken from the sums."""
    weights, rows = type_weights(result), np.flatnonzero(stored.index.isin(genes))
    others = rows[stored.iloc[rows].isna().all(axis=1)]
    stored.iloc[others] = pool_effects(effects_from_sums(result, others), weights)
    if absent := [gene for gene in dict.fromkeys(genes) if gene not in stored.index]:
        columns = np.array([column_of_gene(result, gene) for gene in absent])
        of_raw = pool_effects(effects_beyond_var(result, columns), weights)
        stored = pd.concat([stored, pd.DataFrame(of_raw, absent)])
    return stored.loc[genes]


def tested_effects(
    result: TwoLevelResult, groupby: str, cell_type: object, genes: list[str], n_genes: int | None
) -> Effects:
    """The comparisons of a stored test that could be made."""
    table = get.differential_expression(result.data, groupby, key=result.key, mod=result.mod)
    if table.empty:
        raise ValueError(_NO_GENES)
    groups = table["group"].unique()
    if cell_type is not None or len(groups) > 1:
        table = rows_with(table, "cell_type", SHARED_NAME if cell_type is None else cell_type)
    first, tested = table.iloc[0], table[table["lfsr"].notna()]
    if tested.empty:
        return Effects(pd.DataFrame(), note=sentence(first["note"]))

    if len(groups) > 1:
        row, name = "group", ""
        place = "" if first["cell_type"] == SHARED_NAME else f", in type {first['cell_type']}"
        title = title_of(groupby, f"each against {first['reference']}{place}")
    else:
        row, name = "cell_type", TITLES["cell_type"]
        title = title_of(groupby, describe(first["group"], first["reference"]))
    rows, has_calls = tested[row].unique(), tested["significant"].any()
    note = "Dots mark calls." if has_calls else "No gene is called."
    if not genes:
        genes = _top_calls(tested, n_genes or _default_number(len(groups) + 1))
    chosen = tested[tested["gene"].isin(genes)].sort_values("lfsr").drop_duplicates([row, "gene"])
    wide = chosen.assign(called=chosen["significant"].astype(float)).pivot(
        index=row, columns="gene", values=["log2_fold_change", "called"]
    )
    values, called = (
        (wide[part] if len(wide) else pd.DataFrame()).reindex(index=rows, columns=genes)
        for part in ("log2_fold_change", "called")
    )
    if values.isna().to_numpy().any():
        note += " Grey was not tested."
    return Effects(values.rename_axis(name), title=title, note=note, called=called.eq(1).to_numpy())


def _default_number(n_groups: int) -> int:
    return int(np.clip(_GENES_IN_ALL // n_groups, 1, _MOST_PER_GROUP))


def _exclusive_genes(levels: NDArray, n_genes: int) -> NDArray:
    """Rows of genes x types: type by type, those that are highest in it."""
    # On the log1p scale, a large fold change between two tiny means counts for little.
    ranked = np.sort(np.logaddexp(0, levels), axis=1)
    lead = ranked[:, -1] - (ranked[:, -2] if levels.shape[1] > 1 else 0)
    owners = levels.argmax(axis=1)
    order = np.lexsort([-lead, owners])
    rank = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    differs = (np.ptp(levels, axis=1) > _LEAST_EFFECT) | (levels.shape[1] == 1)
    return order[(rank < n_genes) & (differs[order] | (rank == 0))]


def _top_calls(tested: pd.DataFrame, n_genes: int) -> list[str]:
    """The genes that rise in each group, then those that fall; without calls, the surest."""
    if tested["significant"].any():
        best = tested[tested["significant"]]
        best = best.iloc[np.argsort(-least_change(best).to_numpy(), kind="stable")]
    else:
        best = tested.sort_values(["p_value", "lfsr"], kind="stable")
    best, groups = best.drop_duplicates("gene"), pd.Index(tested["group"].unique())
    owner = np.where(best["log2_fold_change"] > 0, groups.get_indexer(best["group"]), len(groups))
    best = best.assign(owner=owner).groupby("owner").head(n_genes)
    return list(best.sort_values("owner", kind="stable")["gene"])
