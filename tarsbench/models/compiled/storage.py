"""Arrays that grow as users and items arrive. An owner is the user or item that some rows belong to."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import inline
from tarsbench.models.compiled.lanes import LANES
from tarsbench.models.compiled.linalg import padded_zeros

UNLIMITED = 2**62  # beyond any count, with room left in an int64


def grown(array: Array, length: int) -> Array:
    """`array` with at least `length` rows, the new ones zero. Doubling keeps single updates cheap."""
    if length <= len(array):
        return array
    shape = (max(length, 2 * len(array)), *array.shape[1:])
    is_padded = array.dtype == np.float32 and array.ndim > 1 and array.shape[-1] % LANES == 0
    larger = padded_zeros(*shape) if is_padded else np.zeros(shape, array.dtype)
    larger[: len(array)] = array
    return larger


@record("Lists", capacity="room", allocated="used")
class RaggedIndex(NamedTuple):
    """Where each owner's list lies in some shared columns: `count[owner]` rows from `start[owner]`."""

    start: Array  # (owners,)
    count: Array  # type: ignore[assignment]  # (owners,)
    capacity: Array  # (owners,): the count that a list can reach before it must move
    allocated: Array  # (1,): the rows given out so far


def empty_index() -> RaggedIndex:
    return RaggedIndex(
        start=np.zeros(0, np.int64),
        count=np.zeros(0, np.int64),
        capacity=np.zeros(0, np.int64),
        allocated=np.zeros(1, np.int64),
    )


def reserve(
    index: RaggedIndex, columns: list[Array], owners: Array, max_count: int = UNLIMITED
) -> tuple[RaggedIndex, list[Array]]:
    """Make room for one more row for each entry of `owners`, but for at most `max_count` rows in a list.

    A list that outgrows its capacity moves to the end of the columns. Use only the returned index and
    columns afterwards.
    """
    extra = np.bincount(owners)
    start = grown(index.start, len(extra))
    count = grown(index.count, len(extra))
    capacity = grown(index.capacity, len(extra))

    growing = np.flatnonzero(extra)
    needed = np.minimum(count[growing] + extra[growing], max_count)
    is_full = needed > capacity[growing]
    moving = growing[is_full]
    old_rows = _all_rows(start[moving], count[moving])

    capacity[moving] = np.minimum(np.maximum(needed[is_full], 2 * capacity[moving]), max_count)
    start[moving] = index.allocated + np.cumsum(capacity[moving]) - capacity[moving]
    allocated = index.allocated + capacity[moving].sum()
    new_rows = _all_rows(start[moving], count[moving])

    columns = [grown(column, allocated.item()) for column in columns]
    for column in columns:
        column[new_rows] = column[old_rows]
    return RaggedIndex(start, count, capacity, allocated), columns


def packed(index: RaggedIndex, columns: list[Array]) -> tuple[RaggedIndex, list[Array]]:
    """The same lists with no spare rows. Columns that have none are not copied."""
    count = np.trim_zeros(index.count, "b")
    total = count.sum(keepdims=True)
    if len(columns[0]) == total:
        return index, columns
    rows = _all_rows(index.start, index.count)
    start = np.cumsum(count) - count
    return RaggedIndex(start, count.copy(), count.copy(), total), [column[rows] for column in columns]


def _all_rows(start: Array, count: Array) -> Array:
    """`start[k], ..., start[k] + count[k] - 1` for each k, joined."""
    rows_before = np.cumsum(count) - count
    return np.repeat(start - rows_before, count) + np.arange(count.sum())


@inline
def list_bounds(index: RaggedIndex, owner: int) -> tuple[int, int]:
    """The start and the stop of an owner's rows. An unknown owner has none."""
    if owner >= len(index.count):
        return 0, 0
    return index.start[owner], index.start[owner] + index.count[owner]


@inline
def first_after(times: Array, start: int, stop: int, time: float) -> int:
    """The first row from `start` that is later than `time`, or `stop`. The times between are sorted."""
    low = start
    high = stop
    while low < high:
        middle = (low + high) // 2
        if times[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low
