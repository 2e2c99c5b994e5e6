"""Turns a Python function into machine code, on first use and with a cache on disk."""

import hashlib
import inspect
import logging
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from types import FunctionType
from typing import Any

_log = logging.getLogger("msped")
_lock = threading.Lock()
_kernels: dict[Callable[..., Any], Any] = {}


def kernel(function: Any = None, *, fused: bool = False) -> Any:
    """Decorate a serial loop over arrays: it is compiled by numba and releases the GIL.

    A kernel may call plain functions that allocate nothing; they stay usable from Python.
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
        if isinstance(helper, FunctionType):
            _register(helper)
    # The sources join the cache's name. numba watches only the kernel's own file, and after an
    # interrupted save its index can point to the code of an older version.
    modules = [sys.modules[name] for name in sorted({f.__module__ for f in (function, *helpers)})]
    digest = hashlib.sha256("".join(map(inspect.getsource, modules)).encode()).hexdigest()
    function.__qualname__ += f"_{digest[:8]}"
    flags = {"contract"} if fused else False
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath=flags)
    with suppress(RuntimeError):  # No folder can be written, not even the user's cache.
        compiled.enable_caching()
    return compiled


def _helpers(function: FunctionType) -> list[Any]:
    """The functions and intrinsics that `function` calls by a global name, directly or not."""
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    plain = [value for value in named if isinstance(value, FunctionType)]
    intrinsics = [value for value in named if callable(value) and hasattr(value, "__wrapped__")]
    return plain + intrinsics + [deeper for helper in plain for deeper in _helpers(helper)]


@cache
def _register(helper: FunctionType) -> None:
    from numba.extending import register_jitable

    # Without _nrt=False, each call would count references to its arrays, with atomic operations.
    register_jitable(forceinline=True, error_model="numpy", _nrt=False)(helper)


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
