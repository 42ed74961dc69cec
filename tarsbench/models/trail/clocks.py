"""How popular each item is, over hours, days, weeks and all time."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR
from tarsbench.models.compiled.jit import helper
from tarsbench.models.compiled.storage import list_bounds
from tarsbench.models.trail.log import Log, row_of

# The seconds in which an event's weight falls to 1 / e.
LIFETIMES = (np.inf, 45.0 * SECONDS_PER_DAY, 3.0 * SECONDS_PER_DAY, 3.0 * SECONDS_PER_HOUR)
CLOCKS = len(LIFETIMES)
NEVER = -1e30  # the logarithm of no events


@record("TrailClocks")
class Clocks(NamedTuple):
    """In place of every old weight fading, each new one is larger. Logarithms keep that finite."""

    log_counts: Array  # (CLOCKS, items)
    log_totals: Array  # (CLOCKS,)
    born: Array  # (items,): the time of the first event
    count: Array  # type: ignore[assignment]  # (items,)
    stars: Array  # (items,): their sum


def empty_clocks(n_items: int = 0) -> Clocks:
    return Clocks(
        log_counts=np.full((CLOCKS, n_items), NEVER),
        log_totals=np.full(CLOCKS, NEVER),
        born=np.zeros(n_items),
        count=np.zeros(n_items, np.float32),
        stars=np.zeros(n_items, np.float32),
    )


def clocks_with_room(clocks: Clocks, n_items: int) -> Clocks:
    new = empty_clocks(max(n_items - len(clocks.count), 0))
    if not len(new.count):
        return clocks
    return Clocks(
        log_counts=np.hstack([clocks.log_counts, new.log_counts]),
        log_totals=clocks.log_totals,
        born=np.r_[clocks.born, new.born],
        count=np.r_[clocks.count, new.count],
        stars=np.r_[clocks.stars, new.stars],
    )


@helper
def tick(clocks: Clocks, item: int, seconds: float, stars: float) -> None:
    if clocks.count[item] == 0:
        clocks.born[item] = seconds
    clocks.count[item] += 1
    clocks.stars[item] += stars
    for clock in range(CLOCKS):
        log_weight = seconds / LIFETIMES[clock]
        clocks.log_counts[clock, item] = np.logaddexp(clocks.log_counts[clock, item], log_weight)
        clocks.log_totals[clock] = np.logaddexp(clocks.log_totals[clock], log_weight)


@helper
def wind(clocks: Clocks, log: Log, seconds: float) -> None:
    """Bring clocks that stand at an earlier time forward to this one."""
    for item in range(len(clocks.count)):
        start, stop = list_bounds(log.by_item, item)
        for entry in range(start + int(clocks.count[item]), stop):
            row = row_of(log, entry)
            if log.events.seconds[row] > seconds:
                break
            tick(clocks, item, log.events.seconds[row], log.events.stars[row])
