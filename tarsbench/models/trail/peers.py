"""What other users chose around the same items as this user's latest, at about the request's time.

The follower tables sum all of the past, one item at a time. This looks at single histories, so it can prefer
the recent ones, and those that share several items with the user's.
"""

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.lanes import prefetch
from tarsbench.models.compiled.storage import list_bounds
from tarsbench.models.trail.log import Log, history_of, row_of
from tarsbench.models.trail.request import LATEST, MIDDLING, SLOW, Request

float32 = np.float32

ALIKE_AFTER, ALIKE_BEFORE, FRESH_AFTER = range(3)  # the rows of the result
PEERS = (80, 50, 30)  # how many events of others are looked up for the user's last item, and so on
REACH = 12  # how many events of a peer are read on each side of the shared item
AFTER_FADE = 0.75  # with each of them
BEFORE_FADE = 0.9
FRESH = 20  # the peer that is this many places from the request's time counts half
AHEAD = 6  # how many peers ahead a history is fetched from memory


@helper
def add_peers(out: Array, log: Log, request: Request, marks: Array) -> tuple[float, float]:
    """Add the peers' items to `out`. Return the sum of their weights by likeness, and by freshness."""
    recent = request.recent
    for k, item in enumerate(recent.item[:LATEST]):
        marks[item] = max(marks[item], (recent.weights[MIDDLING, k] + recent.weights[SLOW, k]) / 2)

    all_likeness = all_freshness = 0.0
    for k, shared in enumerate(recent.item[: len(PEERS)]):
        start, stop = list_bounds(log.by_item, shared)
        now = _first_after(log, start, stop, request.seconds)
        # Half are later than the request, if it lies in the past.
        first = max(min(now + PEERS[k] // 2, stop) - PEERS[k], start)
        stop = min(first + PEERS[k], stop)
        for entry in range(first, stop):
            _fetch(log, min(entry + AHEAD, stop - 1))
            if log.user[entry] == request.user:
                continue
            items = history_of(log, log.user[entry]).item
            place = log.place[entry]
            around = items[max(place - REACH, 0) : place + REACH + 1]
            overlap = float32(0)
            for item in around:
                overlap += marks[item]
            likeness = recent.weights[MIDDLING, k] * overlap * overlap * overlap
            freshness = recent.weights[MIDDLING, k] / (1 + abs(entry - now) / FRESH)
            _spread(out, around, min(place, REACH), likeness, float32(freshness))
            all_likeness += likeness
            all_freshness += freshness

    for item in recent.item[:LATEST]:
        marks[item] = 0
    return all_likeness, all_freshness


@inline
def _spread(out: Array, around: Array, centre: int, likeness: float, freshness: float) -> None:
    fade = float32(1)
    for item in around[centre + 1 :]:
        out[ALIKE_AFTER, item] += likeness * fade
        out[FRESH_AFTER, item] += freshness * fade
        fade *= float32(AFTER_FADE)
    fade = float32(1)
    for place in range(centre - 1, -1, -1):
        out[ALIKE_BEFORE, around[place]] += likeness * fade
        fade *= float32(BEFORE_FADE)


@inline
def _fetch(log: Log, entry: int) -> None:
    row = row_of(log, entry)
    prefetch(log.events.item, row - REACH // 2)
    prefetch(log.events.item, row + REACH // 2)


@inline
def _first_after(log: Log, low: int, high: int, seconds: float) -> int:
    """The first of these entries of an item that is later than `seconds`, or `high`."""
    middle = high - 1  # most requests are for the present, which this settles at once
    while low < high:
        if log.events.seconds[row_of(log, middle)] <= seconds:
            low = middle + 1
        else:
            high = middle
        middle = (low + high) // 2
    return low
