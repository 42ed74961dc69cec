"""The decorators that compile a function with Numba.

Python calls a `kernel`. The others, `helper`, `inline` and `substep`, are for what kernels call.
None of them changes how Numba treats anyone else's functions.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from tarsbench.core import clock
from tarsbench.models.compiled.cache import KernelCache

_OPTIONS: dict[str, Any] = {
    # No flag assumes finite numbers, so that divergence shows.
    "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels never allocate, and without reference counts a slice of an array is free.
    "_nrt": False,
}


class _Library(JITCodeLibrary):
    """A kernel that calls only its own copies of its helpers.

    Those are optimised once more, and so may round otherwise. Numba would bind a call to the first copy that
    the process has met, which differs between the run that compiles and those that load.
    """

    def _finalize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


class _Compiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _Library(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


class _Kernel(CPUDispatcher):
    """What `numba.njit` returns, with our cache, and with compilation kept off the clock."""

    def __init__(self, function: Callable[..., Any]) -> None:
        options = {"nopython": True, "nogil": True, **_OPTIONS}
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)
        self._cache = KernelCache(function)

    def compile(self, signature: Any) -> Any:
        """Load the kernel for these types of arguments from the cache, or else compile it."""
        with clock.paused():
            return super().compile(signature)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point, and keep it in the user's cache folder."""
    return function if numba.config.DISABLE_JIT else _Kernel(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper so small, or so hot, that a call would cost more than its work."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def substep(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a named part of one longer function. Numba pastes it there, and never compiles it alone.

    With one caller, that compiles sooner than `inline`, which optimises all that it calls once more.
    """
    return numba.njit(no_cpython_wrapper=True, inline="always", **_OPTIONS)(function)
