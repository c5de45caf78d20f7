"""Embeddings under either of scanpy's names: "X_pca", or "pca" with its version 2 preset."""

from collections.abc import Container


def embedding_key(obsm: Container[str], name: str) -> str | None:
    """The key of obsm that is ``name``, or else ``name`` with or without its "X_"."""
    return next((key for key in (name, f"X_{name}", name.removeprefix("X_")) if key in obsm), None)
