"""Ties the cells at hand to a stored fit.

``obsm["<key>_codes"]`` holds a stamp of the fit, and the codes of each cell's subject, state and
batches. It follows the cells through subsets and concatenation, whatever happens to obs.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scsc._adata.columns import obs_column
from scsc._adata.labels import find_labels, groups_of
from scsc._adata.schema.entries import Entries
from scsc._adata.schema.labels import stored_names
from scsc._adata.schema.packing import narrow

if TYPE_CHECKING:
    from scsc._adata.schema.result import TwoLevelResult

_FOREIGN = (
    "This object holds cells that are not from the fit under key={!r}, as after anndata.concat of "
    "different fits. Run scsc.tl.two_level_cluster on all of them, or map new subjects onto one "
    "fit with scsc.tl.ingest."
)


class CellCodes(NamedTuple):
    """Per cell."""

    subject: NDArray
    state: NDArray
    batch: NDArray
    """Cells x batch columns. Format 1 has none, whatever its batches."""

    def table(self, shape: tuple[int, ...]) -> NDArray:
        """Numbers of cells, subjects x states."""
        pairs = self.subject * shape[1] + self.state
        return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def stamp_of(*arrays: NDArray) -> int:
    """A number of 16 bits, never zero, that tells fits apart."""
    return zlib.crc32(b"".join(values.tobytes() for values in arrays)) % (2**16 - 1) + 1


def store_cell_codes(entries: Entries, codes: CellCodes) -> None:
    stamp = np.full(len(codes.state), entries.uns["stamp"], np.uint16)
    entries.obsm["codes"] = np.column_stack([stamp, *map(narrow, codes)])


def read_cell_codes(result: TwoLevelResult) -> CellCodes:
    if (stored := result.entries.obsm.get("codes")) is None:
        return _codes_by_name(result)
    if (stored[:, 0] != result.entries.find("stamp")).any():
        raise ValueError(_FOREIGN.format(result.key))
    stored = np.asarray(stored)  # The arrays of a view fail in ufunc.at.
    return CellCodes(stored[:, 1].astype(np.intp), stored[:, 2].astype(np.intp), stored[:, 3:])


def _codes_by_name(result: TwoLevelResult) -> CellCodes:
    """For format 1, and for objects that have lost their obsm."""
    columns = {
        "subject": obs_column(result.data, result.mod, result.params["subject_key"]),
        "cell_state": result.entries.obs["cell_state"],
    }
    found = []
    for level, column in columns.items():
        groups = groups_of(column, allow_missing=True, warn=False)
        codes = find_labels(groups.names, stored_names(result.entries, level))
        found.append(np.append(codes, -1)[groups.codes])
        if (found[-1] < 0).any():
            raise ValueError(
                f"obs[{column.name!r}] holds labels that were not fitted, such as "
                f"{str(column.iloc[found[-1].argmin()])!r}. Restore the column, or run "
                "scsc.tl.two_level_cluster again."
            )
    cells = CellCodes(found[0], found[1], np.zeros((len(found[0]), 0), np.uint8))
    if (cells.table(result.cells_by_state.shape) > result.cells_by_state).any():
        raise ValueError(_FOREIGN.format(result.key))
    return cells
