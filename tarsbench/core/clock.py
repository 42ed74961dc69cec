"""A clock that times a model's work without the one-off cost of compiling and loading its kernels."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Clock:
    """A clock that can be paused. Pauses that overlap, as those of two threads may, count once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_pauses = 0
        self._paused_at = 0.0
        self._seconds_left_out = 0.0

    def now(self) -> float:
        """The time in seconds from an arbitrary start, less all finished pauses."""
        return time.perf_counter() - self._seconds_left_out

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the time spent in this block out of `now`."""
        with self._lock:
            if self._open_pauses == 0:
                self._paused_at = time.perf_counter()
            self._open_pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_pauses -= 1
                if self._open_pauses == 0:
                    self._seconds_left_out += time.perf_counter() - self._paused_at


_CLOCK = _Clock()
now = _CLOCK.now
paused = _CLOCK.paused
