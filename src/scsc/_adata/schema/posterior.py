"""What a two-level result keeps of the model itself and of its draws."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from numpy.typing import NDArray

from scsc._adata.schema.entries import Entries
from scsc._adata.schema.packing import unpack
from scsc._adata.schema.records import StoredTraces
from scsc._cohort.cells.model import CellModel
from scsc._cohort.subjects.result import SubjectFit

Record = TypeVar("Record")


@dataclass(frozen=True)
class StoredPosterior:
    """It is in the codes of the fit, and stays as it is when the user edits labels."""

    entries: Entries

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
    def has_traces(self) -> bool:
        """Nothing is sampled for a result of ``ingest``."""
        return "traces" in self.entries.uns

    @cached_property
    def traces(self) -> StoredTraces:
        return unpack(self.entries, StoredTraces, "traces")

    def number_of(self, level: str) -> NDArray:
        """For "cell_type" or "subgroup": entry n is the probability that there are n."""
        return self.entries.find(f"n_{level}s")

    def _of_model(self, cls: type[Record], name: str) -> Record:
        if name not in self.entries.uns:
            is_original = self.entries.find("params", "model") == "original"
            maker = "model='original'" if is_original else "scsc 0.1.0"
            raise ValueError(
                f"This needs the fitted model, which a result of {maker} does not hold. Fit again "
                "with scsc.tl.two_level_cluster and its default model."
            )
        return unpack(self.entries, cls, name)
