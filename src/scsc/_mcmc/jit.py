"""The one place that sets numba's options."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from scsc._mcmc.cache import SourceCache, note_source

# Without "nnan" and "ninf": the samplers use -inf for impossible moves and reject NaN.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    return _cached(_compile(function, nogil=True))


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so skips reference counts that threads fight over."""
    return _cached(_compile(function, nogil=True, _nrt=False))


def routine(function: Callable[..., Any]) -> Any:
    """``inline`` for the helpers of lean kernels.

    Left as a call, a helper may round differently once it has been loaded from the cache.
    """
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper into the kernels that call it."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    note_source(function.__module__)
    return numba.njit(**_OPTIONS, **options)(function)


def _cached(compiled: Any) -> Any:
    with suppress(RuntimeError):  # No writable folder: compile in every process.
        compiled._cache = SourceCache(compiled.py_func)
    return compiled
