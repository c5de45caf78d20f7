"""A disk cache for kernels that goes stale whenever a source that they can reach changes.

numba's own cache looks only at the kernel's file, though helpers and constants from other files are
compiled into the kernel. Here the names of the cache's files hold a digest of the kernel's module
and of all that it imports from the package, directly or not. In the name, the digest also keeps
numba from unpickling a stale index, which fails if a class in it has moved.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from numba import types
from numba.core import caching

# Parsing the modules would add a tenth of a second to each process. ruff bans the forms that this
# pattern misses: relative imports, and several imports on a line.
_IMPORT = re.compile(r"\n *(?:from (\S+) import (\([^)]*\)|.*)|import (\S+))")


class _Source(NamedTuple):
    digest: bytes
    imports: frozenset[str]
    """Dotted names within the package; those that are no modules have no source."""


_sources: dict[str, _Source] = {}


def note_source(module: str) -> None:
    """Remember a module as it is being imported: its file may change while the process lives."""
    _sources[module] = _read(module)


def _read(module: str) -> _Source:
    package, *parts = module.split(".")
    stems = [Path(root, *parts) for root in getattr(sys.modules.get(package), "__path__", ())]
    for stem in stems:
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                return _parse(path.read_text(encoding="utf-8"), package)
    return _Source(b"", frozenset())


@cache
def _parse(text: str, package: str) -> _Source:
    names = set()
    for parent, members, module in _IMPORT.findall("\n" + text):
        names |= {parent or module, *(f"{parent}.{name}" for name in re.findall(r"\w+", members))}
    own = frozenset(name for name in names if name.partition(".")[0] == package)
    return _Source(hashlib.sha256(text.encode()).digest(), own)


def source_digest(module: str) -> str:
    """A digest of a module and of every module of its package that its imports lead to."""
    reached, pending = set(), {module}
    while pending:
        name = pending.pop()
        reached.add(name)
        if name not in _sources:
            note_source(name)
        pending |= _sources[name].imports - reached
    digests = b"".join(_sources[name].digest for name in sorted(reached))
    return hashlib.sha256(digests).hexdigest()[:16]


class _Files(caching.CompileResultCacheImpl):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.module = Path(function.__code__.co_filename).stem
        self.digest = source_digest(function.__module__)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return super().get_filename_base(f"{fullname}-{self.digest}", abiflags)


class SourceCache(caching.FunctionCache):
    """Raises RuntimeError if no folder is writable."""

    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk is no reason to lose a fit.
            for path in Path(self.cache_path).glob(f"{self._impl.module}.*.nb[ic]"):
                if self._impl.digest not in path.name:
                    path.unlink(missing_ok=True)
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # A kernel can be handed a named tuple from a module that it does not import.
        return *super()._index_key(signature, codegen), _field_names(signature)


def _field_names(members: Any) -> tuple:
    nested = (member for member in members if isinstance(member, types.BaseTuple))
    return *getattr(members, "fields", ()), *map(_field_names, nested)


@cache
def _announce_compiling() -> None:
    print("scsc: compiling the sampler; later runs load it from disk.", file=sys.stderr)
