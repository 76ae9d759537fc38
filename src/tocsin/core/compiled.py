"""The one way to compile a kernel, and the notice that a first run is compiling."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code on disk.

    The cache misses edits to a callee in another file, so a kernel stays in one file with its callees.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("tocsin."):
            self.said = True
            logging.getLogger("tocsin").info("Compiling for this machine. This happens once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
