"""Limit the thread pools of BLAS, OpenMP and PyTorch, also when several Python threads do so concurrently."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_active_limits: list[int] = []  # of all threads
# Each process-wide thread count from before the first active limit, by the library's path or "torch".
_original_counts: dict[str, int] = {}
_shared_pools: dict[str, Any] = {}
_is_nested = ContextVar("is_nested", default=False)


@contextmanager
def limit_library_threads(count: int) -> Iterator[None]:
    """Limit the libraries that are already imported to `count` threads.

    A pool that the whole process shares, such as OpenBLAS's, gets the lowest of the active limits, and is
    restored when the last of them ends.
    """
    controller = ThreadpoolController()
    with ExitStack() as stack:
        with _lock:
            _active_limits.append(count)
            stack.callback(_remove_limit, count, controller)
            if torch := sys.modules.get("torch"):  # threadpoolctl cannot see the MKL inside it
                # Its count is per thread, but a new thread starts with the one that any thread set last.
                current = torch.get_num_threads()
                original = _original_counts.setdefault("torch", current)
                stack.callback(torch.set_num_threads, current if _is_nested.get() else original)
                torch.set_num_threads(count)
            stack.callback(_is_nested.reset, _is_nested.set(True))
            for pool in controller.lib_controllers:
                if _is_thread_local(pool):
                    stack.callback(pool.set_num_threads, pool.num_threads)
                    pool.set_num_threads(count)
                else:
                    _original_counts.setdefault(pool.filepath, pool.num_threads)
                    _shared_pools[pool.filepath] = pool
            _resize_shared_pools(controller)
        yield


def _is_thread_local(pool: Any) -> bool:
    return pool.internal_api in ("openmp", "mkl") or getattr(pool, "threading_layer", None) == "openmp"


def _remove_limit(count: int, controller: ThreadpoolController) -> None:
    with _lock:
        _active_limits.remove(count)
        _resize_shared_pools(controller)
        if not _active_limits:
            _original_counts.clear()
            _shared_pools.clear()


def _resize_shared_pools(controller: ThreadpoolController) -> None:
    # threadpoolctl lets only the thread that last resized OpenBLAS do so again, until a limiter exits there.
    with controller.select(filepath=[]).limit():
        for filepath, pool in _shared_pools.items():
            pool.set_num_threads(min(_active_limits, default=_original_counts[filepath]))
