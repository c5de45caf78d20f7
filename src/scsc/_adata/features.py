"""Which columns of the matrix are genes, and where they stand in var."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.labels import groups_of
from scsc._adata.lazy import column_of

_COLUMN = "feature_types"
_GENES = r"gene[ _]?expression|gex|m?rna|genes?"
_OTHERS = r".*(?:antibod|antigen|hashtag|multiplex|crispr).*|adt|hto|cmo|ab|protein|peaks|atac"


class Genes(NamedTuple):
    """The genes among a matrix's features, in its order."""

    names: pd.Index
    in_matrix: NDArray[np.intp]
    in_var: NDArray[np.intp]
    """Differs only for raw, where it is -1 for the genes that var lacks."""


def read_genes(adata: AnnData, use_raw: bool) -> Genes:
    """Leave out antibodies, hashtags and the like, unless the matrix holds nothing else."""
    names = pd.Index(adata.raw.var_names if use_raw else adata.var_names)
    in_var = match_names(names, adata.var_names)
    if use_raw and _COLUMN in adata.raw.var.columns:
        is_gene = _is_gene(adata.raw.var)
    else:
        is_gene = np.append(_is_gene(adata.var), True)[in_var]
    in_matrix = np.flatnonzero(is_gene) if is_gene.any() else np.arange(len(names))
    return Genes(names[in_matrix], in_matrix, in_var[in_matrix])


def match_names(wanted: pd.Index, names: pd.Index) -> NDArray[np.intp]:
    """The position of each wanted name, or -1. Names that repeat are matched in their order."""
    if wanted.equals(names):
        return np.arange(len(names))
    return _numbered(names).get_indexer(_numbered(wanted))


def _numbered(names: pd.Index) -> pd.MultiIndex:
    codes = pd.Series(pd.factorize(names)[0])
    return pd.MultiIndex.from_arrays([np.asarray(names, object), codes.groupby(codes).cumcount()])


def _is_gene(var: Any) -> NDArray[np.bool_]:
    """A row without a type is a gene, as an outer join leaves those."""
    if _COLUMN not in var.columns:
        return np.ones(var.shape[0], bool)
    codes, names = groups_of(column_of(var, _COLUMN), allow_missing=True, warn=False)
    kinds = pd.Series(names, dtype=object).str.strip().str.lower()
    genes = kinds.str.fullmatch(_GENES).to_numpy(bool)
    if not genes.any():  # The column may hold biotypes, such as "protein_coding".
        genes = ~kinds.str.fullmatch(_OTHERS).to_numpy(bool)
    return np.append(genes, True)[codes]
