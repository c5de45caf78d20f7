"""Where to draw the cells."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scsc._adata.columns import not_found, rows_of_modality
from scsc._adata.embeddings import embedding_key
from scsc._adata.lazy import in_memory
from scsc._adata.measurements import read_values
from scsc._adata.modality import Data, modality
from scsc._adata.schema.any_fit import read_fit
from scsc._adata.schema.effects import modelled_rows
from scsc._adata.schema.result import TwoLevelResult
from scsc._adata.schema.slots import full_name
from scsc._adata.schema.wdmp import WdmpResult
from scsc._adata.symbols import symbols_of

_NAMES = {"umap": "UMAP", "tsne": "t-SNE", "pca": "PC"}
_CURE = "Run sc.pp.pca, sc.pp.neighbors and sc.tl.umap, or name an entry of obsm in basis."


class NoEmbeddingError(ValueError):
    """Nothing says where the cells lie."""


class Positions(NamedTuple):
    points: NDArray
    """Cells x 2."""
    labels: list[str]
    """Of the two axes."""


def find_positions(
    data: Data, mod: str | None, key: str, basis: str | None, rows: NDArray, symbols: str | None
) -> Positions:
    """Of some cells: in ``basis``, or else in the best space that the object offers."""
    if basis is not None:
        if (found := _stored(data, mod, basis, rows)) is None:
            raise not_found(basis, "obsm", modality(data, mod).obsm)
        return found
    if found := _stored(data, mod, "X_umap", rows) or _stored(data, mod, "X_tsne", rows):
        return found
    result = read_fit(data, mod, key)
    if not isinstance(result, TwoLevelResult):
        return _clustered_values(data, mod, key, result, rows, symbols)
    if result.has_embedding and result.embedding.shape[1] > 1:
        return find_positions(data, mod, key, full_name(key, "X"), rows, symbols)
    return _stored(data, mod, "X_pca", rows) or _components(result, rows)


def _stored(data: Data, mod: str | None, basis: str, rows: NDArray) -> Positions | None:
    """The first two columns of an entry of obsm, in the modality or else the MuData."""
    adata = modality(data, mod)
    owner = adata if embedding_key(adata.obsm, basis) else data
    if (name := embedding_key(owner.obsm, basis)) is None:
        return None
    if owner is not adata:
        places = pd.Series(np.arange(owner.n_obs), owner.obs_names)
        rows = rows_of_modality(places, data, mod).to_numpy()[rows]
    points = np.asarray(in_memory(owner.obsm[name]))
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError(f"obsm[{name!r}] has fewer than two columns. Choose another basis.")
    label = _NAMES.get(name.removeprefix("X_"), name)
    return Positions(points[rows, :2], [f"{label} 1", f"{label} 2"])


def _clustered_values(
    data: Data, mod: str | None, key: str, result: WdmpResult, rows: NDArray, symbols: str | None
) -> Positions:
    """The first two of the dimensions that W-DMP clustered."""
    params, names = result.params, list(result.features[:2])
    if len(names) < 2:
        if found := _stored(data, mod, "X_pca", rows):
            return found
        raise NoEmbeddingError(f"One dimension was clustered: see scsc.pl.density. Or: {_CURE}")
    if params.use_rep not in (None, "X"):
        return find_positions(data, mod, key, params.use_rep, rows, symbols)
    adata = modality(data, mod)
    layer = params.layer if adata.var_names.isin(names).any() else None
    values = read_values(data, mod, "obs", None, None, names, layer)
    # The reader leaves out what is constant, as it may be in a subset.
    table = pd.DataFrame(dict(zip(values.names, values.matrix[rows].T, strict=True)))
    points = table.reindex(columns=names, fill_value=0).to_numpy()
    return Positions(points, symbols_of(adata, names, symbols))


def _components(result: TwoLevelResult, rows: NDArray) -> Positions:
    """Principal components of the modelled genes, for fits that store no embedding."""
    from sklearn.decomposition import PCA

    adata, layer = result.adata, result.params.get("layer")
    matrix = adata.layers[layer] if layer and layer in adata.layers else adata.X
    genes = modelled_rows(result.genes.type_effects)
    if matrix is None or min(len(rows), len(genes)) < 3:
        raise NoEmbeddingError(f"The object has no embedding, nor the data to make one. {_CURE}")
    rising = np.argsort(rows)  # As files need them.
    values = sparse.csr_array(in_memory(matrix[rows[rising]]), dtype=np.float32)
    if values.data.min(initial=0) >= 0 and not (values.data % 1).any():
        totals = np.maximum(values.sum(axis=1), 1)
        values = (sparse.diags_array(np.median(totals) / totals) @ values).log1p()
    points = PCA(2, svd_solver="arpack", random_state=0).fit_transform(values[:, genes])
    return Positions(points[np.argsort(rising)], ["PC 1, uncorrected", "PC 2, uncorrected"])
