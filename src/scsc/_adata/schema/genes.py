"""What a two-level result holds by gene."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.features import match_names
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.labels import stored_names


@dataclass(frozen=True)
class StoredGenes:
    """Arrays over var cover the genes at hand."""

    adata: AnnData
    entries: Entries

    @property
    def summed(self) -> NDArray:
        """The names of the sums' columns, at the time of the fit."""
        return stored_names(self.entries, "gene")

    @property
    def modelled(self) -> NDArray:
        """The same for the genes in the model of the cells."""
        return stored_names(self.entries, "model_gene")

    @property
    def sums_column(self) -> NDArray:
        """Per gene of var, its column of the sums, or -1."""
        return np.nan_to_num(np.asarray(self.entries.var["sums_column"], float), nan=-1).astype(int)

    @property
    def renamed(self) -> NDArray:
        """As ``summed``, but a gene that is still in var has the name that it has there now."""
        names = self.summed.copy()
        if "sums_column" in self.entries.var:
            columns = self.sums_column
            names[columns[columns >= 0]] = self.adata.var_names[columns >= 0]
        return names

    @property
    def current(self) -> NDArray:
        """What tables call the sums' columns."""
        return self.summed if self.are_raw else self.renamed

    @property
    def are_raw(self) -> bool:
        """Whether tables report the genes of raw rather than those of var."""
        return bool(self.entries.find("params").get("use_raw")) and self.adata.raw is not None

    @property
    def reported(self) -> tuple[pd.Index, NDArray]:
        """Those genes, and their columns of the sums or -1."""
        if not self.are_raw:
            return self.adata.var_names, self.sums_column
        names = pd.Index(self.adata.raw.var_names)
        return names, match_names(names, pd.Index(self.summed))

    @property
    def type_effects(self) -> NDArray:
        """Genes of var x types."""
        return self.entries.varm["cell_type_effects"]

    @property
    def subgroup_effects(self) -> NDArray:
        """Genes of var x subgroups."""
        return self.entries.varm["subgroup_effects"]

    def top_markers(self, n: int) -> list[NDArray]:
        """By type, up to ``n`` genes that are higher in it than in the others."""
        markers = self.entries.beside["markers"]
        names, scores = markers["names"][:n], markers["scores"][:n]
        return [names[field][scores[field] > 0] for field in names.dtype.names]
