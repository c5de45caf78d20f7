"""The one place that sets numba's options."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Without "nnan" and "ninf": the samplers use -inf for impossible moves and reject NaN.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    return _cached(_compile(nogil=True)(function))


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so skips reference counts that threads fight over."""
    return _cached(_compile(nogil=True, _nrt=False)(function))


def routine(function: Callable[..., Any]) -> Any:
    """``inline`` for the helpers of lean kernels.

    Left as a call, a helper may round differently once it has been loaded from the cache.
    """
    return _compile(_nrt=False, forceinline=True, no_cpython_wrapper=True)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper into the kernels that call it."""
    return _compile(forceinline=True, no_cpython_wrapper=True)(function)


def _compile(**options: Any) -> Any:
    return numba.njit(**_OPTIONS, **options)


def _cached(compiled: Any) -> Any:
    try:
        compiled.enable_caching()
    except RuntimeError:  # No writable folder: compile in every process.
        return compiled
    return compiled


class _CompileNotice(event.Listener):
    """Tell the user, once, why the first call is slow."""

    shown = False

    def on_start(self, event: Any) -> None:
        if not self.shown and event.data["dispatcher"].py_func.__module__.startswith("scsc."):
            self.shown = True
            print("scsc: compiling the sampler; later runs load it from disk.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
