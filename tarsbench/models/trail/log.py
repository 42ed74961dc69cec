"""Every learned event, by user and by item."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.storage import RaggedIndex, empty_index, list_bounds, packed, reserve
from tarsbench.models.trail.request import History, part_of


@record("TrailLog")
class Log(NamedTuple):
    by_user: RaggedIndex
    events: History  # the columns of `by_user`
    by_item: RaggedIndex
    user: Array  # the columns of `by_item`: whose event it is,
    place: Array  # and its place in that user's history


def empty_history() -> History:
    return History(np.zeros(0, np.uint32), np.zeros(0), np.zeros(0, np.float32))


def empty_log() -> Log:
    return Log(empty_index(), empty_history(), empty_index(), np.zeros(0, np.int32), np.zeros(0, np.int32))


def log_with_room(log: Log, user: Array, item: Array) -> Log:
    by_user, events = reserve(log.by_user, list(log.events), user)
    by_item, (users, places) = reserve(log.by_item, [log.user, log.place], item)
    return Log(by_user, History(*events), by_item, users, places)


def packed_log(log: Log) -> Log:
    by_user, events = packed(log.by_user, list(log.events))
    by_item, (users, places) = packed(log.by_item, [log.user, log.place])
    return Log(by_user, History(*events), by_item, users, places)


@helper
def append(log: Log, user: int, item: int, seconds: float, stars: float) -> None:
    row = list_bounds(log.by_user, user)[1]
    log.events.item[row] = item
    log.events.seconds[row] = seconds
    log.events.stars[row] = stars
    entry = list_bounds(log.by_item, item)[1]
    log.user[entry] = user
    log.place[entry] = log.by_user.count[user]
    log.by_user.count[user] += 1
    log.by_item.count[item] += 1


@inline
def history_of(log: Log, user: int) -> History:
    start, stop = list_bounds(log.by_user, user)
    return part_of(log.events, start, stop)


@inline
def row_of(log: Log, entry: int) -> int:
    """The row of `events` for an entry of `by_item`."""
    return log.by_user.start[log.user[entry]] + log.place[entry]
