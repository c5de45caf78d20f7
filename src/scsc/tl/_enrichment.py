"""Over-representation of gene sets among the genes that were called."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import find_spec

import numpy as np
import pandas as pd

from scsc._adata.gene_sets import read_gene_sets
from scsc._adata.modality import Data, modality
from scsc._adata.symbols import symbols_of
from scsc.get._differential_expression import differential_expression

_LABELS = ["group", "reference", "cell_type"]
_COLUMNS = {
    **dict.fromkeys([*_LABELS, "direction", "gene_set"], object),
    **dict.fromkeys(["overlap", "set_size", "n_called", "n_tested"], int),
    **dict.fromkeys(["odds_ratio", "p_value", "adjusted_p_value"], float),
    "genes": object,
}


def enrichment(
    adata: Data,
    gene_sets: str | os.PathLike[str] | Mapping[str, Iterable[str]] | pd.DataFrame,
    groupby: str,
    *,
    gene_symbols: str | None = None,
    pool: bool = False,
    key: str = "scsc",
    mod: str | None = None,
) -> pd.DataFrame:
    """Find the gene sets that hold more differentially expressed genes than chance would give.

    The genes called up, and those called down, in each comparison go through gseapy's
    hypergeometric test, offline and however many they are. The background is the genes that were
    tested. Needs ``pip install "scsc[enrichment]"``.

    Parameters
    ----------
    adata
        An AnnData or MuData with a fit.
    gene_sets
        The path of a GMT file, a mapping from the name of a set to its genes, or a table with the
        columns ``source`` (set) and ``target`` (gene), as decoupler's; its weights are not used.
        A gene that the object has only in another letter case is matched, with a warning.
    groupby
        As in :func:`scsc.get.differential_expression`.
    gene_symbols
        The column of var that the sets' genes are matched to, in place of ``var_names``. Genes
        that share a symbol count once.
    pool
        Test one list: the genes called in any comparison and either direction, among those tested
        in any, as in section S14 of Wu and Luo's supplement.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    One row per list of called genes and gene set that overlap, by rising p-value. Nothing is
    stored. The table is empty if no gene was called.

    ``group``, ``reference``, ``cell_type``, ``direction``, ``gene_set``
        The list (``direction`` is ``"up"`` or ``"down"``) and the set. With ``pool``, the first
        four are ``"any"``.
    ``overlap``, ``set_size``, ``n_called``, ``n_tested``
        Numbers of tested genes: in both, in the set, in the list, and in all.
    ``odds_ratio``, ``p_value``, ``adjusted_p_value``
        The adjustment is Benjamini and Hochberg's, over all sets with a tested gene.
    ``genes``
        The overlap, joined by semicolons.
    """
    if find_spec("gseapy") is None:
        raise ImportError('Enrichment needs gseapy: pip install "scsc[enrichment]".')
    target = modality(adata, mod)
    table = differential_expression(adata, groupby, key=key, mod=mod)
    table = table.assign(gene=symbols_of(target, table["gene"], gene_symbols))
    sets = read_gene_sets(gene_sets, target, gene_symbols, set(table["gene"]))
    rows = [
        (*labels, *row)
        for labels, called, background in _gene_lists(table[table["lfsr"].notna()], pool)
        for row in _test(set(called), sets, set(background))
    ]
    found = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return found.sort_values("p_value", kind="stable", ignore_index=True)


def _gene_lists(table: pd.DataFrame, pool: bool) -> Iterator[tuple[tuple, pd.Series, pd.Series]]:
    """The labels, the called genes and the background of each list."""
    if pool:
        yield ("any",) * 4, table["gene"][table["significant"]], table["gene"]
        return
    for labels, tested in table.groupby(_LABELS, sort=False, observed=True, dropna=False):
        called = tested[tested["significant"]]
        yield (*labels, "up"), called["gene"][called["log2_fold_change"] > 0], tested["gene"]
        yield (*labels, "down"), called["gene"][called["log2_fold_change"] < 0], tested["gene"]


def _test(genes: set[str], sets: dict[str, set[str]], background: set[str]) -> Iterator[tuple]:
    from gseapy.stats import calc_pvalues
    from scipy.stats import false_discovery_control

    hits = list(zip(*calc_pvalues(genes, sets, background), strict=True)) if genes else []
    # gseapy leaves out the sets with no overlap, but they were tested too.
    p_values = np.ones(sum(not members.isdisjoint(background) for members in sets.values()))
    p_values[: len(hits)] = [hit[1] for hit in hits]
    for hit, adjusted in zip(hits, false_discovery_control(p_values), strict=False):
        name, p_value, odds, overlap, size, shared = hit
        sizes = overlap, size, len(genes), len(background)
        yield name, *sizes, odds, p_value, adjusted, ";".join(sorted(shared))
