"""Users' items in time order, packed into rows with no padding."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions


class Sequences(NamedTuple):
    """Events sorted by user and then by time. An event is known by its place in these arrays."""

    user: Array  # (events,)
    item: Array  # (events,)
    n_items: int

    @classmethod
    def of(cls, events: Interactions) -> Self:
        assert events.time is not None
        order = np.lexsort([events.time, events.user])
        return cls(events.user[order], events.item[order], events.n_items)

    def targets(self) -> Array:
        """The events that can be predicted: all but each user's first."""
        return np.flatnonzero(self.user[1:] == self.user[:-1]) + 1

    def batches(self, targets: Array, shape: tuple[int, int], rng: np.random.Generator) -> Iterator[Array]:
        """Each of `targets` once, in arrays of at most `shape`, which is (rows, length).

        The users are shuffled and laid end to end, and that line is cut into rows. So a row may hold several
        users, and a long history is cut at other places in each epoch.
        """
        n_rows, length = shape
        turn_of_user = rng.permutation(self.user[-1] + 1)
        line = targets[np.argsort(turn_of_user[self.user[targets]], kind="stable")]
        n_full = len(line) // length
        rows, rest = np.split(line, [n_full * length])
        rows = rng.permutation(rows.reshape(n_full, length))
        if len(rest):
            yield rest[None]
        for start in range(0, n_full, n_rows):
            yield rows[start : start + n_rows]


class LeftOut:
    """Tells which negatives are no rivals of an event's item. Its memory is linear in the events.

    They are the item itself and, with `exclude_seen`, the user's earlier items. Those will be in no list,
    so the network need not learn to score them low.
    """

    def __init__(self, sequences: Sequences, exclude_seen: bool) -> None:
        self.sequences = sequences
        self.exclude_seen = exclude_seen
        if exclude_seen:
            _, first = np.unique(sequences.user * sequences.n_items + sequences.item, return_index=True)
            self.meetings = np.sort(first)  # the events in which a user first met an item
            self.first_meeting = np.r_[0, np.cumsum(np.bincount(sequences.user[self.meetings]))]  # by user

    def places(self, events: Array, negatives: Array) -> Array:
        """Places in the flattened array of shape (events, negatives), in the order of its rows."""
        user, item, n_items = self.sequences
        column = np.full(n_items, -1)
        column[negatives] = np.arange(len(negatives))
        row_starts = np.arange(len(events)) * len(negatives)
        if not self.exclude_seen:
            own_column = column[item[events]]
            return (row_starts + own_column)[own_column >= 0]

        users = np.unique(user[events])
        meetings = self.meetings[_ranges(self.first_meeting[users], self.first_meeting[users + 1])]
        meetings = meetings[column[item[meetings]] >= 0]
        starts = np.searchsorted(user[meetings], user[events])
        stops = np.searchsorted(meetings, events, side="right")
        return np.repeat(row_starts, stops - starts) + column[item[meetings]][_ranges(starts, stops)]


def _ranges(starts: Array, stops: Array) -> Array:
    """The numbers from each start up to its stop, one range after another."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
