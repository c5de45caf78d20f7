"""The AnnData that a call works on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

from anndata import AnnData, settings

if TYPE_CHECKING:
    from mudata import MuData

Data: TypeAlias = "AnnData | MuData"


def modality(data: Data, mod: str | None) -> AnnData:
    """The AnnData itself, or the modality ``mod`` of a MuData."""
    if isinstance(data, AnnData):
        if mod is not None:
            raise ValueError(f"mod={mod!r} needs a MuData, but this is an AnnData. Leave mod out.")
        return data
    modalities = getattr(data, "mod", None)
    if not isinstance(modalities, Mapping):
        raise TypeError(f"Expected an AnnData or a MuData, not {type(data).__name__}.")
    if mod is None and len(modalities) == 1:
        (mod,) = modalities
    if mod is None:
        raise ValueError(f"Choose a modality of the MuData: pass mod=, one of {list(modalities)}.")
    if mod not in modalities:
        raise KeyError(f"mod={mod!r} is not a modality. Choose one of {list(modalities)}.")
    return modality(modalities[mod], None)


def copy_of(data: Data) -> Data:
    """The object that ``copy=True`` returns. Backed counts are loaded; the file is not touched."""
    with settings.override(check_uniqueness=False):  # The user has been told of duplicate names.
        if not data.isbacked:
            return data.copy()
        if isinstance(data, AnnData):
            return data.to_memory(copy=True)
    raise ValueError("A backed MuData cannot be copied. Pass copy=False, or load it into memory.")
