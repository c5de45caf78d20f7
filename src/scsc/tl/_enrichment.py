"""Over-representation of gene sets among the genes that were called."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from scsc.get._differential_expression import differential_expression

if TYPE_CHECKING:
    from scsc._adata.modality import Data

_LABELS = ["group", "reference", "cell_type"]
_COLUMNS = {
    **dict.fromkeys([*_LABELS, "direction", "gene_set"], object),
    **dict.fromkeys(["overlap", "set_size", "n_called", "n_tested"], int),
    **dict.fromkeys(["odds_ratio", "p_value", "adjusted_p_value"], float),
    "genes": object,
}


def enrichment(
    adata: Data,
    gene_sets: str | os.PathLike[str] | Mapping[str, Iterable[str]],
    groupby: str,
    *,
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
        The path of a GMT file, or a mapping from the name of a set to its genes. Names must be
        spelt as in ``var_names``.
    groupby
        As in :func:`scsc.get.differential_expression`.
    key
        The fit's ``key_added``.
    mod
        The modality of a MuData.

    Returns
    -------
    One row per list of called genes and gene set that overlap, by rising p-value. Nothing is
    stored. The table is empty if no gene was called.

    ``group``, ``reference``, ``cell_type``, ``direction``, ``gene_set``
        The list (``direction`` is ``"up"`` or ``"down"``) and the set.
    ``overlap``, ``set_size``, ``n_called``, ``n_tested``
        Numbers of tested genes: in both, in the set, in the list, and in all.
    ``odds_ratio``, ``p_value``, ``adjusted_p_value``
        The adjustment is Benjamini and Hochberg's, over all sets with a tested gene.
    ``genes``
        The overlap, joined by semicolons.
    """
    try:
        import gseapy
    except ImportError as error:
        raise ImportError('Enrichment needs gseapy: pip install "scsc[enrichment]".') from error

    table = differential_expression(adata, groupby, key=key, mod=mod)
    if isinstance(gene_sets, str | os.PathLike):
        gene_sets = gseapy.read_gmt(os.fspath(gene_sets))
    sets = _known_genes(gene_sets, set(table["gene"]))
    rows = []
    for labels, tested in table[table["lfsr"].notna()].groupby(_LABELS, sort=False):
        called, background = tested[tested["significant"]], set(tested["gene"])
        for direction, sign in {"up": 1, "down": -1}.items():
            genes = set(called["gene"][sign * called["log2_fold_change"] > 0])
            rows += [(*labels, direction, *row) for row in _test(genes, sets, background)]
    found = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return found.sort_values("p_value", kind="stable", ignore_index=True)


def _known_genes(gene_sets: Any, known: set[str]) -> dict[str, set[str]]:
    if not isinstance(gene_sets, Mapping) or any(isinstance(s, str) for s in gene_sets.values()):
        raise TypeError("gene_sets must be the path of a GMT file, or map names to lists of genes.")
    sets = {str(name): known.intersection(map(str, genes)) for name, genes in gene_sets.items()}
    if not any(sets.values()):
        raise ValueError(
            f"No gene of gene_sets is among the tested genes, which look like {sorted(known)[:3]}. "
            "Use sets with the same species and kind of name (symbols or Ensembl ids)."
        )
    return sets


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
