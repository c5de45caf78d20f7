"""Gene symbols, for objects whose var_names are ids."""

from collections.abc import Iterable
from difflib import get_close_matches

import pandas as pd
from anndata import AnnData

from scsc._adata.columns import not_found
from scsc._adata.labels import groups_of
from scsc._adata.lazy import column_of


def _gene_tables(adata: AnnData) -> list[pd.DataFrame]:
    """var and, as a fit with ``use_raw`` names its genes too, that of raw."""
    return [adata.var] if adata.raw is None else [adata.var, adata.raw.var]


def symbols_by_gene(adata: AnnData, gene_symbols: str | None) -> pd.Series:
    """The column ``gene_symbols`` by gene name. A gene without a symbol goes by its name."""
    tables = _gene_tables(adata)
    names = pd.Index([name for table in tables for name in table.index], dtype=object).unique()
    if gene_symbols is None:
        return names.to_series()
    if not isinstance(gene_symbols, str):
        raise TypeError(f"gene_symbols names a column of var, not a {type(gene_symbols).__name__}.")
    columns = [column_of(table, gene_symbols) for table in tables if gene_symbols in table.columns]
    if not columns:
        raise not_found(gene_symbols, "var", adata.var.columns)
    symbols: dict[str, str] = {}
    for column in reversed(columns):
        codes, texts = groups_of(column, allow_missing=True, warn=False)
        symbols |= dict(zip(column.index[codes >= 0], texts[codes[codes >= 0]], strict=True))
    return pd.Series([symbols.get(name, name) for name in names], names, dtype=object)


def symbols_of(adata: AnnData, genes: Iterable[str], gene_symbols: str | None) -> list[str]:
    """What to call each of these genes."""
    symbols = symbols_by_gene(adata, gene_symbols).to_dict()
    return [symbols.get(gene, gene) for gene in genes]


def gene_named(adata: AnnData, wanted: str, gene_symbols: str | None) -> str:
    """The name in var of the gene that has this symbol, or this name."""
    symbols = symbols_by_gene(adata, gene_symbols)
    names = symbols.index[symbols == wanted]
    if len(names) > 1:
        raise ValueError(f"{wanted!r} is the symbol of {list(names)}. Pass one of these instead.")
    if len(names) == 1:
        return names[0]
    if wanted in symbols.index:
        return wanted
    guess = "".join(f" Did you mean {name!r}?" for name in get_close_matches(wanted, symbols, 1))
    place = "var_names" if gene_symbols is None else f"var[{gene_symbols!r}]"
    raise KeyError(f"{wanted!r} is not in {place}.{symbol_advice(adata, {wanted}) or guess}")


def symbol_advice(adata: AnnData, wanted: set[str]) -> str:
    """A sentence that names the column of var with most of these genes, if one has any."""
    folded = {gene.casefold() for gene in wanted}
    folded -= set(map(str.casefold, symbols_by_gene(adata, None)))
    n_found = {
        name: len(folded.intersection(map(str.casefold, symbols_by_gene(adata, name))))
        for table in _gene_tables(adata)
        for name in table.columns
        if isinstance(name, str) and table[name].dtype.kind not in "bf"
    }
    best = max(n_found, key=n_found.__getitem__, default=None)
    return f" Pass gene_symbols={best!r}." if best and n_found[best] else ""
