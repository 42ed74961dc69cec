"""What a ranker is asked: lists for some users, given their histories."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities, Interactions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SCORES_AT_ONCE = 4_000_000  # lists times items, which bounds the memory of scoring
LOW_BITS = 32  # two indexes sort fastest as one number, with the second in these bits
LOW_MASK = 2**LOW_BITS - 1

Horizon = Literal["event", "moment", "future", "gaps"]  # see `Requests`


class HistoryFilter(NamedTuple):
    """The history rows that a ranker reads. An online protocol copies only those into its requests.

    Attributes:
        limit: Keep only the last `limit` of the rows that pass the other conditions.
        item_count: Keep only the rows whose item index is below this.
        distinct: Keep only the first row of each item.
        half_life: In days. With `distinct`, fill `Requests.decayed_counts`.
    """

    limit: int | None = None
    item_count: int | None = None
    distinct: bool = False
    half_life: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Requests:
    """A list to make for each entry of `user`. Nothing here tells which item comes next.

    Attributes:
        user: Shape (requests,). A user may be new to the model, and may have an empty history.
        time: Shape (requests,): when each list is wanted, in nanoseconds since 1970; or None.
        history: The users' earlier events, in time order, one request after another. They are `Ratings`
            if the data has ratings. They may be newer than the model's last fit, and so hold new items.
        starts: Shape (requests + 1,). Request r has the rows from `starts[r]` up to `starts[r + 1]`.
        items: The items that the model has been shown, each of which needs a score.
        horizon: What the lists are for: each user's next "event", the events of the user's next "moment",
            such as a basket, all of the user's "future", or the "gaps" that a random split left in a history.
        decayed_counts: None, unless a `HistoryFilter` has a `half_life`. Then, for each row of `history`, the
            user's number of events with that item, decayed to the time of the user's latest event.
    """

    user: Array
    time: Array | None
    history: Interactions
    starts: Array
    items: Entities
    horizon: Horizon = "future"
    decayed_counts: Array | None = None

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"<Requests: {len(self):,} lists of {self.n_items:,} items>"

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def owner(self) -> Array:
        """The request that each row of `history` belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def matrix(self) -> "csr_array":
        """A sparse float32 matrix of shape (requests, n_items), with a 1 for each item of a history."""
        known = self.history.item < self.n_items
        return binary_matrix(self.owner[known], self.history.item[known], (len(self), self.n_items))

    def __getitem__(self, part: slice) -> Self:
        """Some consecutive requests."""
        first, stop, _ = part.indices(len(self))
        starts = self.starts[first : stop + 1]
        time = None if self.time is None else self.time[part]
        rows = slice(starts[0], starts[-1])
        counts = None if self.decayed_counts is None else self.decayed_counts[rows]
        return type(self)(
            self.user[part], time, self.history[rows], starts - starts[0], self.items, self.horizon, counts
        )

    def copy(self) -> Self:
        """Requests that share no writable memory with these."""
        time = None if self.time is None else self.time.copy()
        history = self.history.copy(tables=False)
        items = self.items.read_only()
        counts = None if self.decayed_counts is None else self.decayed_counts.copy()
        return type(self)(self.user.copy(), time, history, self.starts.copy(), items, self.horizon, counts)


class Histories:
    """Makes requests from events. Each user's rows are kept in time order."""

    def __init__(self, events: Interactions) -> None:
        self.events = events
        self.rows = _by_user_and_time(events)
        self.first = np.r_[0, np.cumsum(np.bincount(events.user))]  # each user's place in `rows`

    def requests(
        self,
        user: Array,
        time: Array | None,
        items: Entities,
        lengths: Array | None = None,
        horizon: Horizon = "future",
    ) -> Requests:
        """A request holds its user's first `lengths` events, or all."""
        first = self.first.take(user, mode="clip")
        if lengths is None:
            lengths = self.first.take(user + 1, mode="clip") - first
        starts, indexes = concatenate_ranges(first, lengths)
        return Requests(user, time, self.events[self.rows[indexes]], starts, items, horizon)


def concatenate_ranges(firsts: Array, lengths: Array) -> tuple[Array, Array]:
    """Concatenate the ranges of `lengths[k]` integers from `firsts[k]`.

    Returns:
        The offset of each range followed by the total length, and the integers.
    """
    offsets = np.r_[0, np.cumsum(lengths)]
    return offsets, np.repeat(firsts - offsets[:-1], lengths) + np.arange(offsets[-1])


def even_batch_size(count: int, most: int) -> int:
    """The size at which the fewest batches of at `most` lists are about equal, so that none is a slow stub.

    >>> even_batch_size(10, 8), even_batch_size(10, 0)
    (5, 1)
    """
    batches = math.ceil(count / max(most, 1))
    return math.ceil(count / batches) if batches else 1


def _by_user_and_time(events: Interactions) -> Array:
    """The numbers of the rows, by user, then by time, and then as they stand."""
    rows = _sorted_pairs(events.user, np.arange(len(events))) & LOW_MASK
    if events.time is None:
        return rows
    user, time = events.user[rows], events.time[rows]
    if ((time[1:] >= time[:-1]) | (user[1:] != user[:-1])).all():  # as is usual, which spares the slower sort
        return rows
    rows = events.time_order()
    return rows[_sorted_pairs(events.user[rows], np.arange(len(events))) & LOW_MASK]


def binary_matrix(row: Array, column: Array, shape: tuple[int, int]) -> "csr_array":
    """A sparse float32 matrix with a 1 at each pair, however often that is given."""
    from scipy.sparse import csr_array  # slow to import

    pairs = _sorted_pairs(row, column)
    is_repeat = pairs[1:] == pairs[:-1]
    if is_repeat.any():
        pairs = pairs[np.r_[True, ~is_repeat]]
    starts = np.searchsorted(pairs, np.arange(shape[0] + 1) << LOW_BITS).astype(np.int32)
    matrix = csr_array((np.ones(len(pairs), np.float32), pairs.astype(np.int32), starts), shape)
    if starts[-1] < len(pairs) or matrix.indices.max(initial=-1) >= shape[1]:  # kernels check no bounds
        raise ValueError(f"an index lies outside the shape {shape}")
    matrix.has_canonical_format = True
    return matrix


def _sorted_pairs(first: Array, second: Array) -> Array:
    """Each pair of indexes as one number, in order. A cast to int32 gives the second back."""
    pairs = np.left_shift(first, LOW_BITS, dtype=np.int64)
    pairs |= second
    pairs.sort()
    return pairs
