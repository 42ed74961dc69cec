"""One request inside a kernel, and the weights with which it reads the user's history."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper, inline

HISTORY_LIMIT = 1000  # older events are not read, so that a request's cost has a bound
LATEST = 18  # this many of the user's last events are all weighed,
OLDER = 10  # and this many more, spread evenly over the rest

FAST, MIDDLING, SLOW, EVEN = range(4)  # the speeds at which a history fades; the last does not
SPEEDS = 4
STEP_FADES = (0.3, 0.8, 0.97)  # what is left of a weight after each further event
PAUSE_POWERS = (0.12, 0.12, 0.06)  # a pause leaves (1 + pause / SHORT_PAUSE) ** -this of all before it
SHORT_PAUSE = 30  # seconds
NEGLIGIBLE = 1e-6  # a floor for weights, as subnormal numbers are slow


@record("TrailHistory")
class History(NamedTuple):
    """Columns of events."""

    item: Array
    seconds: Array  # zeros if the data has no time
    stars: Array  # zeros if it has no ratings


class Recent(NamedTuple):
    """Some events of a history, the latest first."""

    item: Array  # (events,)
    weights: Array  # (SPEEDS, at least as many)


class Request(NamedTuple):
    user: int
    seconds: float
    n_items: int  # the history may hold further ones
    history: History
    recent: Recent


def room_for_recent() -> Recent:
    return Recent(np.zeros(LATEST + OLDER, np.uint32), np.zeros((SPEEDS, LATEST + OLDER), np.float32))


@inline
def part_of(events: History, start: int, stop: int) -> History:
    return History(events.item[start:stop], events.seconds[start:stop], events.stars[start:stop])


@inline
def make_request(user: int, seconds: float, n_items: int, history: History, room: Recent) -> Request:
    length = len(history.item)
    history = part_of(history, max(length - HISTORY_LIMIT, 0), length)
    count = _weigh(room, history, n_items)
    return Request(user, seconds, n_items, history, Recent(room.item[:count], room.weights))


@helper
def _weigh(room: Recent, history: History, n_items: int) -> int:
    """Fill `room` with known items, and return their number. The last event weighs 1 at each speed."""
    length = len(history.item)
    stride = max((length - LATEST) / OLDER, 1)
    fast = middling = slow = 1.0
    later = length - 1
    count = 0
    for place in range(min(length, LATEST + OLDER)):
        steps_back = place if place < LATEST else LATEST + int((place - LATEST) * stride)
        row = length - 1 - steps_back
        steps = later - row
        pause = history.seconds[later] - history.seconds[row]
        pause_size = math.log1p(pause / SHORT_PAUSE) if pause > 0 else 0.0
        fast = _faded(fast, FAST, steps, pause_size)
        middling = _faded(middling, MIDDLING, steps, pause_size)
        slow = _faded(slow, SLOW, steps, pause_size)
        later = row
        if history.item[row] < n_items:
            room.item[count] = history.item[row]
            room.weights[FAST, count] = fast
            room.weights[MIDDLING, count] = middling
            room.weights[SLOW, count] = slow
            room.weights[EVEN, count] = 1 if place < LATEST else stride
            count += 1
    return count


@inline
def _faded(weight: float, speed: int, steps: int, pause_size: float) -> float:
    if weight <= NEGLIGIBLE:
        return NEGLIGIBLE
    return weight * math.exp(steps * math.log(STEP_FADES[speed]) - pause_size * PAUSE_POWERS[speed])


@inline
def total_weight(recent: Recent, speed: int) -> float:
    total = 0.0
    for k in range(len(recent.item)):
        total += recent.weights[speed, k]
    return total


@inline
def pause_before(request: Request) -> float:
    """Seconds since the user's last event, or 0 if there is none."""
    seconds = request.history.seconds
    return max(request.seconds - seconds[-1], 0) if len(seconds) else 0
