"""A stored two-level fit, as tools, getters and plots see it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from scsc._adata.entries import Result
from scsc._adata.modality import Data, modality
from scsc._adata.schema.cells import CellCodes, read_cell_codes, read_labels, stored_names
from scsc._adata.schema.labels import Labels
from scsc._adata.schema.packing import unpack
from scsc._adata.schema.records import SLOTS, TOOL, States, StoredTraces, Subgroups, SumRows
from scsc._adata.store import read_result, write_result
from scsc._cohort.cells.model import CellModel
from scsc._cohort.subjects.result import SubjectFit
from scsc._differential.result import CredibleDifferences
from scsc._posterior.types import StateTree, types_by_draw
from scsc._sums import Sums

Record = TypeVar("Record")


def read_two_level(data: Data, mod: str | None, key: str) -> TwoLevelResult:
    """The two-level fit under ``key``. Cells that belong to another fit are refused at once."""
    return two_level_result(data, mod, key, read_result(modality(data, mod), key, TOOL))


def two_level_result(data: Data, mod: str | None, key: str, entries: Result) -> TwoLevelResult:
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
    entries: Result
    """A private copy of what is stored, which ``save`` writes back."""

    def save(self) -> None:
        write_result(self.adata, self.key, self.entries, SLOTS)

    def renewed(self, sums: Sums | None = None) -> TwoLevelResult:
        """The result after its entries have changed. ``sums`` spares unpacking them again."""
        renewed = replace(self)
        if sums is not None:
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
        return [f"{self.key}_{name}" for name in getattr(self.entries, table)]

    # Names

    def has_level(self, level: str) -> bool:
        return level not in ("lineage", "subtype") or self._stored_level(level) is not None

    def of_state(self, level: str) -> NDArray:
        """Each state's lineage, cell_type, subtype or cell_state."""
        if not self.has_level(level):
            raise ValueError(
                f"This fit has no {level}s. The default model finds them when it finds the types: "
                "run scsc.tl.two_level_cluster again, without model or cell_type_key."
            )
        return self._stored_level(level)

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
    def states(self) -> Labels:
        return self.labels("cell_state")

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
    def embedding(self) -> NDArray | None:
        return self.entries.obsm.get("X")

    def required_embedding(self) -> NDArray:
        """As ``embedding``, but says what to do if it is missing."""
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
    def state_origin(self) -> NDArray:
        return self.state_record.origin

    @property
    def fitted_type(self) -> NDArray:
        return self.state_record.fitted_type

    @property
    def fitted_subtype(self) -> NDArray:
        return self.state_record.fitted_subtype

    @property
    def n_types(self) -> int:
        return len(stored_names(self.entries, "cell_type"))

    @property
    def types_as_fitted(self) -> NDArray | None:
        """Each type's code at the time of the fit, or None once types were merged or split."""
        pairs = np.unique(np.column_stack([self.state_type, self.fitted_type]), axis=0)
        return pairs[:, 1] if len(pairs) == self.n_types == len(set(pairs[:, 1])) else None

    @cached_property
    def types_by_draw(self) -> NDArray:
        """Draws x states: the type that each draw's own tree gives a state."""
        sizes, n_draws = self.cells_by_state.sum(axis=0), self.draws.shape[1]
        return types_by_draw(self.tree, self.resolution, self.state_type, sizes, n_draws)

    def type_draws(self, cells: NDArray) -> NDArray:
        """Draws x some cells. Codes from ``n_types`` up match no reported type."""
        return np.take_along_axis(self.types_by_draw, self.draws[cells].T.astype(np.intp), axis=1)

    # Sums and genes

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
        return self.cells_by_state @ np.eye(self.n_types, dtype=np.int64)[self.state_type]

    @property
    def genes(self) -> NDArray:
        """The names of the sums' columns, at the time of the fit."""
        return stored_names(self.entries, "gene")

    @property
    def has_sums_column(self) -> bool:
        return "sums_column" in self.entries.var

    @property
    def sums_column(self) -> NDArray:
        """Per gene of var, its column of the sums, or -1."""
        return np.nan_to_num(np.asarray(self.entries.var["sums_column"], float), nan=-1).astype(int)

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

    # Subjects

    @cached_property
    def subgroup_record(self) -> Subgroups:
        return unpack(self.entries, Subgroups, "subgroups")

    @property
    def subgroup_of_subject(self) -> NDArray:
        return self.subgroup_record.point

    @property
    def subgroup_confidence(self) -> NDArray:
        return self.subgroup_record.confidence

    @property
    def subgroup_draws(self) -> NDArray | None:
        """Draws x subjects. Format 1 kept none."""
        draws = self.subject_fit.draws if self.has_model else self.subgroup_record.draws
        return None if draws is None else draws.reshape(-1, draws.shape[-1])

    @property
    def subjects_at_hand(self) -> NDArray:
        """The codes of those that have cells here, in the user's order."""
        order = self.subjects.order
        return order[self.cells_at_hand[order] > 0]

    # The models' own records

    @property
    def has_model(self) -> bool:
        """Whether ``cell_model`` and ``subject_fit`` are there."""
        return "subject_fit" in self.entries.uns

    @cached_property
    def subject_fit(self) -> SubjectFit:
        return self._of_model(SubjectFit, "subject_fit")

    @cached_property
    def cell_model(self) -> CellModel:
        return self._of_model(CellModel, "cell_model")

    @property
    def model_genes(self) -> NDArray:
        """The names of ``cell_model.genes``."""
        return stored_names(self.entries, "model_gene")

    @property
    def has_traces(self) -> bool:
        """Nothing is sampled for a result of ``ingest``."""
        return "traces" in self.entries.uns

    @cached_property
    def traces(self) -> StoredTraces:
        return unpack(self.entries, StoredTraces, "traces")

    @property
    def credible(self) -> CredibleDifferences | None:
        """The original model's summaries of its draws, for types as in ``types_as_fitted``."""
        if "credible" not in self.entries.uns or not self.subgroup_record.as_fitted:
            return None
        return unpack(self.entries, CredibleDifferences, "credible")

    @property
    def count_posteriors(self) -> dict[str, NDArray]:
        """For "cell_type" and "subgroup": entry n is the probability that there are n."""
        return {level: self.entries.find(f"n_{level}s") for level in ("cell_type", "subgroup")}

    @cached_property
    def _labels(self) -> dict[str, Labels]:
        return {}

    def _stored_level(self, level: str) -> Any:
        record = self.state_record
        return {
            "lineage": record.state_lineage,
            "cell_type": record.state_type,
            "subtype": record.state_subtype,
            "cell_state": np.arange(len(record.state_type)),
        }[level]

    def _of_model(self, cls: type[Record], name: str) -> Record:
        if name not in self.entries.uns:
            maker = "model='original'" if self.model == "original" else "scsc 0.1.0"
            raise ValueError(
                f"This needs the fitted model, which a result of {maker} does not hold. Fit again "
                "with scsc.tl.two_level_cluster and its default model."
            )
        return unpack(self.entries, cls, name)
