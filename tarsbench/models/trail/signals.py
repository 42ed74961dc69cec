"""The signals: numbers for each item of the catalogue, from which its score is made.

To add one, write a function like those below and list it in `SIGNALS`. It is given:

    out: Zeros with shape (its rows, at least `request.n_items`). Its numbers should be about 1 in size.
    memory, request: What it may read.
    marks: Zeros, at least one for each item and each tag, which it may use and must leave as zeros.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR
from tarsbench.models.compiled.jit import helper, inline, substep
from tarsbench.models.compiled.linalg import fill, set_scaled
from tarsbench.models.trail.arithmetic import NATS, highest, to_log
from tarsbench.models.trail.clocks import CLOCKS, LIFETIMES
from tarsbench.models.trail.embeddings import embed, embedding_score
from tarsbench.models.trail.followers import AFTER, BEFORE, NEXT, add_followers
from tarsbench.models.trail.memory import Memory
from tarsbench.models.trail.peers import ALIKE_AFTER, ALIKE_BEFORE, FRESH_AFTER, add_peers
from tarsbench.models.trail.request import EVEN, FAST, MIDDLING, NEGLIGIBLE, Request
from tarsbench.models.trail.tags import set_log_odds

float32 = np.float32

FOLLOWER_ROWS = (
    (NEXT, FAST),
    (BEFORE, FAST),
    (NEXT, MIDDLING),
    (AFTER, MIDDLING),
    (BEFORE, MIDDLING),
    (AFTER, EVEN),
)
RARE_FOLLOWER = 1e-4  # a share that is as good as none
RARE_PEER = 0.002
CLOCK_PRIOR = 10  # imaginary events of no item, so that one event in a quiet hour is no trend
NEW_ITEM = 3.0 * SECONDS_PER_DAY
STAR_PRIOR = 5  # imaginary middling ratings of each item
OWN_LIFETIME = 60 * SECONDS_PER_DAY
MOMENT_FADE = 0.8  # of an own event's weight, with each later timestamp of the user
RARE_REPEAT = 0.05


@helper
def followers(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """How often the item came next, soon after or before the user's items, in all histories."""
    for row, (kind, speed) in enumerate(FOLLOWER_ROWS):
        add_followers(out[row], memory.followers, kind, request.recent, speed)
        to_log(out[row], RARE_FOLLOWER)


@helper
def peers(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """How often it did so in the histories that are closest to the user's, in items and in time."""
    likeness, freshness = add_peers(out, memory.log, request, marks)
    to_log(out[ALIKE_AFTER], RARE_PEER * (likeness + 1))
    to_log(out[ALIKE_BEFORE], RARE_PEER * (likeness + 1))
    to_log(out[FRESH_AFTER], RARE_PEER * (freshness + 1))


@helper
def embeddings(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """The product of the item's vector and the history's, with the best item at 1."""
    vector = marks[: memory.embeddings.outputs.shape[1]]
    embed(vector, memory.embeddings, request.recent)
    row = out[0]
    for item in range(len(row)):
        row[item] = embedding_score(memory.embeddings, vector, min(item, request.n_items - 1))
    fill(vector, 0)
    top = highest(row)
    for item in range(len(row)):
        row[item] = (row[item] - top) / float32(NATS) + float32(1)


@helper
def popularity(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """The item's share of the events on each clock, as a multiple of an even share."""
    for clock in range(CLOCKS):
        log_prior = request.seconds / LIFETIMES[clock] + math.log(CLOCK_PRIOR)
        log_even = np.logaddexp(memory.clocks.log_totals[clock], log_prior) - math.log(request.n_items)
        row, log_counts = out[clock], memory.clocks.log_counts[clock]
        for item in range(request.n_items):
            row[item] = max(float32(log_counts[item] - log_even) / float32(NATS), float32(-1))


@helper
def age(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """The time since the item's first event."""
    row, clocks = out[0], memory.clocks
    for item in range(request.n_items):
        seconds = max(float32(request.seconds - clocks.born[item]), float32(0))
        row[item] = seconds * min(clocks.count[item], float32(1))  # 0 before that event
    to_log(row, NEW_ITEM)


@helper
def stars(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """The item's mean rating."""
    row, clocks = out[0], memory.clocks
    for item in range(request.n_items):
        row[item] = clocks.stars[item] / (clocks.count[item] + float32(STAR_PRIOR))


@helper
def attributes(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """How well the item's attributes fit those of the user's latest items."""
    set_log_odds(out[0], memory.tags, request, MIDDLING, marks)
    set_scaled(out[0], 1 / NATS / 2, out[0])


@helper
def repeats(out: Array, memory: Memory, request: Request, marks: Array) -> None:
    """The user's own events of the item: counted, faded by time, faded by later baskets, and the latest."""
    history = request.history
    seconds = np.nan
    by_time = recency = 0.0
    by_moments = 1.0
    for row in range(len(history.item) - 1, -1, -1):
        if history.seconds[row] != seconds:
            seconds = history.seconds[row]
            since = max(request.seconds - seconds, 0)
            by_time = math.exp(-since / OWN_LIFETIME)
            by_moments = max(by_moments * MOMENT_FADE, NEGLIGIBLE)
            recency = 2 / (1 + math.log1p(since / SECONDS_PER_HOUR))
        item = history.item[row]
        if item < request.n_items:
            out[0, item] += 1
            out[1, item] += by_time
            out[2, item] += by_moments
            out[3, item] = max(out[3, item], recency)
    for row in range(3):
        to_log(out[row], RARE_REPEAT)


class Signal(NamedTuple):
    read: Callable[..., Any]
    rows: int  # how many numbers it gives each item
    start: float = 0  # the weight of each before anything is learned

    @property
    def name(self) -> str:
        return self.read.__name__


SIGNALS = [
    Signal(embeddings, 1),  # first, as its vectors would push the others' rows out of the processor's cache
    Signal(followers, len(FOLLOWER_ROWS), start=0.5),
    Signal(peers, 3),
    Signal(popularity, CLOCKS, start=0.7),
    Signal(age, 1),
    Signal(stars, 1),
    Signal(attributes, 1),
    Signal(repeats, 4, start=0.3),
]


def _in_turn(signals: Sequence[Signal]) -> Callable[..., Any]:
    """One function that reads each of the signals that is `used`. Numba cannot loop over functions."""
    if not signals:
        return inline(lambda out, used, memory, request, marks: None)
    read, rows, _ = signals[0]
    read_others = _in_turn(signals[1:])

    @substep
    def read_all(out: Array, used: Array, memory: Memory, request: Request, marks: Array) -> None:
        if used[0]:
            for row in range(rows):
                fill(out[row], 0)
            read(out[:rows], memory, request, marks)
        read_others(out[rows * used[0] :], used[1:], memory, request, marks)

    return read_all


read_signals = _in_turn(SIGNALS)
