"""Turns a Python function into machine code, on first use and with a cache on disk."""

import hashlib
import inspect
import logging
import threading
from collections.abc import Callable
from functools import cache, partial, wraps
from types import FunctionType
from typing import Any

_log = logging.getLogger("msped")
_lock = threading.Lock()
_kernels: dict[Callable[..., Any], Any] = {}


def kernel(function: Any = None, *, fused: bool = False) -> Any:
    """Decorate a serial loop over arrays: it is compiled by numba and releases the GIL.

    A kernel may call plain functions, which are compiled with it and stay usable from Python.
    numba is imported by the first call, so commands that need no kernel start quickly.
    `fused` allows fused multiply-adds, which change the last bit of a sum of products.
    """
    if function is None:
        return partial(kernel, fused=fused)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if function not in _kernels:
            with _lock:
                if function not in _kernels:
                    _kernels[function] = _wrap(function, fused)
        return _kernels[function](*arguments)

    return call


def _wrap(function: FunctionType, fused: bool) -> Any:
    import numba

    _announce_compiling()
    helpers = _helpers(function)
    for helper in helpers:
        _register(helper)
    # numba's cache watches only the kernel's own file, so the helpers' text joins the cache's name.
    digest = hashlib.sha256("".join(map(inspect.getsource, helpers)).encode()).hexdigest()
    function.__qualname__ += f"_{digest[:8]}"
    flags = {"contract"} if fused else False
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=flags)


def _helpers(function: FunctionType) -> list[FunctionType]:
    """The plain functions that `function` calls by a global name, and those that they call."""
    names = (function.__globals__.get(name) for name in function.__code__.co_names)
    called = [value for value in names if isinstance(value, FunctionType)]
    return called + [deeper for helper in called for deeper in _helpers(helper)]


@cache
def _register(helper: FunctionType) -> None:
    from numba.extending import register_jitable

    register_jitable(forceinline=True, error_model="numpy")(helper)


@cache
def _announce_compiling() -> None:
    """Log one line when the first of our kernels turns out not to be in the cache."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, started: Any) -> None:
            if not self.said and started.data["dispatcher"].py_func in _kernels:
                self.said = True
                _log.info("Compiling kernels for this machine. Later runs start at once.")

        def on_end(self, ended: Any) -> None:
            """The interface asks for this; there is nothing to say."""

    event.register("numba:compile", Announcer())
