import pytest

from scsc._adata.embeddings import embedding_key


@pytest.mark.parametrize(
    ("keys", "name", "expected"),
    [
        (["pca"], "X_pca", "pca"),
        (["X_umap"], "umap", "X_umap"),
        (["pca", "X_pca"], "X_pca", "X_pca"),
        (["pca", "X_pca"], "pca", "pca"),
        (["pca"], "X_umap", None),
    ],
)
def test_either_of_scanpys_names_is_found(keys, name, expected):
    assert embedding_key(keys, name) == expected
