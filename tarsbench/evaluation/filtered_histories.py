"""Build a plan's requests from only the history rows that the model reads.

An online protocol makes a request for each event, so copying whole histories takes time quadratic in a
user's number of events.
"""

from functools import cached_property

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities
from tarsbench.core.requests import LOW_BITS, Histories, HistoryFilter, Horizon, Requests, concatenate_ranges
from tarsbench.core.units import DAY
from tarsbench.models.compiled.jit import kernel


class FilteredHistories:
    """The histories of all of a plan's lists under one filter. A position is an index into `histories.rows`.

    Args:
        histories: Every user's rows.
        users: Shape (lists,): each list's user.
        lengths: Shape (lists,): the length of each list's unfiltered history.
        history_filter: Selects the rows.

    Attributes:
        lengths: Shape (lists,): the length of each list's filtered history.
    """

    def __init__(
        self, histories: Histories, users: Array, lengths: Array, history_filter: HistoryFilter
    ) -> None:
        self.histories = histories
        self.users = users
        self.filter = history_filter
        starts = histories.first.take(users, mode="clip")
        self.stop_positions = stops = starts + lengths
        self.rows = histories.rows
        if history_filter.distinct or history_filter.item_count is not None:
            is_kept = np.ones(len(self.rows), bool)
            if history_filter.distinct:
                is_kept &= self._first_positions == np.arange(len(self.rows))
            if history_filter.item_count is not None:
                is_kept &= histories.events.item[self.rows] < history_filter.item_count
            self.positions = np.flatnonzero(is_kept)
            self.rows = self.rows[is_kept]
            kept_before = np.r_[0, np.cumsum(is_kept)]
            starts, stops = kept_before[starts], kept_before[stops]
        self.lengths = (stops - starts).clip(0, history_filter.limit)
        self.starts = stops - self.lengths  # indexes into `self.rows`

    def build_requests(
        self, batch: slice, times: Array | None, items: Entities, horizon: Horizon
    ) -> Requests:
        """Build the requests of the lists in `batch`. The other arguments are fields of `Requests`."""
        offsets, indexes = concatenate_ranges(self.starts[batch], self.lengths[batch])
        history = self.histories.events[self.rows[indexes]]
        counts = None
        if self.filter.half_life is not None:
            stops = np.repeat(self.stop_positions[batch], self.lengths[batch])
            counts = self._compute_decayed_counts(self.positions[indexes], stops)
        return Requests(self.users[batch], times, history, offsets, items, horizon, counts)

    def _compute_decayed_counts(self, first_positions: Array, stops: Array) -> Array:
        """Count each pair's events before its entry of `stops`, decayed to the last event before that."""
        keys, days, counts = self._running_counts
        latest = np.searchsorted(keys, first_positions << LOW_BITS | stops) - 1
        return counts[latest] * np.exp2((days[latest] - self._days[stops - 1]) / self.filter.half_life)

    @cached_property
    def _first_positions(self) -> Array:
        """For each position, the first one with the same user and item."""
        events, rows = self.histories.events, self.histories.rows
        pairs = (events.user * events.n_items + events.item)[rows]
        _, first_positions, pair_index = np.unique(pairs, return_index=True, return_inverse=True)
        return first_positions[pair_index]

    @cached_property
    def _days(self) -> Array:
        assert self.histories.events.time is not None
        return self.histories.events.time[self.histories.rows] / DAY

    @cached_property
    def _running_counts(self) -> tuple[Array, Array, Array]:
        """For all events, sorted by pair and position: that sort key, the day, and the pair's count then."""
        positions = np.argsort(self._first_positions, kind="stable")
        first_positions, days = self._first_positions[positions], self._days[positions]
        is_repeat = positions != first_positions
        decays = np.exp2(np.where(is_repeat, np.roll(days, 1) - days, -np.inf) / self.filter.half_life)
        counts = np.empty(len(days))
        _accumulate_counts(counts, decays)
        return first_positions << LOW_BITS | positions, days, counts


@kernel
def _accumulate_counts(counts: Array, decays: Array) -> None:
    count = 0.0
    for index in range(len(counts)):
        count = count * decays[index] + 1
        counts[index] = count
