"""Rankers that count events: all of them, the recent ones, or the user's own. They all learn online."""

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, PositiveFloat

from tarsbench.core.interactions import Interactions
from tarsbench.core.model import ModelParams, Ranker
from tarsbench.core.requests import HistoryFilter, Requests
from tarsbench.core.units import DAY
from tarsbench.models.compiled.jit import kernel
from tarsbench.models.compiled.storage import grown


class Popular(Ranker):
    """The items with the most events, the same for everyone."""

    history_limit: int | None = 0

    def fit(self, events: Interactions) -> None:
        # Each event has a weight, and an item's score is the binary logarithm of their sum.
        self.log_counts = np.zeros(0)
        self.origin: int | None = None  # the first time, from which weights grow
        self.update(events.in_time_order())

    def update(self, events: Interactions) -> None:
        self._learn(events, np.zeros(0, np.int64), 0)

    def score_items(self, requests: Requests) -> Array:
        return self._finish(np.tile(self.log_counts[: requests.n_items], (len(requests), 1)), requests)

    def score_stream(self, events: Interactions, requests: Requests, visible: Array) -> Array:
        return self._finish(self._learn(events, visible, requests.n_items), requests)

    def _learn(self, events: Interactions, visible: Array, n_items: int) -> Array:
        """Learn `events`. Return the counts as they stood after each number of them in `visible`."""
        known = len(self.log_counts)
        self.log_counts = grown(self.log_counts, max(events.n_items, n_items))
        self.log_counts[known:] = -np.inf
        snapshots = np.empty((len(visible), n_items))
        _count(snapshots, self.log_counts, events.item, self._log_weights(events), visible)
        return snapshots

    def _log_weights(self, events: Interactions) -> Array:
        return np.zeros(len(events))

    def _finish(self, log_counts: Array, requests: Requests) -> Array:
        return log_counts


class Trending(Popular):
    """The items with the most recent events: each event's weight halves in a fixed time.

    In place of every old weight decaying, each new one is larger, which gives the same order.
    """

    class Params(ModelParams):
        half_life: PositiveFloat = Field(7, description="Days in which an event's weight halves")

    needs_time = True

    def _log_weights(self, events: Interactions) -> Array:
        if events.time is None or not len(events):
            return np.zeros(len(events))
        if self.origin is None:
            self.origin = int(events.time[0])
        return (events.time / DAY - self.origin / DAY) / self.params.half_life


class Repeat(Trending):
    """The user's own items, by their decayed counts, and then the trending ones. For `seen: include`."""

    class Params(Trending.Params):
        own_half_life: PositiveFloat = Field(180, description="The same for the user's own events")

    history_limit = None

    def remarks(self, events: Interactions) -> list[str]:
        if self.seen == "include":
            return []
        return ["seen=exclude removes the user's items, so it ranks like `trending`; set seen=include"]

    def get_history_filter(self) -> HistoryFilter:
        """Select one row for each item, with its decayed count."""
        return HistoryFilter(distinct=True, half_life=self.params.own_half_life)

    def _finish(self, log_counts: Array, requests: Requests) -> Array:
        history, owner = requests.history, requests.owner
        weights = requests.decayed_counts
        if weights is None:
            assert history.time is not None
            # Counted back from the user's newest event, so that the weights are at most 1.
            newest = history.time[requests.starts[owner + 1] - 1]
            weights = np.exp2((history.time / DAY - newest / DAY) / self.params.own_half_life)
        known = history.item < requests.n_items
        own = np.zeros(log_counts.shape)
        np.add.at(own, (owner[known], history.item[known]), weights[known])
        # Own items score above 0 and the others below, since a count's arc tangent is under 2.
        return np.where(own > 0, own, np.arctan(log_counts) - 2)


@kernel
def _count(snapshots: Array, log_counts: Array, item: Array, log_weights: Array, visible: Array) -> None:
    taken = 0
    for n in range(len(item) + 1):
        while taken < len(visible) and visible[taken] == n:
            for k in range(snapshots.shape[1]):
                snapshots[taken, k] = log_counts[k]
            taken += 1
        if n < len(item):
            log_counts[item[n]] = np.logaddexp2(log_counts[item[n]], log_weights[n])
