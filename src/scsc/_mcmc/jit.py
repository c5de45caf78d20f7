"""The one place that sets numba's options."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Without "nnan" and "ninf": the samplers use -inf for impossible moves and reject NaN.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # No writable folder: compile in every process.
        return compiled
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper into the kernels that call it."""
    return numba.njit(
        fastmath=_FAST_MATH, error_model="numpy", forceinline=True, no_cpython_wrapper=True
    )(function)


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
