"""Gene sets from a file, a table or a mapping, spelt as the object spells its genes."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from scsc._adata.gmt import read_gmt
from scsc._adata.symbols import symbol_advice, symbols_by_gene


def read_gene_sets(
    gene_sets: Any, adata: AnnData, gene_symbols: str | None, tested: set[str]
) -> dict[str, set[str]]:
    """Each set's genes among ``tested``, which are symbols if ``gene_symbols`` is given."""
    own = tested.union(symbols_by_gene(adata, gene_symbols))
    if isinstance(gene_sets, str | os.PathLike):
        sets, notes = read_gmt(gene_sets, {gene.casefold() for gene in own})
    else:
        sets, notes = _from_memory(gene_sets), []
    members = set().union(*sets.values())
    respelt = {old: new for old, new in _other_case(members, own).items() if new in tested}
    sets = {name: {respelt.get(gene, gene) for gene in sets[name]} & tested for name in sets}
    if not any(sets.values()):
        advice = " Use sets with the same species and kind of name (symbols or Ensembl ids)."
        raise ValueError(
            f"No gene of gene_sets, such as {sorted(members)[:3]}, is among the tested genes, "
            f"such as {sorted(tested)[:3]}.{symbol_advice(adata, members - own) or advice}"
        )
    if respelt:
        example = min(respelt)
        notes.append(
            f"{len(respelt):,} genes of gene_sets were matched in another letter case, such as "
            f"{example!r} to {respelt[example]!r}. If the sets are of another species, this is "
            "only a rough guess at the orthologues."
        )
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return sets


def _from_memory(gene_sets: Any) -> dict[str, set[str]]:
    if isinstance(gene_sets, pd.DataFrame):
        if not {"source", "target"} <= set(gene_sets.columns):
            raise ValueError(
                "A table of gene sets needs the columns 'source' (the set) and 'target' (a gene), "
                f"but has {list(gene_sets.columns)}. Rename its columns."
            )
        gene_sets = dict(iter(gene_sets.groupby("source", observed=True)["target"]))
    if not isinstance(gene_sets, Mapping) or not all(
        isinstance(genes, Iterable) and not isinstance(genes, str) for genes in gene_sets.values()
    ):
        raise TypeError(
            "gene_sets must be the path of a GMT file, a table with the columns 'source' and "
            "'target', or map names to lists of genes."
        )
    return {
        str(name): {_as_text(gene) for gene in genes if not pd.isna(gene)}
        for name, genes in gene_sets.items()
    }


def _as_text(gene: object) -> str:
    """Numbers, such as Entrez ids, become floats in a column with a missing value."""
    return f"{gene:.0f}" if isinstance(gene, float) else str(gene).strip()


def _other_case(members: set[str], own: set[str]) -> dict[str, str]:
    """The object's spelling of the members that it has only in one other letter case."""
    n_spellings = Counter(gene.casefold() for gene in own)
    spelling = {gene.casefold(): gene for gene in own}
    return {
        gene: spelling[gene.casefold()]
        for gene in members - own
        if n_spellings[gene.casefold()] == 1
    }
