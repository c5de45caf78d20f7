"""A stored two-level fit, as tools, getters and plots see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.modality import Data, modality
from scsc._adata.schema.cells import CellCodes, read_cell_codes
from scsc._adata.schema.columns import read_labels
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.genes import StoredGenes
from scsc._adata.schema.labels import Labels, stored_names
from scsc._adata.schema.packing import unpack
from scsc._adata.schema.posterior import StoredPosterior
from scsc._adata.schema.records import States, Subgroups, SumRows
from scsc._adata.schema.slots import TWO_LEVEL, TWO_LEVEL_SLOTS, full_name
from scsc._adata.schema.store import read_result, write_result
from scsc._posterior.types import StateTree, types_by_draw
from scsc._sums import Sums, sum_by


def read_two_level(data: Data, mod: str | None, key: str) -> TwoLevelResult:
    """The two-level fit under ``key``. Cells that belong to another fit are refused at once."""
    return two_level_result(data, mod, key, read_result(modality(data, mod), key, TWO_LEVEL))


def two_level_result(data: Data, mod: str | None, key: str, entries: Entries) -> TwoLevelResult:
    """The same, from entries that have been read."""
    result = TwoLevelResult(data, mod, key, entries)
    entries.find("stamp")
    if "codes" in entries.obsm:
        _ = result.cell_codes
    return result


@dataclass(frozen=True)
class TwoLevelResult:
    """Arrays hold codes, and ``Labels`` their names as obs now has them. All is read on demand.

    Arrays by cell cover the cells at hand; all else describes the whole fit. After ``ingest``,
    some types and states have no cells.
    """

    data: Data
    mod: str | None
    key: str
    entries: Entries
    """A private copy of what is stored, which ``save`` writes back."""

    def save(self) -> None:
        write_result(self.adata, self.key, self.entries, TWO_LEVEL_SLOTS)

    def renewed(self, sums: Sums) -> TwoLevelResult:
        """The result after its entries have changed. ``sums`` spares unpacking them again."""
        renewed = replace(self)
        vars(renewed)["sums"] = sums
        return renewed

    @property
    def adata(self) -> AnnData:
        return modality(self.data, self.mod)

    @property
    def params(self) -> dict[str, Any]:
        return self.entries.find("params")

    @property
    def model(self) -> str:
        return self.params["model"]

    @property
    def resolution(self) -> float:
        return float(self.params["resolution"])

    def own_columns(self, table: Literal["obs", "var"]) -> list[str]:
        """The columns that the fit wrote."""
        return [full_name(self.key, name) for name in getattr(self.entries, table)]

    @property
    def genes(self) -> StoredGenes:
        return StoredGenes(self.adata, self.entries)

    @cached_property
    def posterior(self) -> StoredPosterior:
        return StoredPosterior(self.entries)

    # Names

    def has_level(self, level: str) -> bool:
        return level not in ("lineage", "subtype") or level in self.state_record.levels

    def of_state(self, level: str) -> NDArray:
        """Each state's lineage, cell_type, subtype or cell_state."""
        if not self.has_level(level):
            raise ValueError(
                f"This fit has no {level}s. The default model finds them when it finds the types: "
                "run scsc.tl.two_level_cluster again, without model or cell_type_key."
            )
        return self.state_record.levels[level]

    def codes(self, level: str) -> NDArray:
        """Per cell, its code at a level of the types, or of "subgroup" or "subject"."""
        if level == "subject":
            return self.subject_of_cell
        if level == "subgroup":
            return self.subgroup_of_subject[self.subject_of_cell]
        return self.of_state(level)[self.state_of_cell]

    def labels(self, level: str) -> Labels:
        """The names at one of those levels. Refuses a column that no longer matches the fit."""
        if level not in self._labels:
            self._labels[level] = read_labels(self, level)
        return self._labels[level]

    @property
    def cell_types(self) -> Labels:
        return self.labels("cell_type")

    @property
    def subgroups(self) -> Labels:
        return self.labels("subgroup")

    @property
    def subjects(self) -> Labels:
        return self.labels("subject")

    # Cells

    @cached_property
    def cell_codes(self) -> CellCodes:
        return read_cell_codes(self)

    @property
    def subject_of_cell(self) -> NDArray:
        return self.cell_codes.subject

    @property
    def state_of_cell(self) -> NDArray:
        return self.cell_codes.state

    @property
    def type_of_cell(self) -> NDArray:
        return self.codes("cell_type")

    @property
    def draws(self) -> NDArray:
        """Cells x draws of the state."""
        return self.entries.obsm["draws"]

    @property
    def has_embedding(self) -> bool:
        return "X" in self.entries.obsm

    @property
    def embedding(self) -> NDArray:
        return self.entries.obsm["X"]

    @property
    def cells_at_hand(self) -> NDArray:
        """Per subject."""
        return np.bincount(self.subject_of_cell, minlength=len(self.subgroup_of_subject))

    @property
    def is_whole(self) -> bool:
        """Whether the object holds just the cells that were fitted."""
        return np.array_equal(self.cell_codes.table(self.cells_by_state.shape), self.cells_by_state)

    # States and types

    @cached_property
    def tree(self) -> StateTree:
        return unpack(self.entries, StateTree, "state_tree")

    @cached_property
    def state_record(self) -> States:
        return unpack(self.entries, States, "state_tree")

    @property
    def state_type(self) -> NDArray:
        return self.state_record.state_type

    @property
    def n_types(self) -> int:
        return len(stored_names(self.entries, "cell_type"))

    @property
    def types_as_fitted(self) -> NDArray | None:
        """Each type's code at the time of the fit, or None once types were merged or split."""
        pairs = np.unique(np.column_stack([self.state_type, self.state_record.fitted_type]), axis=0)
        return pairs[:, 1] if len(pairs) == self.n_types == len(set(pairs[:, 1])) else None

    @cached_property
    def types_by_draw(self) -> NDArray:
        """Draws x states: the type that each draw's own tree gives a state."""
        sizes, n_draws = self.cells_by_state.sum(axis=0), self.draws.shape[1]
        return types_by_draw(self.tree, self.resolution, self.state_type, sizes, n_draws)

    def type_draws(self, cells: NDArray) -> NDArray:
        """Draws x some cells. Codes from ``n_types`` up match no reported type."""
        return np.take_along_axis(self.types_by_draw, self.draws[cells].T.astype(np.intp), axis=1)

    # Sums

    @cached_property
    def sums(self) -> Sums:
        """By state."""
        return unpack(self.entries, Sums, "sums")

    @cached_property
    def type_sums(self) -> Sums:
        return self.sums.pooled(self.state_type)

    @cached_property
    def sum_rows(self) -> SumRows:
        return unpack(self.entries, SumRows, "sums")

    @cached_property
    def cells_by_state(self) -> NDArray:
        """Numbers of fitted cells, subjects x states."""
        rows = self.sum_rows
        cells = np.zeros((len(self.subgroup_of_subject), len(self.state_type)), np.int64)
        np.add.at(cells, (rows.subject, rows.label), rows.n_cells)
        return cells

    @property
    def cells_by_type(self) -> NDArray:
        return sum_by(self.state_type, self.cells_by_state.T, self.n_types).T

    # Subjects

    @cached_property
    def subgroup_record(self) -> Subgroups:
        return unpack(self.entries, Subgroups, "subgroups")

    @property
    def subgroup_of_subject(self) -> NDArray:
        return self.subgroup_record.point

    @property
    def subgroup_draws(self) -> NDArray | None:
        """Draws x subjects. Format 1 kept none."""
        posterior = self.posterior
        draws = posterior.subject_fit.draws if posterior.has_model else self.subgroup_record.draws
        return None if draws is None else draws.reshape(-1, draws.shape[-1])

    @property
    def subjects_at_hand(self) -> NDArray:
        """The codes of those that have cells here, in the user's order."""
        order = self.subjects.order
        return order[self.cells_at_hand[order] > 0]

    @cached_property
    def _labels(self) -> dict[str, Labels]:
        return {}
