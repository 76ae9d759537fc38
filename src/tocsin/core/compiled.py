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


def borrowing_kernel(function: Function) -> Function:
    """A `kernel` that makes no arrays, and so need not count references to those that it is lent.

    The counting is atomic, and costs more than the work when small steps pass arrays to one another.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def borrowing_step(function: Function) -> Function:
    """A part of a `borrowing_kernel`. Python cannot call it, which makes it quicker to compile."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("tocsin."):
            self.said = True
            logging.getLogger("tocsin").info("Compiling for this machine. This happens once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
