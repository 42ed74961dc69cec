"""The ranker `trail`."""

import copy
from typing import Any

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, field_validator

from tarsbench.core.errors import unknown
from tarsbench.core.interactions import Interactions, Ratings
from tarsbench.core.model import ModelParams, Ranker
from tarsbench.core.requests import Requests
from tarsbench.core.state import State
from tarsbench.core.threads import in_ranges
from tarsbench.core.units import to_seconds
from tarsbench.models.compiled.lanes import LANES
from tarsbench.models.trail.clocks import empty_clocks
from tarsbench.models.trail.embeddings import embedding_work
from tarsbench.models.trail.followers import BUCKET
from tarsbench.models.trail.log import log_with_room
from tarsbench.models.trail.loop import Lists, Machine, run
from tarsbench.models.trail.memory import (
    Memory,
    empty_memory,
    with_items,
    with_spare_room,
    without_spare_room,
)
from tarsbench.models.trail.migration import REMOVED_SIGNAL, remove_order_signal
from tarsbench.models.trail.network import start_weights
from tarsbench.models.trail.practice import EVENT, FUTURE, HORIZONS, MOMENT, empty_questions
from tarsbench.models.trail.request import HISTORY_LIMIT, History, room_for_recent
from tarsbench.models.trail.scoring import make_work
from tarsbench.models.trail.signals import SIGNALS

NAMES = [signal.name for signal in SIGNALS]
NETWORKS = {"event": EVENT, "moment": MOMENT, "future": FUTURE, "gaps": FUTURE}
EVENTS_AT_ONCE = 10_000  # a kernel does not hear Ctrl-C, so it returns about once a second
# In the time that it takes to score one item:
REQUEST_COST = 2000  # reading a history and running the network,
THREADS_WORTH = 200_000  # and what is worth a thread


class Trail(Ranker):
    """Ranks the catalogue from many signals of the user's latest events, and learns a stream in one pass."""

    class Params(ModelParams):
        without: tuple[str, ...] = Field((), description=f"Signals to leave out, of {', '.join(NAMES)}")
        followers: int = Field(
            256,
            gt=0,
            le=4096,
            multiple_of=BUCKET,
            description="Places in each item's follower table, a multiple of 16",
        )
        factors: int = Field(
            32,
            gt=0,
            le=1024,
            multiple_of=LANES,
            description="Length of an item's embedding, a multiple of 16",
        )
        units: int = Field(48, ge=0, le=1024, description="Hidden units of the network; 0 for a weighted sum")
        practice: float = Field(
            5000, gt=0, description="Of n events, up to about 2 sqrt(practice * n) train the network"
        )
        rate: float = Field(0.025, gt=0, le=1, description="Learning rate of the network")

        @field_validator("without", mode="before")
        @classmethod
        def _one_or_more(cls, names: Any) -> Any:
            return names.replace(",", " ").split() if isinstance(names, str) else names

        @field_validator("without")
        @classmethod
        def _names_signals(cls, names: tuple[str, ...]) -> tuple[str, ...]:
            for name in names:
                if name not in NAMES:
                    raise ValueError(unknown("signal", name, NAMES))
            if set(names) >= set(NAMES) - {"repeats"}:
                raise ValueError("leaves no signal but repeats; the model `repeat` ranks by those")
            return names

    history_limit = HISTORY_LIMIT
    scores_new_items = True

    def fit(self, events: Interactions) -> None:
        unused = {*self.params.without, *(["repeats"] if self.seen == "exclude" else [])}
        signals = [signal for signal in SIGNALS if signal.name not in unused]
        self.signals = [signal.name for signal in signals]
        start_mix = np.array([signal.start for signal in signals for _ in range(signal.rows)])
        self.weights = start_weights(self.rng, start_mix, self.params.units, HORIZONS)
        self.questions = empty_questions(len(start_mix))
        self.memory = empty_memory(self.params.followers, self.params.factors)
        self.chance = self.rng.integers(2**64, size=1, dtype=np.uint64)
        self.start: float | None = None  # the time of the first event, in seconds
        self.latest = -np.inf
        self.update(events.in_time_order())

    def update(self, events: Interactions) -> None:
        self._make_room(events)
        no_lists = self._lists(self.memory, _no_requests(events))
        for first in range(0, len(events), EVENTS_AT_ONCE):
            self._run(self.memory, events[first : first + EVENTS_AT_ONCE], no_lists)

    def score_stream(self, events: Interactions, requests: Requests, visible: Array) -> Array:
        self._make_room(events)
        lists = self._lists(self.memory, requests)._replace(visible=np.array(visible, np.int64))
        return self._run(self.memory, events, lists)[:, : requests.n_items]

    def _make_room(self, events: Interactions) -> None:
        if len(events):
            seconds = events.seconds
            self.start = float(seconds[0]) if self.start is None else self.start
            self.latest = max(self.latest, float(seconds.max()))
            log = log_with_room(self.memory.log, events.user, events.item)
            self.memory = with_items(self.memory, events.items)._replace(log=log)

    def score_items(self, requests: Requests) -> Array:
        self.memory = with_spare_room(self.memory, requests.n_items)  # or each call would copy the tables
        memory = with_items(self.memory, requests.items)  # some may have attributes, and no event yet
        lists = self._lists(memory, requests)._replace(least_items=requests.n_items)
        no_events = requests.history[:0]

        def answer(first: int, stop: int) -> None:
            self._run(memory, no_events, lists._replace(order=lists.order[first:stop]))

        if (lists.seconds < self.latest).any():
            # A request in the past reads the clocks as they stood then. One thread winds them, as their sums
            # are rounded by the order of its requests.
            memory = memory._replace(clocks=empty_clocks(len(memory.clocks.count)))
            lists = lists._replace(order=np.argsort(lists.seconds), winds_clocks=True)
            answer(0, len(requests))
        else:
            in_ranges(answer, np.full(len(requests), requests.n_items + REQUEST_COST), THREADS_WORTH)
        return lists.scores[:, : requests.n_items]

    def state(self) -> State:
        lean = copy.copy(self)
        if hasattr(self, "memory"):
            lean.memory = without_spare_room(self.memory)
        return Ranker.state(lean)

    def restore(self, state: State) -> None:
        super().restore(state)
        if REMOVED_SIGNAL in getattr(self, "signals", ()):
            self.weights, self.questions = remove_order_signal(self.signals, self.weights, self.questions)
            self.signals.remove(REMOVED_SIGNAL)

    def _lists(self, memory: Memory, requests: Requests) -> Lists:
        count = len(requests)
        n_items = max(requests.n_items, len(memory.clocks.count))
        return Lists(
            user=np.array(requests.user, np.int64),
            seconds=self._seconds(requests),
            histories=_columns(requests.history),
            starts=np.array(requests.starts, np.int64),
            horizon=NETWORKS[requests.horizon],
            order=np.arange(count),
            visible=np.zeros(count, np.int64),
            least_items=0,
            winds_clocks=False,
            scores=np.empty((count, n_items), np.float32),
        )

    def _seconds(self, requests: Requests) -> Array:
        """When each list is wanted. The gaps in a history lie in its own time, not at the stream's end."""
        if requests.time is None:
            return np.full(len(requests), max(self.latest, 0.0))
        time = requests.time.copy()
        if requests.horizon == "gaps":
            assert requests.history.time is not None
            has_history = np.diff(requests.starts) > 0
            time[has_history] = requests.history.time[requests.starts[1:][has_history] - 1]
        return to_seconds(time)

    def _run(self, memory: Memory, events: Interactions, lists: Lists) -> Array:
        n_signals = self.questions.signals.shape[2]
        machine = Machine(
            memory=memory,
            weights=self.weights,
            questions=self.questions,
            chance=self.chance,
            used=np.isin(NAMES, self.signals),
            excludes_seen=self.seen == "exclude",
            effort=float(self.params.practice),
            rate=float(self.params.rate),
            start=self.start or 0.0,
            work=make_work(n_signals, len(memory.clocks.count), self.params.units),
            embedding_work=embedding_work(memory.embeddings),
            recent=room_for_recent(),
        )
        run(machine, events.user, _columns(events), lists)
        return lists.scores


def _columns(events: Interactions) -> History:
    stars = events.stars if isinstance(events, Ratings) else np.zeros(len(events))
    return History(events.item.astype(np.uint32), events.seconds, stars.astype(np.float32))


def _no_requests(events: Interactions) -> Requests:
    return Requests(np.zeros(0, np.int64), None, events[:0], np.zeros(1, np.int64), events.items)
