"""Share one piece of work among threads, and hold the numerical libraries to a number of them.

A library's threads add in an order that depends on their number, so by default it gets one. Our own threads
work on parts that share no sum, and so may take whatever cores are free without changing a result.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.library_threads import limit_library_threads

Part = TypeVar("Part")
Result = TypeVar("Result")

# Rows are dealt out in rounds of one range for each thread. Later ranges are shorter, so that the threads end
# together, though one be held up.
ROUNDS = 3
SHRINKAGE = 0.35  # a range's cost, over that of one in the round before
MOST_HELPERS = 1024  # past any machine's cores; a thread is started only when none is idle


@cache
def available_cores() -> int:
    """Those that this process may run on, or fewer if OMP_NUM_THREADS says so."""
    import loky  # it knows of containers' quotas

    stated = os.environ.get("OMP_NUM_THREADS", "")
    return min(loky.cpu_count(), int(stated) if stated.isdecimal() and int(stated) else sys.maxsize)


# A function, since a worker's share of the cores grows as the other workers finish.
thread_count: ContextVar[Callable[[], int]] = ContextVar("thread_count", default=available_cores)


@contextmanager
def limited_threads(count: int | None) -> Iterator[None]:
    """Give `count` threads to `in_parallel` and to the libraries that are already imported.

    With None, the libraries get one, and `in_parallel` keeps those that it has.
    """
    with ExitStack() as stack:
        if count:
            stack.callback(thread_count.reset, thread_count.set(lambda: count))
        stack.enter_context(limit_library_threads(count or 1))
        yield


def in_parallel(
    work: Callable[[Part], Result], parts: Sequence[Part], most: int = sys.maxsize
) -> list[Result]:
    """`work` on each part, in at `most` so many threads. It must free the GIL, as kernels and NumPy do.

    >>> in_parallel(np.sum, [[1, 2], [3]])
    [np.int64(3), np.int64(3)]
    """
    count = min(len(parts), most, thread_count.get()()) if len(parts) > 1 else 1
    if count == 1:
        return [work(part) for part in parts]
    context = copy_context()  # it holds NumPy's handling of errors too
    context.run(thread_count.set, lambda: 1)
    waiting = iter(list(enumerate(parts)))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def take_parts() -> None:
        for place, part in waiting:
            try:
                results[place] = context.copy().run(work, part)
            except BaseException as error:
                errors[place] = error
                deque(waiting, maxlen=0)  # no further part starts

    helpers = [_helpers(os.getpid()).submit(take_parts) for _ in range(count - 1)]
    take_parts()
    wait([helper for helper in helpers if not helper.cancel()])
    if errors:
        raise errors[min(errors)]
    return [results[place] for place in range(len(parts))]


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """They are kept, since to start threads takes most of a millisecond. A forked process needs its own."""
    return ThreadPoolExecutor(MOST_HELPERS)


def in_ranges(
    work: Callable[[int, int], object],
    costs: Array,
    least_cost: float,
    beside: Sequence[Callable[[], object]] = (),
) -> None:
    """Call `work(first, stop)` on ranges of rows. No row may depend on another.

    Args:
        costs: Shape (rows,): how long each row takes, in any unit.
        least_cost: What is worth a thread, in that unit: about a millisecond's work.
        beside: Other jobs, which the same threads do first.
    """
    total = costs.sum()
    count = int(total // least_cost)
    threads = thread_count.get()() if count > 1 else 1
    if threads == 1:
        for job in beside:
            job()
        work(0, len(costs))
        return
    ends = np.cumsum(SHRINKAGE ** (np.arange(min(count, ROUNDS * threads)) // threads))
    cuts = np.searchsorted(np.cumsum(costs), total * ends[:-1] / ends[-1], side="right")
    ranges = pairwise([0, *cuts.tolist(), len(costs)])
    jobs: list[Callable[[], object]] = [*beside, *(partial(work, *rows) for rows in ranges)]
    in_parallel(lambda job: job(), jobs)
