"""A result's entries by short name, and the slots of an AnnData that hold them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from anndata import AnnData

from scsc._adata.lazy import column_of, in_memory
from scsc._adata.schema.slots import container, full_name, slot_label

CONCAT_ADVICE = (
    "anndata.concat keeps a result only for subsets of one fit, and only with merge='same' and "
    "uns_merge='same'."
)


@dataclass
class Entries:
    """By short name, as in ``slots.py``."""

    obs: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    var: dict[str, Any] = field(default_factory=dict)
    varm: dict[str, Any] = field(default_factory=dict)
    uns: dict[str, Any] = field(default_factory=dict)
    """The contents of ``uns[key]``."""
    beside: dict[str, Any] = field(default_factory=dict)
    """Entries for ``uns["<key>_<name>"]``, where scanpy looks for them."""
    colours: dict[str, Sequence[str]] = field(default_factory=dict)
    """By column of obs, in the order of its categories. A new column has none otherwise."""
    obs_as_read: dict[str, Any] = field(default_factory=dict, repr=False)
    """The columns that ``read_result`` gave out. Written back as they are, they keep colours."""

    def find(self, *path: str) -> Any:
        """An entry of ``uns``, by the names that lead to it."""
        node = self.uns
        for name in path:
            if name not in node:
                raise self.incomplete(name)
            node = node[name]
        return node

    @staticmethod
    def incomplete(name: str) -> KeyError:
        return KeyError(f"The result in uns lacks {name!r}. {CONCAT_ADVICE} Run the tool again.")


class OnDemand(dict[str, Any]):
    """Loads an entry of a lazy object when it is first asked for. Dictionaries are copied."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        super().__init__(entries)
        self.unread = set(entries)

    def __getitem__(self, name: str) -> Any:
        if name in self.unread and name in self:
            self.unread.remove(name)
            self[name] = in_memory(super().__getitem__(name))
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: str, *default: Any) -> Any:
        return in_memory(super().pop(name, *default))


class SlotEntries(OnDemand):
    """The entries of one slot, which explain themselves when the user has removed one."""

    def __init__(self, adata: AnnData, key: str, slot: str, names: Sequence[str]) -> None:
        stored, found = container(adata, slot), {}
        for name in names:
            if (full := full_name(key, name)) in stored:
                found[name] = column_of(stored, full) if slot in ("obs", "var") else stored[full]
        super().__init__(found)
        self.slot, self.key, self.removed = slot, key, set(names) - set(found)

    def __missing__(self, name: str) -> Any:
        place = slot_label(self.slot, full_name(self.key, name))
        if name not in self.removed:
            raise KeyError(f"{place} is missing: the fit under key={self.key!r} does not write it.")
        raise KeyError(
            f"{place} is missing: it was removed or renamed. {CONCAT_ADVICE} Restore it, or run "
            "the tool again."
        )
