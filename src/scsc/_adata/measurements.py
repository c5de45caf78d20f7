"""The numbers that W-DMP clusters: an embedding, genes, or numeric columns of obs."""

from __future__ import annotations

from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.blocks import matrix_of, place_of
from scsc._adata.columns import not_found, obs_column, obs_frame
from scsc._adata.embeddings import embedding_key
from scsc._adata.labels import numbers_of
from scsc._adata.lazy import in_memory
from scsc._adata.modality import Data, modality
from scsc._arguments import listed_names

_MOST_DIMENSIONS = 200  # Each component has a full covariance matrix.
_LARGEST_VALUE = 1e150  # Its square must be finite.


class Values(NamedTuple):
    """Rows x columns of finite numbers."""

    matrix: NDArray[np.float64]
    names: list[str]
    genes: NDArray[np.intp] | None = None
    """The columns' positions in var, for ``cluster="genes"``."""
    use_rep: str | None = None
    """The key of obsm that was read, or "X"."""


def read_values(
    data: Data,
    mod: str | None,
    cluster: str,
    use_rep: str | None,
    n_pcs: int | None,
    features: Any,
    layer: str | None,
) -> Values:
    """What the arguments of ``wdmp`` say to cluster."""
    adata = modality(data, mod)
    if features is None and cluster == "obs":
        return _read_embedding(adata, use_rep, n_pcs, layer)
    names = listed_names("features", features)
    if not names:
        raise ValueError(f"features must name what to cluster, as cluster={cluster!r} needs it.")
    if use_rep is not None or n_pcs is not None:
        raise ValueError(
            "Pass features, or use_rep and n_pcs, not both: each says what to cluster."
        )
    if cluster == "genes":
        return _read_genes(adata, names, layer)
    return _read_features(data, mod, names, layer)


def _read_embedding(
    adata: AnnData, use_rep: str | None, n_pcs: int | None, layer: str | None
) -> Values:
    """The first ``n_pcs`` columns of an entry of obsm, or of X."""
    key = "X" if use_rep == "X" else embedding_key(adata.obsm, use_rep or "X_pca")
    if key is None and use_rep is None:
        raise KeyError(
            "obsm['X_pca'] is absent. Run scanpy.pp.pca first, or say what to cluster: use_rep= "
            f"('X' or one of {list(adata.obsm)}), or features= (genes or numeric obs columns)."
        )
    if key is None:
        raise not_found(str(use_rep), "obsm", ["X", *adata.obsm])
    if key != "X" and layer is not None:
        raise ValueError(f"layer={layer!r} has no bearing on obsm[{key!r}]. Pass use_rep='X' too.")
    place = place_of(layer) if key == "X" else f"obsm[{key!r}]"
    source = matrix_of(adata, layer) if key == "X" else in_memory(adata.obsm[key])
    if isinstance(source, pd.DataFrame | pd.Series):
        source = source.to_numpy()
    if len(source.shape) == 1:
        source = source[:, None]
    if len(source.shape) != 2 or source.shape[1] == 0:
        raise ValueError(f"{place} must be a matrix with columns, but has shape {source.shape}.")
    n_dims = n_pcs or source.shape[1]
    if n_dims > source.shape[1]:
        raise ValueError(f"n_pcs={n_pcs}, but {place} has only {source.shape[1]} columns.")
    _check_dimensions(n_dims)
    names = adata.var_names[:n_dims] if key == "X" else [f"{key}_{p + 1}" for p in range(n_dims)]
    matrix = _finite(_columns(source, np.arange(n_dims)), place)
    return _varying(Values(matrix, list(names), use_rep=key))


def _read_features(data: Data, mod: str | None, features: list[str], layer: str | None) -> Values:
    """Genes and numeric obs columns, in the order given."""
    adata, in_obs = modality(data, mod), obs_frame(data, mod).columns
    _check_dimensions(len(features))
    if both := [name for name in features if name in in_obs and name in adata.var_names]:
        raise ValueError(f"{both} name both genes and columns of obs. Rename the columns.")
    if unknown := [name for name in features if name not in in_obs and name not in adata.var_names]:
        guesses = get_close_matches(unknown[0], [*map(str, in_obs), *adata.var_names])
        raise KeyError(
            f"features: {unknown} are neither in var_names nor in obs. Similar names: {guesses}. "
            f"Columns of obs: {list(in_obs)}."
        )
    columns = {
        name: _read_column(obs_column(data, mod, name)) for name in features if name in in_obs
    }
    if genes := [name for name in features if name not in columns]:
        found = _read_genes(adata, genes, layer)
        columns |= {name: found.matrix[:, np.equal(found.names, name)] for name in genes}
    elif layer is not None:
        raise ValueError(f"layer={layer!r} has no bearing on columns of obs. Leave it out.")
    names = [name for name in features for _ in columns[name].T]
    return _varying(Values(np.hstack([columns[name] for name in features]), names))


def _read_column(column: pd.Series) -> NDArray:
    """As a matrix of one column. R's missing integer is no measurement."""
    is_numeric = pd.api.types.is_numeric_dtype(column)
    table = numbers_of(column)[:, None] if is_numeric else column.to_frame()
    return _finite(table, f"obs[{column.name!r}]")


def _read_genes(adata: AnnData, genes: list[str], layer: str | None) -> Values:
    """Genes in the order given. A name that several genes bear stands for all of them."""
    positions, missing = adata.var_names.get_indexer_non_unique(genes)
    if len(missing):
        unknown = [genes[index] for index in missing]
        guesses = get_close_matches(unknown[0], list(adata.var_names))
        raise KeyError(f"features: {unknown} are not in var_names. Similar names: {guesses}.")
    matrix = _finite(_columns(matrix_of(adata, layer), positions), place_of(layer))
    return Values(matrix, list(adata.var_names[positions]), positions)


def _columns(source: Any, positions: NDArray) -> NDArray:
    """Dense columns of a matrix that may be sparse or on disk, where positions must rise."""
    rising, order = np.unique(positions, return_inverse=True)
    chosen = in_memory(source[:, rising])
    return np.asarray(chosen.toarray() if sparse.issparse(chosen) else chosen)[:, order]


def _finite(table: NDArray | pd.DataFrame, place: str) -> NDArray[np.float64]:
    try:
        matrix = np.ascontiguousarray(pd.DataFrame(table).to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError):
        raise TypeError(f"{place} is not numeric, so it cannot be clustered.") from None
    if n_bad := np.count_nonzero(~np.isfinite(matrix).all(axis=1)):
        raise ValueError(
            f"{place} holds NaN or infinite values in {n_bad:,} of {len(matrix):,} rows. "
            "Drop those rows, or fill in the values."
        )
    if max(matrix.max(), -matrix.min()) > _LARGEST_VALUE:
        raise ValueError(f"{place} holds values beyond {_LARGEST_VALUE:g}. Rescale it.")
    return matrix


def _varying(values: Values) -> Values:
    """Without constant columns, which would reward large clusters; one stays if all are."""
    keep = np.flatnonzero(np.ptp(values.matrix, axis=0) > 0).tolist() or [0]
    if len(keep) == len(values.names):
        return values
    names = [values.names[p] for p in keep]
    return values._replace(matrix=np.ascontiguousarray(values.matrix[:, keep]), names=names)


def _check_dimensions(n_dims: int) -> None:
    if n_dims > _MOST_DIMENSIONS:
        raise ValueError(
            f"{n_dims:,} dimensions are too many for full covariance matrices (the limit is "
            f"{_MOST_DIMENSIONS}). Cluster a PCA instead, and limit it with n_pcs=30."
        )
